//===- Uses.h - The attention that a function runs --------------*- C++ -*-===//

#ifndef ATTN_LIB_TOOLS_USES_H
#define ATTN_LIB_TOOLS_USES_H

#include "attn/Dialect/Attn/IR/AttnDialect.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::attn {

/// An op with its tensors, those of its masks too. Each is followed back
/// through calls and loops to the value that it starts as.
struct Use {
  AttentionOpInterface op;
  SmallVector<NamedTensor> tensors;
};

/// The ops in `function` and in what it calls, in order, once for each call.
SmallVector<Use> findUses(func::FuncOp function);

/// What those ops call `value`, as in "q" or "segment_ids"; empty if it is none
/// of their tensors.
StringRef getRole(ArrayRef<Use> uses, Value value);

} // namespace mlir::attn

#endif // ATTN_LIB_TOOLS_USES_H
