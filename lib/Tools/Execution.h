//===- Execution.h - Runs a function on the host ----------------*- C++ -*-===//

#ifndef ATTN_LIB_TOOLS_EXECUTION_H
#define ATTN_LIB_TOOLS_EXECUTION_H

#include "Array.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::attn {

/// Compiles a copy of the function's module for this process, and calls the
/// function. `lowerAttention` adds the passes that remove the attention ops;
/// the ops around them become plain loops.
FailureOr<std::vector<Array>>
execute(func::FuncOp function, ArrayRef<Array> inputs,
        function_ref<void(OpPassManager &)> lowerAttention);

} // namespace mlir::attn

#endif // ATTN_LIB_TOOLS_EXECUTION_H
