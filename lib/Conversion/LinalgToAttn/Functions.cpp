//===- Functions.cpp - Mask and score functions for a match ---------------===//

#include "Functions.h"

#include "attn/Dialect/Attn/IR/AttnDialect.h"
#include "attn/Support/Expr.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::raising;

namespace {
/// The body of a function, while it is being built.
class Body {
public:
  /// `leading` has the types of the arguments before the batch.
  Body(ImplicitLocOpBuilder &b, const Match &match, Region &region,
       TypeRange leading);

  /// Null on failure.
  Value read(const Element &element);

private:
  /// Defines the indices that `whole` is made of, the outermost first.
  void split(const Expr &whole, const Indices &parts);

  ImplicitLocOpBuilder &b;
  const IndexSpace &space;
  std::map<Index, Value> values;
};
} // namespace

Body::Body(ImplicitLocOpBuilder &b, const Match &match, Region &region,
           TypeRange leading)
    : b(b), space(match.space) {
  Block *block = b.createBlock(&region);
  for (Type type : leading)
    block->addArgument(type, b.getLoc());
  for (const Indices &role :
       {match.batch, match.getHeads(), match.queries, match.keys})
    split({b, block->addArgument(b.getI32Type(), b.getLoc())}, role);
  values[kZero] = Expr(b, b.getI32Type(), 0);
}

void Body::split(const Expr &whole, const Indices &parts) {
  Expr rest = whole;
  for (Index part : llvm::reverse(parts)) {
    bool isOutermost = part == parts.front();
    int64_t size = space.sizes[part];
    if (!isOutermost && size < 1)
      return;
    Expr value = isOutermost ? rest : rest % size;
    values[part] = value;
    for (const auto &[inner, outer] : space.wholes)
      if (outer == part)
        split(value, inner);
    if (!isOutermost)
      rest = rest / size;
  }
}

Value Body::read(const Element &element) {
  SmallVector<Value> subscripts;
  for (Index index : element.indices) {
    if (!values.contains(index))
      return {};
    subscripts.push_back(values[index]);
  }
  return ReadOp::create(b, getElementTypeOrSelf(element.value), element.value,
                        subscripts);
}

Value raising::buildTableMask(ImplicitLocOpBuilder &b, const Match &match) {
  auto function = FunctionMaskOp::create(b, b.getType<MaskType>());
  OpBuilder::InsertionGuard guard(b);
  Body body(b, match, function.getBodyRegion(), {});
  Value all;
  for (const auto &[table, wanted] : match.masks.tables) {
    Value element = body.read(table);
    if (!element)
      return {};
    Expr visible = wanted ? Expr(b, element) : Expr(b, element) ^ -1;
    all = all ? visible & all : visible;
  }
  YieldOp::create(b, all);
  return function;
}

Value raising::buildBiasScore(ImplicitLocOpBuilder &b, const Match &match) {
  auto function = ScoreOp::create(b, b.getType<ScoreType>());
  OpBuilder::InsertionGuard guard(b);
  Body body(b, match, function.getBodyRegion(), b.getF32Type());
  Expr score(b, function.getBody()->getArgument(0));
  for (const auto &[bias, factor] : match.biases) {
    Value element = body.read(bias);
    if (!element)
      return {};
    score = score + Expr(b, element).to(b.getF32Type()) * factor;
  }
  YieldOp::create(b, score);
  return function;
}
