//===- TileDialect.cpp - The tile dialect and its types -------------------===//

#include "attn/Dialect/Tile/IR/TileDialect.h"

#include "attn/Dialect/Tile/IR/BoxOps.h"
#include "attn/Dialect/Tile/IR/IndexedOps.h"
#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "attn/Dialect/Tile/IR/PartOps.h"
#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::attn::tile;

#include "attn/Dialect/Tile/IR/TileDialect.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "attn/Dialect/Tile/IR/TileTypes.cpp.inc"
#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/PartOps.cpp.inc"
#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/WarpOps.cpp.inc"

void TileDialect::initialize() {
  registerAttributes();
  addTypes<
#define GET_TYPEDEF_LIST
#include "attn/Dialect/Tile/IR/TileTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "attn/Dialect/Tile/IR/HostOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Tile/IR/TileOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Tile/IR/BoxOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Tile/IR/IndexedOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Tile/IR/IndirectOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Tile/IR/PartOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Tile/IR/ScheduleOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Tile/IR/TensorMemoryOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Tile/IR/WarpOps.cpp.inc"
      >();
}

Type mlir::attn::tile::getSlotType(Type channel) {
  auto type = dyn_cast<ChannelType>(channel);
  auto tile = type ? dyn_cast<VectorType>(type.getPayload()) : VectorType();
  return tile ? SlotType::get(channel.getContext(), tile) : Type();
}
