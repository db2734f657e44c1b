//===- IndexedOps.h - Memory at computed indices ----------------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_IR_INDEXEDOPS_H
#define ATTN_DIALECT_TILE_IR_INDEXEDOPS_H

#include "attn/Dialect/Tile/IR/TileDialect.h"

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/IndexedOps.h.inc"

namespace mlir::attn::tile {
/// Builds a load for each element of a gather whose indices are 1-D, and
/// returns the vector of them.
Value buildElementLoads(ImplicitLocOpBuilder &b, Value buffer,
                        ValueRange indices);
} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_IR_INDEXEDOPS_H
