//===- Legality.h - What a target accepts -----------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_LEGALITY_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_LEGALITY_H

#include "attn/Dialect/Attn/IR/AttnDialect.h"
#include "attn/Target/Target.h"

namespace mlir::attn {

/// Every size is below this: kernels count in i32, and add two such numbers.
constexpr int64_t kSizeLimit = int64_t{1} << 30;

/// Decides whether `op` can be compiled for `target`, without compiling it. If
/// not, reports why on the op. This is the only place that decides.
LogicalResult checkLegality(AttentionOpInterface op, const Target &target);

/// Checks every op under `root` for the target of that name, which is returned.
/// Reports each illegal op, or an unknown name.
FailureOr<const Target *> checkLegality(Operation *root, StringRef targetName);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_LEGALITY_H
