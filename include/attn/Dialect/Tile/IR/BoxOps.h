//===- BoxOps.h - Tiles of buffers with any alignment -----------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_IR_BOXOPS_H
#define ATTN_DIALECT_TILE_IR_BOXOPS_H

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "attn/Support/Expr.h"

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/BoxOps.h.inc"

namespace mlir::attn::tile {

/// Where `tile.load_clamped` looks for `index`, an i32 or a tile of them.
Expr clampToBuffer(ImplicitLocOpBuilder &b, Expr index, Value buffer,
                   int64_t dim);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_IR_BOXOPS_H
