//===- TileDialect.h - The tile dialect -------------------------*- C++ -*-===//
//
// Private to the compiler: anything here may change in any release.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_IR_TILEDIALECT_H
#define ATTN_DIALECT_TILE_IR_TILEDIALECT_H

#include "attn/Dialect/Tile/IR/Layout.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "attn/Dialect/Tile/IR/TileDialect.h.inc"

#define GET_TYPEDEF_CLASSES
#include "attn/Dialect/Tile/IR/TileTypes.h.inc"
#define GET_ATTRDEF_CLASSES
#include "attn/Dialect/Tile/IR/TileAttrs.h.inc"

namespace mlir::attn::tile {
/// The type of a slot of a channel of tiles; null for any other type.
Type getSlotType(Type channel);
} // namespace mlir::attn::tile

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/HostOps.h.inc"
#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/TileOps.h.inc"
#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/ScheduleOps.h.inc"
#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/WarpOps.h.inc"

#endif // ATTN_DIALECT_TILE_IR_TILEDIALECT_H
