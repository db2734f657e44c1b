//===- Dataflow.h - How tiles flow between ops ------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_DATAFLOW_H
#define ATTN_DIALECT_TILE_TRANSFORMS_DATAFLOW_H

#include "attn/Dialect/Tile/IR/TileDialect.h"

namespace mlir::attn::tile {

inline bool isTile(Value value) { return isa<VectorType>(value.getType()); }

inline VectorType getTileType(Value tile) {
  return cast<VectorType>(tile.getType());
}

/// Whether `op` has a tile among its operands or results.
bool touchesTiles(Operation *op);

/// The block arguments and results to which control flow hands `use`.
SmallVector<Value, 2> getForwardedValues(OpOperand &use);

/// Whether the user reads each element of the tile only at the same position of
/// its own iteration space, so that one loop nest can produce and consume it.
bool isPointwise(OpOperand &use);

/// Whether `op` makes a tile that is cheaper to recompute than to keep.
bool isFree(Operation *op);

/// Gives each use in `launch` of a free tile its own copy, just before the
/// user.
void cloneFreeTiles(LaunchOp launch);

/// Rewrites the mask as comparisons, which hold in either orientation.
void expandInRange(InRangeOp op);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_DATAFLOW_H
