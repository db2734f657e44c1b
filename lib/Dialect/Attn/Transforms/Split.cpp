//===- Split.cpp - How one op's work is divided over a grid ---------------===//

#include "Split.h"

#include "attn/Dialect/Attn/IR/MergeOps.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::attn;
using shard::GridAxis;
using shard::Sharding;
using shard::ShardOp;

std::optional<Loop> mlir::attn::getLoop(const NamedTensor &tensor,
                                        unsigned dim) {
  if (dim >= tensor.axes.size())
    return std::nullopt;
  switch (tensor.axes[dim]) {
  case Axis::Batch:
    return BatchLoop;
  case Axis::KeyHeads:
    // A single head serves every query head.
    if (tensor.getType().getDimSize(dim) == 1)
      return std::nullopt;
    return HeadLoop;
  case Axis::QueryHeads:
    return HeadLoop;
  case Axis::QueryLength:
    return QueryLoop;
  case Axis::KeyLength:
    return KeyLoop;
  case Axis::KeyDepth:
    return KeyDepthLoop;
  case Axis::ValueDepth:
    return ValueDepthLoop;
  default:
    return std::nullopt;
  }
}

/// Only the sinks have an axis: functions may read a capture anywhere.
static SmallVector<NamedTensor> getBackwardTensors(BackwardOp op) {
  SmallVector<NamedTensor> inputs = op.getInputTensors();
  SmallVector<NamedTensor> results = op.getResultTensors();
  for (auto [tensor, gradient] : llvm::zip_equal(op.getWrt(), op.getGrads())) {
    SmallVector<Axis, 4> axes;
    if (tensor == op.getSinks())
      axes.push_back(Axis::QueryHeads);
    inputs.push_back({"wrt", tensor, axes});
    results.push_back({"grads", gradient, axes});
  }
  inputs.append(results);
  return inputs;
}

SmallVector<NamedTensor> mlir::attn::getOwnTensors(Operation *op) {
  return TypeSwitch<Operation *, SmallVector<NamedTensor>>(op)
      .Case<BackwardOp>(getBackwardTensors)
      .Case<AttentionOpInterface, MergeOpInterface>([](auto op) {
        SmallVector<NamedTensor> tensors = op.getInputTensors();
        tensors.append(op.getResultTensors());
        return tensors;
      });
}

static void collectDescriptions(Operation *op, SetVector<Operation *> &found) {
  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (!source || !isa<AttnDialect>(operand.getType().getDialect()) ||
        found.contains(source))
      continue;
    collectDescriptions(source, found);
    found.insert(source);
  }
}

SetVector<Operation *> mlir::attn::getDescriptions(Operation *op) {
  SetVector<Operation *> found;
  collectDescriptions(op, found);
  return found;
}

SetVector<Value> mlir::attn::getUsedValues(Operation *op) {
  SetVector<Value> values(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), values);
  return values;
}

//===----------------------------------------------------------------------===//
// Split
//===----------------------------------------------------------------------===//

Split::Split(const shard::ShardingOption &option)
    : grid(option.grid), axes(option.shardingArray) {
  axes.resize(NumLoops);
}

Split::Split(ArrayRef<NamedTensor> tensors, ArrayRef<Sharding> shardings)
    : axes(NumLoops) {
  SmallVector<GridAxis> taken;
  auto isTaken = [&](GridAxis axis) { return llvm::is_contained(taken, axis); };
  for (auto [tensor, sharding] : llvm::zip_equal(tensors, shardings)) {
    if (!grid)
      grid = sharding.getGridAttr();
    for (unsigned dim = 0; dim < tensor.axes.size(); ++dim) {
      std::optional<Loop> loop = getLoop(tensor, dim);
      ArrayRef<GridAxis> wanted = getGridAxes(sharding, dim);
      if (!loop || !axes[*loop].empty() || llvm::any_of(wanted, isTaken))
        continue;
      axes[*loop].assign(wanted);
      llvm::append_range(taken, wanted);
    }
  }
}

shard::ShardingOption Split::getOption() const {
  return grid ? shard::ShardingOption(axes, grid)
              : shard::ShardingOption::makeEmpty();
}

Sharding Split::getSharding(const NamedTensor &tensor) const {
  shard::ShardingArray dims(tensor.getType().getRank());
  for (auto [dim, gridAxes] : llvm::enumerate(dims))
    if (std::optional<Loop> loop = getLoop(tensor, dim))
      gridAxes = axes[*loop];
  shard::removeTrailingEmptySubArray(dims);
  return Sharding::get(
      grid, llvm::map_to_vector(dims, [&](ArrayRef<GridAxis> gridAxes) {
        return shard::GridAxesAttr::get(grid.getContext(), gridAxes);
      }));
}

//===----------------------------------------------------------------------===//
// Annotations and parts
//===----------------------------------------------------------------------===//

ArrayRef<GridAxis> mlir::attn::getGridAxes(const Sharding &sharding,
                                           unsigned dim) {
  ArrayRef<shard::GridAxesAttr> dims = sharding.getSplitAxes();
  return dim < dims.size() ? dims[dim].asArrayRef() : ArrayRef<GridAxis>();
}

Sharding mlir::attn::getStatedSharding(Value value) {
  if (auto annotation = value.getDefiningOp<ShardOp>())
    return annotation.getSharding();
  ShardOp first;
  for (Operation *user : value.getUsers())
    if (isa<ShardOp>(user) && (!first || user->isBeforeInBlock(first)))
      first = cast<ShardOp>(user);
  return first ? Sharding(first.getSharding()) : Sharding();
}

void mlir::attn::annotate(OpBuilder &builder, Value value,
                          const Sharding &fallback) {
  auto type = dyn_cast<RankedTensorType>(value.getType());
  if (!type || type.getRank() == 0 || value.getDefiningOp<ShardOp>())
    return;
  if (value.hasOneUse())
    if (auto only = dyn_cast<ShardOp>(*value.user_begin());
        only && !only.getAnnotateForUsers())
      return;

  Sharding stated = getStatedSharding(value);
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(value);
  auto sharding = shard::ShardingOp::create(builder, value.getLoc(),
                                            stated ? stated : fallback);
  auto annotation = ShardOp::create(builder, value.getLoc(), value, sharding);
  value.replaceAllUsesExcept(annotation, annotation);
}

Value mlir::attn::takePart(ImplicitLocOpBuilder &b, Value tensor, unsigned dim,
                           int64_t index, int64_t count) {
  if (count == 1)
    return tensor;
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(b, b.getLoc(), tensor);
  SmallVector<OpFoldResult> offsets(sizes.size(), b.getIndexAttr(0));
  SmallVector<OpFoldResult> strides(sizes.size(), b.getIndexAttr(1));
  if (auto size = dyn_cast<Value>(sizes[dim])) {
    Expr whole(b, size), part = whole / count;
    cf::AssertOp::create(b, (part * count).eq(whole),
                         ("dimension " + Twine(dim) + " does not divide into " +
                          Twine(count) + " equal shards")
                             .str());
    sizes[dim] = Value(part);
    offsets[dim] = Value(part * index);
  } else {
    int64_t part = cast<ShapedType>(tensor.getType()).getDimSize(dim) / count;
    sizes[dim] = b.getIndexAttr(part);
    offsets[dim] = b.getIndexAttr(part * index);
  }
  return tensor::ExtractSliceOp::create(b, tensor, offsets, sizes, strides);
}
