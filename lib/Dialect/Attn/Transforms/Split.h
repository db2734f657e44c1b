//===- Split.h - How one op's work is divided over a grid -------*- C++ -*-===//

#ifndef ATTN_LIB_DIALECT_ATTN_TRANSFORMS_SPLIT_H
#define ATTN_LIB_DIALECT_ATTN_TRANSFORMS_SPLIT_H

#include "attn/Dialect/Attn/IR/Axes.h"
#include "mlir/Dialect/Shard/Interfaces/ShardingInterface.h"

namespace mlir::attn {

/// The loops of an op's iteration space. A head of the queries and its head of
/// the keys lie on one loop, so that a split keeps groups together.
enum Loop : uint8_t {
  BatchLoop,
  HeadLoop,
  QueryLoop,
  KeyLoop,
  KeyDepthLoop,
  ValueDepthLoop,
  NumLoops
};

/// The loop that a dimension follows; none if every device needs all of it.
std::optional<Loop> getLoop(const NamedTensor &tensor, unsigned dim);

/// The op's own tensors: its operands in order, then its results.
SmallVector<NamedTensor> getOwnTensors(Operation *op);

/// The ops that make the op's masks and functions, each after those that it
/// uses.
SetVector<Operation *> getDescriptions(Operation *op);

/// The op's operands, and the values that its regions capture.
SetVector<Value> getUsedValues(Operation *op);

/// The grid axes along which each loop is divided. Every tensor's sharding
/// follows from it, by the tensor's axes.
class Split {
public:
  explicit Split(const shard::ShardingOption &option);
  /// Follows the given shardings, which may be null. Where they conflict, the
  /// earlier tensor wins.
  Split(ArrayRef<NamedTensor> tensors, ArrayRef<shard::Sharding> shardings);

  shard::ShardingOption getOption() const;
  ArrayRef<shard::GridAxis> operator[](Loop loop) const { return axes[loop]; }
  /// Null if there were no shardings to follow.
  FlatSymbolRefAttr getGrid() const { return grid; }

  shard::Sharding getSharding(const NamedTensor &tensor) const;

private:
  FlatSymbolRefAttr grid;
  shard::ShardingArray axes;
};

/// The grid axes that divide one dimension.
ArrayRef<shard::GridAxis> getGridAxes(const shard::Sharding &sharding,
                                      unsigned dim);

/// The annotation that a value is the result of, or that is its first user.
shard::Sharding getStatedSharding(Value value);

/// Makes one annotation stand between `value` and all its users. It states
/// `fallback` unless a user states another.
void annotate(OpBuilder &builder, Value value, const shard::Sharding &fallback);

/// Part `index` of `count` equal parts of `tensor` along `dim`.
Value takePart(ImplicitLocOpBuilder &b, Value tensor, unsigned dim,
               int64_t index, int64_t count);

} // namespace mlir::attn

#endif // ATTN_LIB_DIALECT_ATTN_TRANSFORMS_SPLIT_H
