//===- Inputs.h - Arguments for a run ---------------------------*- C++ -*-===//

#ifndef ATTN_LIB_TOOLS_INPUTS_H
#define ATTN_LIB_TOOLS_INPUTS_H

#include "Array.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::attn {

/// Gives an array for each argument of `function`: the one in `given`, or else
/// one that is made from `seed`, with small sizes that suit the others.
FailureOr<std::vector<Array>>
completeInputs(func::FuncOp function, std::vector<std::optional<Array>> given,
               uint64_t seed);

} // namespace mlir::attn

#endif // ATTN_LIB_TOOLS_INPUTS_H
