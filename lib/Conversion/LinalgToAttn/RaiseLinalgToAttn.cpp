//===- RaiseLinalgToAttn.cpp - From linalg to attn.fwd --------------------===//

#include "Functions.h"
#include "attn/Conversion/LinalgToAttn/Passes.h"
#include "attn/Dialect/Attn/Transforms/Legality.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {
#define GEN_PASS_DEF_RAISELINALGTOATTNPASS
#include "attn/Conversion/LinalgToAttn/Passes.h.inc"
} // namespace mlir::attn

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::raising;

namespace {
/// For each dimension of a tensor, the indices that are merged into it.
using Arrangement = SmallVector<Indices>;

/// Builds an `attn.fwd`, with the copies that arrange its tensors.
class Raiser {
public:
  Raiser(ImplicitLocOpBuilder &b, const Match &match) : b(b), match(match) {}

  /// Null if the op cannot state the match.
  ForwardOp buildAttention();
  /// The op's result, as the linalg ops gave it.
  Value buildResult(ForwardOp attention);

private:
  SmallVector<OpFoldResult> getSizes(const Indices &indices);
  Value copy(const Element &source, const Indices &order, Type element);
  Value arrange(const Element &source, const Arrangement &dims, Type element);
  FailureOr<Value> buildMask();
  Arrangement likeQ(const Indices &depth) const;

  ImplicitLocOpBuilder &b;
  const Match &match;
};
} // namespace

/// The indices in order, with `kZero` for a dimension that has none.
static Indices flatten(const Arrangement &dims,
                       SmallVector<ReassociationIndices> &groups) {
  Indices order;
  for (const Indices &dim : dims) {
    auto begin = std::ssize(order);
    order.append(dim.empty() ? Indices{kZero} : dim);
    llvm::append_range(groups.emplace_back(),
                       llvm::seq(begin, std::ssize(order)));
  }
  return order;
}

SmallVector<OpFoldResult> Raiser::getSizes(const Indices &indices) {
  return llvm::map_to_vector(indices, [&](Index index) -> OpFoldResult {
    for (const Element *source : {&match.q, &match.v})
      if (index != kZero && source->has(index))
        return tensor::getMixedSize(b, b.getLoc(), source->value,
                                    llvm::find(source->indices, index) -
                                        source->indices.begin());
    return b.getIndexAttr(1);
  });
}

Value Raiser::copy(const Element &source, const Indices &order, Type element) {
  if (source.indices == order && getElementTypeOrSelf(source.value) == element)
    return source.value;
  auto subscripts = llvm::map_to_vector(source.indices, [&](Index index) {
    return index == kZero
               ? b.getAffineConstantExpr(0)
               : b.getAffineDimExpr(llvm::find(order, index) - order.begin());
  });
  AffineMap maps[] = {
      AffineMap::get(order.size(), 0, subscripts, b.getContext()),
      b.getMultiDimIdentityMap(order.size())};
  SmallVector<utils::IteratorType> loops(order.size(),
                                         utils::IteratorType::parallel);
  Value empty = tensor::EmptyOp::create(b, getSizes(order), element);
  auto convert = [&](OpBuilder &nested, Location loc, ValueRange elements) {
    linalg::YieldOp::create(nested, loc,
                            convertScalarToDtype(nested, loc, elements.front(),
                                                 element,
                                                 /*isUnsignedCast=*/true));
  };
  return linalg::GenericOp::create(b, empty.getType(), source.value, empty,
                                   maps, loops, convert)
      .getResult(0);
}

Value Raiser::arrange(const Element &source, const Arrangement &dims,
                      Type element) {
  SmallVector<ReassociationIndices> groups;
  Indices order = flatten(dims, groups);
  Value tensor = copy(source, order, element);
  if (order.size() == dims.size())
    return tensor;
  return tensor::CollapseShapeOp::create(b, tensor, groups);
}

FailureOr<Value> Raiser::buildMask() {
  const Masks &found = match.masks;
  auto type = b.getType<MaskType>();
  auto corner = b.getAttr<CornerAttr>(Corner::TopLeft);
  auto getSide = [&](std::optional<int64_t> size) {
    return size ? b.getI64IntegerAttr(*size) : IntegerAttr();
  };
  SmallVector<Value> masks;
  if (!found.left && found.right == 0)
    masks.push_back(CausalMaskOp::create(b, type, corner));
  else if (found.left || found.right)
    masks.push_back(WindowMaskOp::create(b, type, getSide(found.left),
                                         getSide(found.right), corner));
  // Widened without their sign, no ids are taken for padding.
  if (found.keyIds)
    masks.push_back(SegmentsMaskOp::create(
        b, type,
        arrange(found.queryIds, {match.batch, match.queries}, b.getI64Type()),
        arrange(found.keyIds, {match.batch, match.keys}, b.getI64Type())));
  if (!found.tables.empty() && !masks.emplace_back(buildTableMask(b, match)))
    return failure();
  if (masks.size() > 1)
    return Value(AndMaskOp::create(b, type, masks));
  return masks.empty() ? Value() : masks.front();
}

