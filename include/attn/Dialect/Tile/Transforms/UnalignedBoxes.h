//===- UnalignedBoxes.h - Boxes whose rows may start anywhere ---*- C++ -*-===//
//
// Where warps can copy asynchronously, distribution leaves these accesses to
// the back end, which alone knows whether on-chip memory has room for them.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_UNALIGNEDBOXES_H
#define ATTN_DIALECT_TILE_TRANSFORMS_UNALIGNEDBOXES_H

#include "attn/Dialect/Tile/IR/BoxOps.h"
#include "attn/Dialect/Tile/Transforms/ThreadCode.h"

namespace mlir::attn::tile {

/// Whether the length or the stride of the buffer's rows is unknown.
bool hasUnknownRows(StoreOp op);

/// Whether `op` is such a store of a matrix, or a `tile.load_clamped`, and has
/// been distributed.
bool isUnalignedAccess(Operation *op);

/// Each builds the accesses by which a thread moves its own share.
Value loadDirectly(ThreadBuilder &b, LoadClampedOp op, const Layout &layout);
void storeDirectly(ThreadBuilder &b, StoreOp op, const Layout &layout);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_UNALIGNEDBOXES_H
