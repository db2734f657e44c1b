//===- Array.h - A tensor in host memory ------------------------*- C++ -*-===//

#ifndef ATTN_LIB_TOOLS_ARRAY_H
#define ATTN_LIB_TOOLS_ARRAY_H

#include "mlir/IR/BuiltinTypes.h"
#include "llvm/ADT/APSInt.h"
#include "llvm/Support/Error.h"

#include <cstdlib>
#include <memory>

namespace mlir::attn {

/// Dense and row-major. Elements are addressed by their linear index.
class Array {
public:
  /// Whether an array can hold this type: one byte for `i1`, else its width.
  static bool isElementType(Type type);

  /// An array of zeros, if memory allows.
  static llvm::Expected<Array> create(ArrayRef<int64_t> shape, Type element);

  RankedTensorType getType() const { return type; }
  Type getElementType() const { return type.getElementType(); }
  bool holdsFloats() const { return isa<FloatType>(getElementType()); }
  int64_t size() const { return type.getNumElements(); }
  MutableArrayRef<char> getBytes() const;

  APSInt getInteger(int64_t index) const;
  /// Any element, integers too.
  double get(int64_t index) const;
  /// Keeps the low bits.
  void setInteger(int64_t index, uint64_t value);
  /// Rounds to the nearest; false if a finite number became infinite.
  bool setFloat(int64_t index, double value);

  /// Rounds floats, and refuses whatever else would change a value.
  llvm::Expected<Array> convertTo(Type element) const;

private:
  Array() = default;

  RankedTensorType type;
  /// From calloc, which unlike `new` can fail without ending the process.
  std::unique_ptr<char, void (*)(void *)> storage{nullptr, std::free};
};

} // namespace mlir::attn

#endif // ATTN_LIB_TOOLS_ARRAY_H
