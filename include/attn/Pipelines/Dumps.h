//===- Dumps.h - Numbered IR after each pass --------------------*- C++ -*-===//

#ifndef ATTN_PIPELINES_DUMPS_H
#define ATTN_PIPELINES_DUMPS_H

#include "mlir/Support/LLVM.h"

namespace mlir {
class PassManager;
} // namespace mlir

namespace mlir::attn {

/// Adds `--attn-dump-ir=FOLDER` to a tool's command line.
void registerDumpOption();

/// If that option, or else the environment variable ATTN_DUMP_IR, names a
/// folder, has `pm` write there its input and each pass's result, on one
/// thread. The numbers go on from those of the files that are already there.
LogicalResult applyDumpOption(PassManager &pm);

} // namespace mlir::attn

#endif // ATTN_PIPELINES_DUMPS_H
