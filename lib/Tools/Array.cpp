//===- Array.cpp - A tensor in host memory --------------------------------===//

#include "Array.h"

#include "attn/Dialect/Attn/Transforms/MaskSummary.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>
#include <cstring>

using namespace mlir;
using namespace mlir::attn;
using llvm::createStringError;
using llvm::formatv;

static_assert(std::endian::native == std::endian::little);

static unsigned getBitWidth(Type element) {
  return element.isIndex() ? 64 : element.getIntOrFloatBitWidth();
}

static unsigned getByteWidth(Type element) {
  return llvm::divideCeil(getBitWidth(element), 8);
}

bool Array::isElementType(Type type) {
  return type.isIntOrIndexOrFloat() &&
         llvm::is_contained({1U, 8U, 16U, 32U, 64U}, getBitWidth(type));
}

llvm::Expected<Array> Array::create(ArrayRef<int64_t> shape, Type element) {
  Array array;
  array.type = RankedTensorType::get(shape, element);
  uint64_t bytes = getByteWidth(element);
  for (uint64_t size : shape)
    bytes = llvm::SaturatingMultiply(bytes, size);
  array.storage.reset(static_cast<char *>(std::calloc(bytes ? bytes : 1, 1)));
  if (!array.storage)
    return createStringError(formatv("no memory for a {0}", array.type));
  return array;
}

MutableArrayRef<char> Array::getBytes() const {
  return {storage.get(),
          static_cast<size_t>(size()) * getByteWidth(getElementType())};
}

APSInt Array::getInteger(int64_t index) const {
  unsigned width = getByteWidth(getElementType());
  uint64_t bits = 0;
  std::memcpy(&bits, storage.get() + index * width, width);
  return APSInt(APInt(width * 8, bits), isUnsigned(getElementType()));
}

void Array::setInteger(int64_t index, uint64_t value) {
  unsigned width = getByteWidth(getElementType());
  std::memcpy(storage.get() + index * width, &value, width);
}

double Array::get(int64_t index) const {
  APSInt bits = getInteger(index);
  if (auto real = dyn_cast<FloatType>(getElementType()))
    return APFloat(real.getFloatSemantics(), bits).convertToDouble();
  return bits.roundToDouble(bits.isSigned());
}

bool Array::setFloat(int64_t index, double value) {
  APFloat rounded(value);
  bool losesInfo = false;
  APFloat::opStatus status =
      rounded.convert(cast<FloatType>(getElementType()).getFloatSemantics(),
                      APFloat::rmNearestTiesToEven, &losesInfo);
  setInteger(index, rounded.bitcastToAPInt().getZExtValue());
  return !(status & APFloat::opOverflow);
}

static bool fitsIn(const APSInt &value, Type element) {
  APSInt narrow = value.extOrTrunc(getBitWidth(element));
  narrow.setIsUnsigned(isUnsigned(element));
  return APSInt::isSameValue(value, narrow);
}

llvm::Expected<Array> Array::convertTo(Type element) const {
  if (holdsFloats() != isa<FloatType>(element))
    return createStringError(formatv("holds {0}, but {1} is needed; convert it",
                                     holdsFloats() ? "floats" : "integers",
                                     element));
  llvm::Expected<Array> result = create(type.getShape(), element);
  if (!result)
    return result;
  for (int64_t i = 0, count = size(); i < count; ++i) {
    bool fits = true;
    if (holdsFloats()) {
      fits = result->setFloat(i, get(i));
    } else {
      APSInt value = getInteger(i);
      fits = fitsIn(value, element);
      result->setInteger(i, value.extOrTrunc(64).getZExtValue());
    }
    if (!fits)
      return createStringError(
          formatv("holds {0:e}, which does not fit in {1}", get(i), element));
  }
  return result;
}
