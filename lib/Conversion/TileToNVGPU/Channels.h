//===- Channels.h - Channels as buffers and barriers ------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_CHANNELS_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_CHANNELS_H

#include "SharedMemory.h"
#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"

namespace mlir::attn::tile {

/// A thread's private count of something, which starts at zero.
class Counter {
public:
  Counter() = default;
  explicit Counter(ThreadBuilder &b);

  Expr get(ThreadBuilder &b) const;
  /// Returns the count, and raises it by one.
  Expr advance(ThreadBuilder &b) const;

private:
  Value cell;
};

/// Groups that divide a product's columns each start at a panel of its right
/// operand. If their shares are narrower, the channel's panels overlap, and
/// this is how many columns of each count. Otherwise it is 0.
int64_t getNarrowPanelColumns(Value channel);

/// Lowers the channels of one launch. Each stage has a barrier that completes a
/// phase when the stage is full, and one for when it is empty again. Each end
/// counts its payloads, which gives it the stage and the phase to wait for.
class Channels {
public:
  /// Allocates the channels, and initializes their barriers at `b`.
  LogicalResult initialize(ThreadBuilder &b, LaunchOp launch,
                           SharedMemory &memory);

  LogicalResult lower(ThreadBuilder &b, FetchOp op);
  LogicalResult lower(ThreadBuilder &b, SendOp op);
  LogicalResult lower(ThreadBuilder &b, ReceiveOp op);
  LogicalResult lower(ThreadBuilder &b, ReadOp op);
  LogicalResult lower(ThreadBuilder &b, ReleaseOp op);
  LogicalResult lower(ThreadBuilder &b, PostOp op);
  LogicalResult lower(ThreadBuilder &b, TakeOp op);
  LogicalResult lower(ThreadBuilder &b, HandOverOp op);
  LogicalResult lower(ThreadBuilder &b, TakeOverOp op);

  /// Where a slot that has been lowered lies in shared memory.
  Expr getOffset(ThreadBuilder &b, Value slot) const;

private:
  struct Channel {
    int64_t stages, offset, stageBytes, firstBarrier;
    /// For hand-overs, one for each slab of tensor memory.
    int64_t copies;
  };
  /// A stage that one end has waited for.
  struct Stage {
    Value offset, full, empty;
  };

  void countPayloads(ThreadBuilder &b);
  /// Whether `op` is an end of a rider, and so waits for nothing.
  bool rides(Operation *op) const;
  /// Waits for the stage that `op` writes or reads.
  Stage acquire(ThreadBuilder &b, Operation *op);
  /// Arrives once for the warp, or the single thread, that runs `op`.
  void arrive(ThreadBuilder &b, Operation *op, Value barrier);
  /// Arrives when the products that this thread has issued are complete.
  void commit(ThreadBuilder &b, Value barrier);

  LaunchOp launch;
  Value barriers;
  DenseMap<Value, Channel> channels;
  /// See Riders.h.
  DenseMap<Value, Value> hosts;
  /// For each user of a channel, how many payloads its end has had before.
  DenseMap<Operation *, Value> counts;
  DenseMap<Value, Stage> slots;
};

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_CHANNELS_H
