//===- IndexedOps.h - Memory at computed indices ----------------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_IR_INDEXEDOPS_H
#define ATTN_DIALECT_TILE_IR_INDEXEDOPS_H

#include "attn/Dialect/Tile/IR/TileDialect.h"

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/IndexedOps.h.inc"

#endif // ATTN_DIALECT_TILE_IR_INDEXEDOPS_H
