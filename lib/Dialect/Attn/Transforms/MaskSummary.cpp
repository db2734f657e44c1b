//===- MaskSummary.cpp - An op's masks, combined --------------------------===//

#include "attn/Dialect/Attn/Transforms/MaskSummary.h"

#include "mlir/IR/Iterators.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::attn;

namespace {
/// Adds masks to a summary, one at a time.
struct Combiner {
  LogicalResult add(Value mask);
  LogicalResult addBand(Operation *mask, std::optional<Corner> corner,
                        std::optional<int64_t> left,
                        std::optional<int64_t> right);
  LogicalResult addTensors(Operation *mask, Value &forQueries, Value &forKeys);

  AttentionOpInterface op;
  MaskSummary summary{};
  bool hasCorner = false;
  /// Grows as conjunctions are opened.
  SetVector<Value> masks{};
};
} // namespace

static LogicalResult refuse(Operation *op, Location mask, const Twine &reason) {
  InFlightDiagnostic error = op->emitOpError(reason);
  error.attachNote(mask) << "the mask comes from here";
  return error;
}

static void narrow(std::optional<int64_t> &side, std::optional<int64_t> limit) {
  if (limit)
    side = std::min(side.value_or(*limit), *limit);
}

LogicalResult Combiner::addBand(Operation *mask, std::optional<Corner> corner,
                                std::optional<int64_t> left,
                                std::optional<int64_t> right) {
  narrow(summary.left, left);
  narrow(summary.right, right);
  if (!corner) {
    summary.needsEqualLengths |= left || right;
    return success();
  }
  if (std::exchange(hasCorner, true) && summary.corner != *corner)
    return refuse(op, mask->getLoc(),
                  "has masks from both corners, which is not supported");
  summary.corner = *corner;
  return success();
}

LogicalResult Combiner::addTensors(Operation *mask, Value &forQueries,
                                   Value &forKeys) {
  std::pair given(mask->getOperands().front(), mask->getOperands().back());
  if (forQueries && given != std::pair(forQueries, forKeys))
    return refuse(op, mask->getLoc(),
                  "has more than one '" + mask->getName().getStringRef() +
                      "', which is not supported");
  std::tie(forQueries, forKeys) = given;
  return success();
}

LogicalResult Combiner::add(Value value) {
  auto untraceable = [&](Operation *) {
    return refuse(op, value.getLoc(),
                  "needs a mask that comes straight from 'attn.mask' ops, not "
                  "through an argument, a call or control flow");
  };
  if (!value.getDefiningOp())
    return untraceable(nullptr);
  return TypeSwitch<Operation *, LogicalResult>(value.getDefiningOp())
      .Case([&](AndMaskOp mask) {
        masks.insert_range(mask.getMasks());
        return success();
      })
      .Case([&](CausalMaskOp mask) {
        return addBand(mask, mask.getCorner(), std::nullopt, 0);
      })
      .Case([&](WindowMaskOp mask) {
        return addBand(mask, mask.getCorner(), mask.getLeft(), mask.getRight());
      })
      .Case([&](SegmentsMaskOp mask) {
        return addTensors(mask, summary.querySegments, summary.keySegments);
      })
      .Case([&](OffsetsMaskOp mask) {
        return addTensors(mask, summary.queryOffsets, summary.keyOffsets);
      })
      .Default(untraceable);
}

static LogicalResult verifyFit(AttentionOpInterface op,
                               const MaskSummary &summary) {
  SmallVector<NamedTensor> tensors = op.getInputTensors();
  tensors.append(summary.getTensors());
  if (failed(verifyStaticSizes(op, tensors)))
    return failure();
  if (summary.queryOffsets && op.getQPosition())
    return op.emitOpError("has both positions and 'attn.mask.offsets', which "
                          "is not supported; use segment ids");
  if (!summary.needsEqualLengths)
    return success();

  if (summary.queryOffsets != summary.keyOffsets)
    return op.emitOpError()
           << "has separate offsets for queries and keys, " << kChooseCorner;
  int64_t queries = getStaticSize(tensors, Axis::QueryLength);
  int64_t keys = getStaticSize(tensors, Axis::KeyLength);
  if (ShapedType::isStaticShape({queries, keys}) && queries != keys)
    return op.emitOpError() << "q has length " << queries << " and k has "
                            << keys << ", " << kChooseCorner;
  return success();
}

FailureOr<MaskSummary> MaskSummary::compute(AttentionOpInterface op) {
  Combiner combiner{op};
  if (op.getMask())
    combiner.masks.insert(op.getMask());
  for (size_t next = 0; next < combiner.masks.size(); ++next)
    if (failed(combiner.add(combiner.masks[next])))
      return failure();
  if (failed(verifyFit(op, combiner.summary)))
    return failure();
  return combiner.summary;
}

SmallVector<NamedTensor> MaskSummary::getTensors() const {
  using enum Axis;
  SmallVector<NamedTensor> tensors;
  if (querySegments) {
    bool shared = querySegments == keySegments;
    tensors.push_back({shared ? "segment_ids" : "q_segment_ids",
                       querySegments,
                       {Batch, QueryLength}});
    tensors.push_back({shared ? "segment_ids" : "kv_segment_ids",
                       keySegments,
                       {Batch, KeyLength}});
  }
  if (queryOffsets) {
    bool shared = queryOffsets == keyOffsets;
    tensors.push_back(
        {shared ? "offsets" : "q_offsets", queryOffsets, {Offsets}});
    tensors.push_back(
        {shared ? "offsets" : "kv_offsets", keyOffsets, {Offsets}});
  }
  return tensors;
}

void mlir::attn::eraseUnusedMasks(Operation *root) {
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isa_and_present<AttnDialect>(op->getDialect()) && op->use_empty() &&
        llvm::all_of(op->getResultTypes(), llvm::IsaPred<MaskType>))
      op->erase();
  });
}
