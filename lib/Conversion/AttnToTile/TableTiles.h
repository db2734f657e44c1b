//===- TableTiles.h - Tiles of the tensors that functions read --*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_TABLETILES_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_TABLETILES_H

#include "Problem.h"
#include "TileBuilder.h"
#include "attn/Dialect/Attn/Transforms/Boxes.h"

namespace mlir::attn {

/// The size of the batch, the query heads or either sequence, as an `index`.
Expr getExtent(TileBuilder &b, const Problem &problem, Axis axis);

/// `read` as a box. On a target that moves only tiles, a dimension follows no
/// axis if it is the shorter, and the read clamps to it.
std::optional<BoxRead> findBox(const Problem &problem, ReadOp read);

/// The same, if a GPU loads it as a tile: both tokens index the tensor, and one
/// of them its last dimension.
std::optional<BoxRead> findMatrixBox(const Problem &problem, ReadOp read);

/// The bits that all such reads take for one pair.
int64_t countTableBits(const Problem &problem);

/// A box of a buffer, whose tile lies along one or two of its dimensions.
class TableTile {
public:
  /// `origin` has an i32 for each dimension, and `shape` a size for each of
  /// `dims`.
  TableTile(TileBuilder &b, ValueRange origin, ArrayRef<int64_t> dims,
            ArrayRef<int64_t> shape);

  Expr load(Value buffer) const;
  /// Converts to the buffer's element type.
  void store(Expr tile, Value buffer) const;

private:
  /// The buffer, with the tile's dimensions last.
  Value view(Value buffer) const;

  TileBuilder &b;
  SmallVector<int64_t> order, box, shape;
  Values indices;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_TABLETILES_H
