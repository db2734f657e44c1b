//===- Stores.h - Stores through the copy engine ----------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_STORES_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_STORES_H

#include "Channels.h"

namespace mlir::attn::tile {

/// Lowers the `tile.store`s and `tile.accumulate`s of one launch. Each warp has
/// a ring of panels for its own share, so no warp waits for another.
class Stores {
public:
  /// Allocates the rings, if the launch has stores.
  void initialize(ThreadBuilder &b, LaunchOp launch, SharedMemory &memory);

  LogicalResult lower(ThreadBuilder &b, StoreOp op);
  LogicalResult lower(ThreadBuilder &b, AccumulateOp op);

  /// Waits until the copies have left shared memory, which the block must
  /// outlive.
  void drain(ThreadBuilder &b) const;

private:
  LaunchOp launch;
  int64_t offset = 0, panels = 0;
  bool addsSums = false;
  Counter stored;
};

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_STORES_H
