//===- IndexedOps.cpp - Memory at computed indices ------------------------===//

#include "attn/Dialect/Tile/IR/IndexedOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/IndexedOps.cpp.inc"

static LogicalResult verifyIndices(Operation *op, MemRefType buffer,
                                   ValueRange indices, VectorType tile) {
  if (std::ssize(indices) != buffer.getRank())
    return op->emitOpError("needs an index for each of the ")
           << buffer.getRank() << " dimensions of its buffer";
  if (buffer.getElementType() != tile.getElementType())
    return op->emitOpError(
        "has a buffer and a tile of different element types");
  for (Type type : indices.getTypes())
    if (auto vector = dyn_cast<VectorType>(type);
        vector && vector.getShape() != tile.getShape())
      return op->emitOpError("has indices and a tile of different shapes");
  return success();
}

LogicalResult GatherOp::verify() {
  return verifyIndices(*this, getBuffer().getType(), getIndices(), getType());
}

LogicalResult ScatterAddOp::verify() {
  return verifyIndices(*this, getBuffer().getType(), getIndices(),
                       getTile().getType());
}

Value tile::buildElementLoads(ImplicitLocOpBuilder &b, Value buffer,
                              ValueRange indices) {
  SmallVector<SmallVector<Value>> lanes(indices.size());
  size_t count = 1;
  for (auto [index, elements] : llvm::zip_equal(indices, lanes)) {
    if (isa<VectorType>(index.getType()))
      b.createOrFold<vector::ToElementsOp>(elements, index);
    else
      elements.push_back(index);
    count = std::max(count, elements.size());
  }
  SmallVector<Value> loaded;
  for (size_t lane = 0; lane < count; ++lane) {
    auto place = llvm::map_to_vector(lanes, [&](ArrayRef<Value> elements) {
      return b.createOrFold<arith::IndexCastUIOp>(
          b.getIndexType(), elements[lane % elements.size()]);
    });
    loaded.push_back(memref::LoadOp::create(b, buffer, place));
  }
  return vector::FromElementsOp::create(
      b, VectorType::get(std::ssize(loaded), loaded.front().getType()), loaded);
}
