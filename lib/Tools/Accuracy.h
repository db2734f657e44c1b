//===- Accuracy.h - The accuracy rule ---------------------------*- C++ -*-===//

#ifndef ATTN_LIB_TOOLS_ACCURACY_H
#define ATTN_LIB_TOOLS_ACCURACY_H

#include "Array.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::attn {

struct Accuracy {
  /// The largest difference from the exact result; infinite if an infinity or a
  /// NaN stands on one side only.
  double error = 0;
  double allowed = 0;

  bool holds() const { return error <= allowed; }
};

/// Judges `got`, the value of a function's `result`. It may be three times as
/// far from `exact` as `unfused` is, plus two rounding steps. If the function
/// has FP8 attention, errors are relative, in the L2 norm, and the factor
/// is 1.5.
Accuracy measureAccuracy(func::FuncOp function, Value result, const Array &got,
                         const Array &exact, const Array &unfused);

} // namespace mlir::attn

#endif // ATTN_LIB_TOOLS_ACCURACY_H
