//===- SumOrder.h - Where a shared sum keeps its elements -------*- C++ -*-===//
//
// A 2-D sum is cut into blocks like the result of a warp's matrix instruction,
// which lie in row-major order. Within a block, the lanes' runs of registers
// lie side by side. So a warp's addition is one stretch of memory, however the
// warps divide a tile.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_SUMORDER_H
#define ATTN_DIALECT_TILE_TRANSFORMS_SUMORDER_H

#include "attn/Dialect/Tile/Transforms/ThreadCode.h"

namespace mlir::attn::tile {

class SumOrder {
public:
  /// The operands are those of a `tile.accumulate` or `tile.collect` whose
  /// tile has `layout`.
  SumOrder(ThreadBuilder &b, Value sums, ValueRange indices,
           const Layout &layout);

  /// The buffer, with each sum flattened.
  Value getBuffer() const { return flat; }
  /// The elements that a lane adds at once.
  int64_t getRun() const { return run; }
  /// Rounds a run of f32 for the sum.
  Value round(ThreadBuilder &b, ValueRange elements) const;
  /// How far a register's element lies from that of the thread's first.
  int64_t getDistance(int64_t reg) const;
  /// The indices of a register's element, in this thread or in its warp's
  /// first.
  Values getIndices(int64_t reg) const { return move(ofThread, reg); }
  Values getWarpIndices(int64_t reg) const { return move(ofWarp, reg); }

private:
  template <typename T>
  T getPosition(T row, T column) const;
  Values move(Expr start, int64_t reg) const;

  int64_t lanes, run, columns;
  Layout layout, block;
  Value flat;
  Values outer;
  Expr ofThread, ofWarp;
};

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_SUMORDER_H
