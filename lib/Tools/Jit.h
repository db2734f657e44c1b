//===- Jit.h - Runs a module in this process --------------------*- C++ -*-===//

#ifndef ATTN_LIB_TOOLS_JIT_H
#define ATTN_LIB_TOOLS_JIT_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::attn {

struct ExternalSymbol {
  StringRef name;
  void *address;
};

/// Compiles `module`, which is in the LLVM dialect, and calls its function
/// `void entry()`. The code may use `externals`, the runtime and the C library.
/// If it fails as it runs, that is reported at the module's location, and the
/// process exits with status 1.
LogicalResult runWithJit(ModuleOp module, StringRef entry,
                         ArrayRef<ExternalSymbol> externals);

} // namespace mlir::attn

#endif // ATTN_LIB_TOOLS_JIT_H