Arrangement Raiser::likeQ(const Indices &depth) const {
  return {match.batch, match.queries, match.getHeads(), depth};
}

ForwardOp Raiser::buildAttention() {
  Type element = getElementTypeOrSelf(match.q.value);
  auto likeK = [&](const Indices &depth) -> Arrangement {
    return {match.batch, match.keys, match.keyHeads, depth};
  };
  Value q = arrange(match.q, likeQ(match.keyDepth), element);
  Value k = arrange(match.k, likeK(match.keyDepth), element);
  Value v = arrange(match.v, likeK(match.valueDepth), element);
  FailureOr<Value> mask = buildMask();
  Value score = match.biases.empty() ? Value() : buildBiasScore(b, match);
  if (failed(mask) || (!score && !match.biases.empty()))
    return {};

  ArrayRef<int64_t> shape = cast<ShapedType>(q.getType()).getShape();
  int64_t depth = cast<ShapedType>(v.getType()).getShape().back();
  Type results[] = {
      RankedTensorType::get({shape[0], shape[1], shape[2], depth}, element),
      RankedTensorType::get({shape[0], shape[2], shape[1]}, b.getF32Type())};
  ForwardOp::Properties properties{};
  properties.scale = b.getF64FloatAttr(match.scale);
  llvm::fill(MutableArrayRef(properties.operandSegmentSizes).take_front(3), 1);
  auto attention =
      ForwardOp::create(b, results, ValueRange{q, k, v}, properties);
  if (*mask)
    attention.getMaskMutable().assign(*mask);
  if (score)
    attention.getScoreMutable().assign(score);
  return attention;
}

Value Raiser::buildResult(ForwardOp attention) {
  SmallVector<ReassociationIndices> groups;
  Element out{attention.getOut(), flatten(likeQ(match.valueDepth), groups)};
  if (out.indices.size() != groups.size()) {
    SmallVector<OpFoldResult> sizes = getSizes(out.indices);
    Type type =
        attention.getOut().getType().clone(decomposeMixedValues(sizes).first);
    out.value =
        tensor::ExpandShapeOp::create(b, type, out.value, groups, sizes);
  }
  Type type = match.out.value.getType();
  return b.createOrFold<tensor::CastOp>(
      type, copy(out, match.out.indices, getElementTypeOrSelf(type)));
}

/// Whether the copies that arrange the operands would keep their meaning.
static bool hasUsableTypes(const Match &match) {
  Type element = getElementTypeOrSelf(match.q.value);
  return element == getElementTypeOrSelf(match.k.value) &&
         element == getElementTypeOrSelf(match.v.value);
}

/// Whether the scores would have to be computed even without `lastProduct`.
static bool scoresEscape(const Match &match, Operation *lastProduct) {
  SetVector<Operation *> ops;
  ops.insert(match.firstProduct);
  for (size_t next = 0; next < ops.size(); ++next) {
    Operation *op = ops[next];
    if (op == lastProduct || isa<tensor::DimOp>(op))
      continue;
    if (!wouldOpBeTriviallyDead(op))
      return true;
    ops.insert_range(op->getUsers());
  }
  return false;
}

static bool isAccepted(ForwardOp op, const Target &target) {
  ScopedDiagnosticHandler quiet(op.getContext(), [](Diagnostic &) {});
  return succeeded(op.verifyInvariants()) &&
         succeeded(checkLegality(op, target));
}

/// Erases `root`, and then the ops that only it needed.
static void eraseWithProducers(Operation *root) {
  SetVector<Operation *> pending;
  pending.insert(root);
  while (!pending.empty()) {
    Operation *op = pending.pop_back_val();
    if (!isOpTriviallyDead(op))
      continue;
    for (Value operand : op->getOperands())
      if (Operation *producer = operand.getDefiningOp())
        pending.insert(producer);
    op->erase();
  }
}

static void raiseIfAttention(linalg::LinalgOp op, const Target &target) {
  std::optional<Match> match = matchAttention(op);
  if (!match || !hasUsableTypes(*match) || scoresEscape(*match, op))
    return;
  Block draft;
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  b.setInsertionPointToEnd(&draft);
  Raiser raiser(b, *match);
  ForwardOp attention = raiser.buildAttention();
  if (!attention || !isAccepted(attention, target))
    return;
  op->getResult(0).replaceAllUsesWith(raiser.buildResult(attention));
  op->getBlock()->getOperations().splice(op->getIterator(),
                                         draft.getOperations());
  eraseWithProducers(op);
}

namespace {
struct RaiseLinalgToAttn
    : attn::impl::RaiseLinalgToAttnPassBase<RaiseLinalgToAttn> {
  using Base::Base;

  void runOnOperation() override {
    const Target *device = lookupTarget(target);
    if (!device) {
      emitError(getOperation().getLoc(), describeUnknownTarget(target));
      return signalPassFailure();
    }
    getOperation().walk(
        [&](linalg::LinalgOp op) { raiseIfAttention(op, *device); });
  }
};
} // namespace
