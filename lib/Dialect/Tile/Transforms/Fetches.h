//===- Fetches.h - One thread's part of a fetch -----------------*- C++ -*-===//

#ifndef ATTN_LIB_DIALECT_TILE_TRANSFORMS_FETCHES_H
#define ATTN_LIB_DIALECT_TILE_TRANSFORMS_FETCHES_H

#include "SharedTiles.h"

namespace mlir::attn::tile {

/// Whether `tile.copy_run` can bring this tile.
bool isCopyable(FetchOp op, const Target &target);

/// Starts the copies of the runs that `layout` gives this thread.
void copyShare(ThreadBuilder &b, FetchOp op, const Layout &layout,
               const SharedTile &destination);

/// Loads those runs to registers instead.
Value loadShare(ThreadBuilder &b, FetchOp op, const Layout &layout);
Value loadShare(ThreadBuilder &b, LoadOp op, const Layout &layout);

/// Deals a 16-bit tile to threads in blocks of up to four rows, which they can
/// write to a transposed image a column at a time.
Layout getTransposingLayout(const Target &target, int64_t warps,
                            ArrayRef<int64_t> shape);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_DIALECT_TILE_TRANSFORMS_FETCHES_H
