//===- Arguments.h - Checks a call against a program ------------*- C++ -*-===//

#ifndef ATTN_LIB_RUNTIME_ARGUMENTS_H
#define ATTN_LIB_RUNTIME_ARGUMENTS_H

#include "attn/Runtime/KernelFile.h"

#include <span>

namespace mlir::attn::runtime {

/// The bytes that a buffer spans, counted from its address.
struct Extent {
  int64_t begin = 0, end = 0;
};

/// `buffer` has passed `checkArguments`.
Extent getExtent(const AttnArgument &buffer);

AttnStatus checkArguments(const Program &program,
                          std::span<const AttnArgument> arguments);

} // namespace mlir::attn::runtime

#endif // ATTN_LIB_RUNTIME_ARGUMENTS_H
