//===- CpuFeatures.h - What this CPU can run --------------------*- C++ -*-===//

#ifndef ATTN_LIB_RUNTIME_CPUFEATURES_H
#define ATTN_LIB_RUNTIME_CPUFEATURES_H

#include "attn-c/Runtime.h"

#include <string_view>

namespace mlir::attn::runtime {

/// Fails if this CPU lacks one of `features`, a list such as "+avx2,+fma".
/// Those that never appear in generated code, like "+rdrnd", are not checked.
AttnStatus checkCpuFeatures(std::string_view features);

} // namespace mlir::attn::runtime

#endif // ATTN_LIB_RUNTIME_CPUFEATURES_H
