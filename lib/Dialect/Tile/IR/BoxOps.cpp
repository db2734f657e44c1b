//===- BoxOps.cpp - Tiles of buffers with any alignment -------------------===//

#include "attn/Dialect/Tile/IR/BoxOps.h"

#include "Verification.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/BoxOps.cpp.inc"

LogicalResult LoadClampedOp::verify() {
  MemRefType buffer = getBuffer().getType();
  FailureOr<VectorType> tile = getWholeTile(*this, getType(), getLayoutAttr());
  if (failed(tile))
    return failure();
  if (tile->getRank() != 2 || getBox().empty() || !buffer.isLastDimUnitStride())
    return emitOpError("needs a 2-D tile, and a buffer whose last stride is 1");
  int64_t rows = tile->getDimSize(1 - getAlong());
  for (int64_t size : getBox().drop_back()) {
    if (size < 1 || rows % size != 0)
      return emitOpError("has a box whose rows do not divide those of ")
             << *tile;
    rows /= size;
  }
  auto once = VectorType::get(
      {tile->getDimSize(1 - getAlong()) / rows, tile->getDimSize(getAlong())},
      tile->getElementType());
  return verifyBox(*this, buffer, getIndices(), getBox(), once);
}

Expr tile::clampToBuffer(ImplicitLocOpBuilder &b, Expr index, Value buffer,
                         int64_t dim) {
  Expr last = Expr(b, b.createOrFold<memref::DimOp>(buffer, dim)).toI32() - 1;
  // As unsigned numbers, the negative ones are the greatest.
  return {b, b.createOrFold<arith::MinUIOp>(index, index.like(last))};
}
