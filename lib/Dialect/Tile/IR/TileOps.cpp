//===- TileOps.cpp - The ops of target-free kernels -----------------------===//

#include "Verification.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn::tile;

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/TileOps.cpp.inc"

FailureOr<VectorType> mlir::attn::tile::getWholeTile(Operation *op,
                                                     VectorType type,
                                                     LayoutAttr layout) {
  if (!layout)
    return type;
  int64_t registers = layout.getValue().count(Unit::Register);
  if (type.getShape() != ArrayRef(registers))
    return op->emitOpError("has a layout with ")
           << registers << " elements in each thread, but a share of " << type;
  return VectorType::get(layout.getValue().getShape(), type.getElementType());
}

LogicalResult mlir::attn::tile::verifyBox(Operation *op, MemRefType buffer,
                                          ValueRange indices,
                                          ArrayRef<int64_t> box,
                                          VectorType tile) {
  size_t rank = buffer.getRank();
  if (rank == 0 || indices.size() != rank || box.size() != rank)
    return op->emitOpError("needs an index and a box size for each of the ")
           << rank << " dimensions of its buffer";
  if (buffer.getElementType() != tile.getElementType())
    return op->emitOpError(
        "has a buffer and a tile of different element types");
  int64_t elements = 1;
  for (int64_t size : box)
    if (size < 1 || llvm::MulOverflow(elements, size, elements))
      return op->emitOpError("has a box size of ") << size;
  bool repeats = tile.getRank() == 1 && isa<LoadOp>(op) &&
                 tile.getNumElements() % elements == 0;
  if ((elements != tile.getNumElements() && !repeats) ||
      (tile.getRank() == 2 && box.back() != tile.getDimSize(1)))
    return op->emitOpError("has a box that does not make up ") << tile;
  return success();
}

LogicalResult LoadOp::verify() {
  return verifyBox(*this, getBuffer().getType(), getIndices(), getBox(),
                   getType());
}

LogicalResult StoreOp::verify() {
  FailureOr<VectorType> tile =
      getWholeTile(*this, getTile().getType(), getLayoutAttr());
  if (failed(tile))
    return failure();
  return verifyBox(*this, getBuffer().getType(), getIndices(), getBox(), *tile);
}

static LogicalResult verifySum(Operation *op, MemRefType sums,
                               ValueRange indices, VectorType tile) {
  int64_t outer = sums.getRank() - tile.getRank();
  if (!sums.getLayout().isIdentity() || outer < 0 ||
      std::ssize(indices) < outer || std::ssize(indices) > sums.getRank() ||
      (tile.getRank() == 2 && sums.getShape().back() < 1) ||
      (!sums.isDynamicDim(outer) &&
       sums.getDimSize(outer) < tile.getDimSize(0)))
    return op->emitOpError("needs a dense buffer that holds a ")
           << tile << ", and an index for each of its other dimensions";
  if (tile.getRank() == 1 && !sums.getElementType().isF32())
    return op->emitOpError("needs sums of f32 for a 1-D tile");
  return success();
}

LogicalResult AccumulateOp::verify() {
  FailureOr<VectorType> tile =
      getWholeTile(*this, getTile().getType(), getLayoutAttr());
  if (failed(tile))
    return failure();
  return verifySum(*this, getSums().getType(), getIndices(), *tile);
}

LogicalResult CollectOp::verify() {
  return verifySum(*this, getSums().getType(), getIndices(), getType());
}

LogicalResult BroadcastOp::verify() {
  if (getSource().getType().getDimSize(0) !=
      getType().getDimSize(1 - getAlong()))
    return emitOpError("must keep the size of its source");
  return success();
}

LogicalResult InRangeOp::verify() {
  if (getBegin().getType().getDimSize(0) != getType().getDimSize(0))
    return emitOpError("needs one interval for each row");
  if (getType().getDimSize(1) % getPeriod() != 0)
    return emitOpError("needs a period that divides the number of columns");
  return success();
}
