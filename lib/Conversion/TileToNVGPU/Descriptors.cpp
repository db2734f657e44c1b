//===- Descriptors.cpp - How products find their operands -----------------===//

#include "Descriptors.h"

#include "Pins.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

SharedOperand::SharedOperand(ThreadBuilder &b, Expr offset, VectorType tile,
                             bool depthMajor, Expr start, int64_t panelColumns)
    : elementBytes(tile.getElementTypeBitWidth() / 8),
      rowBytes(getPanelRowBytes(tile)),
      panelBytes(tile.getDimSize(0) * rowBytes),
      panelColumns(panelColumns ? panelColumns : rowBytes / elementBytes),
      depthMajor(depthMajor) {
  Expr moved =
      depthMajor ? start / this->panelColumns * panelBytes : start * rowBytes;
  // Unpinned, every descriptor of a resident operand would be hoisted out of
  // the loop, and they would overflow the uniform registers.
  address = b(pin(b, (SharedMemory::getAddress(b, offset) + moved) / 16)[0]);
}

void SharedOperand::follow(ThreadBuilder &b, int64_t offset) {
  Expr next = SharedMemory::getAddress(b, b.i32(offset)) / 16;
  address = address + ((next - address) << 16);
  isFollowed = true;
}

Value SharedOperand::getDescriptor(ThreadBuilder &b, int64_t index,
                                   int64_t depth) const {
  auto [row, column] =
      depthMajor ? std::pair(depth, index) : std::pair(index, depth);
  int64_t bytes = column / panelColumns * panelBytes + row * rowBytes +
                  column % panelColumns * elementBytes;
  // Fields, in units of 16 bytes: the address, the distance between panels,
  // and that between groups of 8 rows. Then come tcgen05's version, and the
  // swizzle's code.
  int64_t leading = isFollowed ? -bytes / 16 : depthMajor ? panelBytes / 16 : 1;
  int64_t version = b.target.tensorMemoryColumns != 0;
  int64_t swizzle = rowBytes == kPanelRowBytes ? 1 : -2;
  // A row of one chunk has no swizzle, and stands for the next chunk too.
  if (rowBytes == kChunkBytes) {
    leading = depthMajor ? 8 : 0;
    swizzle = 0;
  }
  int64_t high = (8 * rowBytes / 16) << 32 | version << 46 | swizzle << 62;
  Expr low = address + (bytes / 16 + leading * (1 << 16));
  return b(arith::ExtUIOp::create(b, b.getI64Type(), low)) | high;
}
