//===- Requirements.h - Checks of run-time sizes ----------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_REQUIREMENTS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_REQUIREMENTS_H

#include "attn/Dialect/Attn/IR/Axes.h"
#include "mlir/IR/Builders.h"

namespace mlir::attn {

struct Problem;

/// Makes the program refuse a call unless its buffers, `tensors`, agree in size
/// and are within what the kernels of `problem` assume.
void buildRequirements(ImplicitLocOpBuilder &b, ArrayRef<NamedTensor> tensors,
                       const Problem &problem, bool needsEqualLengths);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_REQUIREMENTS_H
