//===- Evaluation.h - Computes a launch plan's values -----------*- C++ -*-===//

#ifndef ATTN_LIB_RUNTIME_EVALUATION_H
#define ATTN_LIB_RUNTIME_EVALUATION_H

#include "attn/Runtime/KernelFile.h"

#include <span>

namespace mlir::attn::runtime {

/// Everything about one run that depends on its arguments.
struct Evaluation {
  std::vector<int64_t> slots;
  /// If this exceeds the workspace given, the addresses here mean nothing.
  int64_t workspaceNeeded = 0;
  /// The one range to clear before the first launch.
  uint64_t zeroedAddress = 0;
  int64_t zeroedBytes = 0;
};

/// Runs the program's instructions on checked arguments. Touches no buffer.
AttnStatus evaluate(const Program &program,
                    std::span<const AttnArgument> arguments,
                    int64_t processorCount, const AttnRunOptions &options,
                    Evaluation &evaluation);

} // namespace mlir::attn::runtime

#endif // ATTN_LIB_RUNTIME_EVALUATION_H
