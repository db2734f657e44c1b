//===- Layout.cpp - Which thread holds which element ----------------------===//

#include "attn/Dialect/Tile/IR/Layout.h"

#include "llvm/ADT/STLExtras.h"

using namespace mlir;
using namespace mlir::attn::tile;

Layout::Layout(ArrayRef<Digits> given) {
  for (const Digits &digits : given) {
    Digits &kept = dimensions.emplace_back();
    for (const Digit &digit : digits) {
      if (digit.size == 1)
        continue;
      if (!kept.empty() && kept.back().unit == digit.unit &&
          kept.back().stride == digit.stride * digit.size)
        kept.back() = {kept.back().size * digit.size, digit.unit, digit.stride};
      else
        kept.push_back(digit);
    }
  }
}

SmallVector<int64_t> Layout::getShape() const {
  SmallVector<int64_t> shape(getRank(), 1);
  for (auto [size, digits] : llvm::zip_equal(shape, dimensions))
    for (const Digit &digit : digits)
      size *= digit.size;
  return shape;
}

int64_t Layout::count(Unit unit, int64_t dim) const {
  int64_t product = 1;
  for (const Digit &digit : dimensions[dim])
    if (digit.unit == unit)
      product *= digit.size;
  return product;
}

int64_t Layout::count(Unit unit) const {
  int64_t product = 1;
  for (int64_t dim = 0; dim < getRank(); ++dim)
    product *= count(unit, dim);
  return product;
}

int64_t Layout::getOffset(int64_t dim, Unit unit, int64_t number) const {
  int64_t offset = 0;
  for (const Digit &digit : dimensions[dim]) {
    offset *= digit.size;
    if (digit.unit == unit)
      offset += number / digit.stride % digit.size;
  }
  return offset;
}

bool Layout::hasDenseRegisters() const {
  SmallVector<std::pair<int64_t, int64_t>> stridesAndSizes;
  for (const Digits &digits : dimensions)
    for (const Digit &digit : digits)
      if (digit.unit == Unit::Register)
        stridesAndSizes.emplace_back(digit.stride, digit.size);
  llvm::sort(stridesAndSizes);
  int64_t expected = 1;
  for (auto [stride, size] : stridesAndSizes) {
    if (stride != expected)
      return false;
    expected *= size;
  }
  return true;
}

/// The stride of a register digit once the registers of `dropped` are gone.
static int64_t closeGaps(int64_t stride, ArrayRef<Digit> dropped) {
  int64_t gap = 1;
  for (const Digit &digit : dropped)
    if (digit.unit == Unit::Register && digit.stride < stride)
      gap *= digit.size;
  return stride / gap;
}

Layout Layout::drop(int64_t dim) const {
  SmallVector<Digits, 2> kept(dimensions);
  kept.erase(kept.begin() + dim);
  for (Digits &digits : kept)
    for (Digit &digit : digits)
      if (digit.unit == Unit::Register)
        digit.stride = closeGaps(digit.stride, dimensions[dim]);
  return Layout(kept);
}

int64_t Layout::getDroppedRegister(int64_t dim, int64_t number) const {
  int64_t result = 0;
  for (int64_t kept = 0; kept < getRank(); ++kept)
    for (const Digit &digit : dimensions[kept])
      if (kept != dim && digit.unit == Unit::Register)
        result += number / digit.stride % digit.size *
                  closeGaps(digit.stride, dimensions[dim]);
  return result;
}

int64_t Layout::getContiguity() const {
  if (dimensions.back().empty())
    return 1;
  const Digit &last = dimensions.back().back();
  return last.unit == Unit::Register && last.stride == 1 ? last.size : 1;
}

llvm::hash_code mlir::attn::tile::hash_value(const Layout &layout) {
  llvm::hash_code hash = llvm::hash_value(layout.getRank());
  for (int64_t dim = 0; dim < layout.getRank(); ++dim)
    for (const Digit &digit : layout.getDigits(dim))
      hash =
          llvm::hash_combine(hash, dim, digit.size, digit.unit, digit.stride);
  return hash;
}
