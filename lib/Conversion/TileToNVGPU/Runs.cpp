//===- Runs.cpp - Shares of a tile that are runs of its rows --------------===//

#include "Runs.h"

#include "SharedMemory.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

static constexpr int64_t kRunLength = 8;

bool tile::hasRuns(const Layout &layout) {
  return layout.getRank() == 2 && layout.getContiguity() % kRunLength == 0;
}

/// Of the run that starts at `reg`. As much as can be stays a constant, so that
/// few addresses are live.
static Value getPointer(ThreadBuilder &b, const Layout &layout, Type element,
                        Expr offset, int64_t reg) {
  constexpr int64_t kPeriod = 8;
  int64_t bytes = element.getIntOrFloatBitWidth() / 8;
  int64_t panelBytes = layout.getShape()[0] * kPanelRowBytes;
  int64_t down = layout.getOffset(0, Unit::Register, reg);
  int64_t across = layout.getOffset(1, Unit::Register, reg) * bytes;
  Expr row = b.getOrigin(layout, 0) + down % kPeriod;
  Expr column = b.getOrigin(layout, 1) * bytes + across % kPanelRowBytes;
  Expr place = column / kPanelRowBytes * panelBytes + row * kPanelRowBytes +
               (column % kPanelRowBytes ^ row % kPeriod * kChunkBytes);
  return SharedMemory::toPointer(
      b, SharedMemory::getAddress(b, offset) + place +
             (across / kPanelRowBytes * panelBytes +
              (down - down % kPeriod) * kPanelRowBytes));
}

/// `count` elements, as 32-bit words.
static VectorType getWords(ThreadBuilder &b, int64_t count, Type element) {
  return VectorType::get(count * element.getIntOrFloatBitWidth() / 32,
                         b.getI32Type());
}

Value tile::loadRuns(ThreadBuilder &b, const Layout &layout, Type element,
                     Expr offset) {
  int64_t count = layout.count(Unit::Register);
  Values words;
  for (int64_t reg = 0; reg < count; reg += kRunLength)
    words.append(b.toElements(
        LLVM::LoadOp::create(b, getWords(b, kRunLength, element),
                             getPointer(b, layout, element, offset, reg))));
  return vector::BitCastOp::create(b, VectorType::get(count, element),
                                   b.fromElements(words));
}

void tile::storeRuns(ThreadBuilder &b, Value share, const Layout &layout,
                     Expr offset) {
  Type element = getElementTypeOrSelf(share);
  int64_t count = layout.count(Unit::Register);
  Values words = b.toElements(
      vector::BitCastOp::create(b, getWords(b, count, element), share));
  ArrayRef<Value> rest = words;
  int64_t size = getWords(b, kRunLength, element).getNumElements();
  for (int64_t reg = 0; reg < count; reg += kRunLength) {
    LLVM::StoreOp::create(b, b.fromElements(rest.take_front(size)),
                          getPointer(b, layout, element, offset, reg));
    rest = rest.drop_front(size);
  }
}
