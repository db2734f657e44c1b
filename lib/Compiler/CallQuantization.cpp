//===- CallQuantization.cpp - A call that only quantizes ------------------===//

#include "CallQuantization.h"

#include "attn/Dialect/Attn/IR/QuantizeOps.h"
#include "attn/Dialect/Attn/IR/Scales.h"
#include "attn/Dialect/Attn/Transforms/Functions.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

namespace {
/// Follows -inf from a score function's constants and bias to its result.
struct Infinities {
  /// When `value` is -inf whatever the score is; null if never, as far as the
  /// function's form shows.
  Value find(Value value);
  Value findInResult(Operation *op);

  ImplicitLocOpBuilder &b;
  Value score, bias;
  /// From the function's values to those of a copy.
  IRMapping copies{};
  DenseMap<Value, Value> known{};
};
} // namespace

Value Infinities::find(Value value) {
  if (matchPattern(value, m_NegInfFloat()))
    return Expr(b, b.getI1Type(), 1);
  if (auto found = known.find(value); found != known.end())
    return found->second;
  Operation *op = value.getDefiningOp();
  Value condition = op ? findInResult(op) : Value();
  return known[value] = condition;
}

Value Infinities::findInResult(Operation *op) {
  using namespace arith;
  if (auto read = dyn_cast<ReadOp>(op); read && read.getTensor() == bias)
    return Expr(b, copies.lookup(read.getResult()))
        .to(b.getF32Type())
        .eq(-INFINITY);
  if (isa<SubFOp, ExtFOp, TruncFOp>(op))
    return find(op->getOperand(0));
  if (isa<AddFOp>(op)) {
    Value lhs = find(op->getOperand(0)), rhs = find(op->getOperand(1));
    return lhs && rhs ? Expr(b, lhs) | rhs : lhs ? lhs : rhs;
  }
  auto isPositive = [](Value factor) {
    APFloat number(0.0);
    return matchPattern(factor, m_ConstantFloat(&number)) &&
           number.isFiniteNonZero() && !number.isNegative();
  };
  if (isa<MulFOp, DivFOp>(op) && isPositive(op->getOperand(1)))
    return find(op->getOperand(0));
  if (isa<MulFOp>(op) && isPositive(op->getOperand(0)))
    return find(op->getOperand(1));
  auto select = dyn_cast<SelectOp>(op);
  if (!select || dependsOn(select.getCondition(), score))
    return {};
  Expr condition(b, copies.lookup(select.getCondition()));
  Value yes = find(select.getTrueValue()), no = find(select.getFalseValue());
  if (yes && no)
    return condition.select(yes, no);
  return yes ? condition & yes : no ? ~condition & no : Value();
}

/// A mask of the pairs that a score function leaves visible; null for all.
static Value buildMaskOfScore(ImplicitLocOpBuilder &b, ScoreOp function,
                              Value bias) {
  Block *source = function.getBody();
  auto mask = FunctionMaskOp::create(b);
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&mask.getBodyRegion(), {},
                              SmallVector<Type>(4, b.getI32Type()),
                              SmallVector<Location>(4, b.getLoc()));
  Infinities infinities{b, source->getArgument(0), bias};
  infinities.copies.map(infinities.score, Value(Expr(b, b.getF32Type(), 0)));
  infinities.copies.map(source->getArguments().drop_front(),
                        body->getArguments());
  for (Operation &op : source->without_terminator())
    b.clone(op, infinities.copies);
  Value isHidden = infinities.find(getYielded(source));
  if (!isHidden) {
    mask.erase();
    return {};
  }
  YieldOp::create(b, ~Expr(b, isHidden));
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*body)))
    if (isOpTriviallyDead(&op))
      op.erase();
  return mask;
}

static constexpr int64_t kOpen = ShapedType::kDynamic;

static Type getScalesType(Builder &b, int64_t fields) {
  return RankedTensorType::get({kOpen, kOpen, fields, kOpen}, b.getF32Type());
}

static Type getDocumentsType(Builder &b) {
  return RankedTensorType::get({kOpen, kOpen, kOpen}, b.getI32Type());
}

static Type withElement(Value tensor, Type element) {
  return cast<ShapedType>(tensor.getType()).clone(element);
}

static AttentionOpInterface buildOfDout(ImplicitLocOpBuilder &b,
                                        const Call &call,
                                        CallSignature &signature,
                                        ValueRange tokens) {
  using enum Axis;
  Value dout =
      signature.take("dout", {Batch, QueryLength, QueryHeads, ValueDepth});
  Value amaxes = signature.take("amaxes", {Batch, QueryHeads, QueryLength});
  Value scales = signature.takeUnnamed(getScalesType(b, kForwardTokenScales));
  return QuantizeDoutOp::create(
      b, withElement(dout, getElementTypeOrSelf(tokens[0])),
      getScalesType(b, kTokenScales), tokens[0], tokens[1], tokens[2], dout,
      amaxes, scales, signature.takeUnnamed(getDocumentsType(b)),
      call.scale ? b.getF64FloatAttr(*call.scale) : FloatAttr());
}

static AttentionOpInterface buildOfTokens(ImplicitLocOpBuilder &b,
                                          const Call &call,
                                          CallSignature &signature,
                                          ValueRange tokens,
                                          const CallFunctions &functions) {
  Value mask = functions.masks.empty() ? Value() : functions.masks.front();
  if (functions.score)
    if (Value more =
            buildMaskOfScore(b, functions.score.getDefiningOp<ScoreOp>(),
                             signature.lookup("bias")))
      mask = mask ? AndMaskOp::create(b, Values{mask, more}) : more;
  Value positions[2];
  if (call.isNumber("shift")) {
    positions[0] = signature.takeIndex("position");
    positions[1] = signature.takeIndex("kv_position");
  }
  Type format = signature.getElement(call.resultDtype);
  return QuantizeOp::create(
      b, withElement(tokens[0], format), withElement(tokens[1], format),
      withElement(tokens[2], format), getScalesType(b, kForwardTokenScales),
      getDocumentsType(b), tokens[0], tokens[1], tokens[2], mask, positions[0],
      positions[1], /*first_batch=*/Value(), /*first_head=*/Value());
}

Operation *mlir::attn::buildQuantization(ImplicitLocOpBuilder &b,
                                         const Call &call,
                                         CallSignature &signature,
                                         ValueRange tokens,
                                         const CallFunctions &functions) {
  if (call.paged || !call.gradients.empty() || !call.tangents.empty())
    signature.refuse() << "a call that quantizes has neither derivatives nor "
                          "a paged cache";
  AttentionOpInterface op =
      signature.has("dout")
          ? buildOfDout(b, call, signature, tokens)
          : buildOfTokens(b, call, signature, tokens, functions);
  SmallVector<NamedTensor> tensors = op.getInputTensors();
  for (const NamedTensor &operand : tensors)
    signature.addOperand(operand);
  for (const NamedTensor &result : op.getResultTensors())
    signature.addResult(tensors.emplace_back(result));
  for (const NamedTensor &tensor : tensors)
    if (std::ssize(tensor.axes) < tensor.getType().getRank())
      signature.nameLastAxis(tensor.name, "queries_and_keys");
  return op;
}
