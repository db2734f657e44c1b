//===- HostCPU.h - The processor that `cpu` code is for ---------*- C++ -*-===//

#ifndef ATTN_TARGET_HOSTCPU_H
#define ATTN_TARGET_HOSTCPU_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace mlir::attn {

struct HostCPU {
  /// The environment variable that names a processor, as LLVM does, to use in
  /// place of this machine's.
  static constexpr StringLiteral kOverride = "ATTN_CPU";

  /// This machine's processor, or the override.
  static HostCPU get();

  bool has(StringRef feature) const;
  bool hasAVX512() const { return has("avx512bw") && has("avx512vl"); }
  bool hasBF16Dot() const { return hasAVX512() && has("avx512bf16"); }

  std::string name;
  /// In LLVM's words; none if it does not know the processor.
  std::vector<std::string> features;
};

} // namespace mlir::attn

#endif // ATTN_TARGET_HOSTCPU_H
