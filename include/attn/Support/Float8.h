//===- Float8.h - Floats of eight bits --------------------------*- C++ -*-===//
//
// Throughout this compiler, an `arith.truncf` to such a type saturates, as the
// conversions of GPUs do. NaN stays NaN.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_SUPPORT_FLOAT8_H
#define ATTN_SUPPORT_FLOAT8_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

/// Whether `type`, or its element type, is a float of eight bits.
inline bool isFloat8(Type type) {
  auto element = dyn_cast<FloatType>(getElementTypeOrSelf(type));
  return element && element.getWidth() == 8;
}

/// The largest finite value.
double getLargest(FloatType type);

/// Replaces the conversions within `root` between E4M3 or E5M2 and wider floats
/// by integer arithmetic.
void expandFloat8Conversions(Operation *root);

} // namespace mlir::attn

#endif // ATTN_SUPPORT_FLOAT8_H
