//===- MmaSync.h - A warp's primitives, for sm_80 and later -----*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_MMASYNC_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_MMASYNC_H

#include "attn/Dialect/Tile/Transforms/ThreadCode.h"

namespace mlir::attn::tile {

/// Replaces what `tile-expand-channels` has left in `launch`.
void lowerWarpOps(LaunchOp launch, const Target &target);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_MMASYNC_H
