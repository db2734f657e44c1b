//===- Merge.h - The reference for merges -----------------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOLINALG_MERGE_H
#define ATTN_LIB_CONVERSION_ATTNTOLINALG_MERGE_H

#include "mlir/IR/Operation.h"

namespace mlir::attn {

/// Replaces each `attn.merge` and `attn.merge_bwd` under `root` with its
/// definition, computed in `wide`.
void lowerMergesToLinalg(Operation *root, Type wide);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOLINALG_MERGE_H
