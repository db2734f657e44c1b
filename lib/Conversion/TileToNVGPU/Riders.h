//===- Riders.h - Channels that share barriers ------------------*- C++ -*-===//
//
// Each wait at a barrier goes through shared memory, and holds up its warp for
// 50 to 100 cycles. A channel whose slots are held only while another's are can
// *ride* on that one, its *host*: the host's barriers then stand for both.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_RIDERS_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_RIDERS_H

#include "attn/Dialect/Tile/IR/TileDialect.h"

namespace mlir::attn::tile {

/// The host of each channel that has one.
DenseMap<Value, Value> findHosts(LaunchOp launch);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_RIDERS_H
