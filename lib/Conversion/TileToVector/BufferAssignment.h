//===- BufferAssignment.h - Which tiles share a buffer ----------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETOVECTOR_BUFFERASSIGNMENT_H
#define ATTN_LIB_CONVERSION_TILETOVECTOR_BUFFERASSIGNMENT_H

#include "attn/Dialect/Tile/IR/TileDialect.h"

namespace mlir::attn::tile {

/// Divides the tiles of a fused launch, those inside nests aside, into sets of
/// one type that can live in one buffer. The values to which control flow hands
/// a tile are always in one set; the tile joins them unless it needs a copy.
SmallVector<SmallVector<Value>> assignBuffers(LaunchOp launch);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETOVECTOR_BUFFERASSIGNMENT_H
