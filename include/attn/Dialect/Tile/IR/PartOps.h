//===- PartOps.h - Sums that lanes keep in parts ----------------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_IR_PARTOPS_H
#define ATTN_DIALECT_TILE_IR_PARTOPS_H

#include "attn/Dialect/Tile/IR/TileDialect.h"

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/PartOps.h.inc"

#endif // ATTN_DIALECT_TILE_IR_PARTOPS_H
