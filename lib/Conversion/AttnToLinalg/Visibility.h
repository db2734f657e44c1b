//===- Visibility.h - Masks, one pair at a time -----------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOLINALG_VISIBILITY_H
#define ATTN_LIB_CONVERSION_ATTNTOLINALG_VISIBILITY_H

#include "attn/Dialect/Attn/Transforms/MaskSummary.h"

namespace mlir::attn {

/// Builds the `i1` that says whether query `i` sees key `j` in row `batch`.
Value buildIsVisible(ImplicitLocOpBuilder &b, AttentionOpInterface op,
                     const MaskSummary &mask, Value batch, Value i, Value j);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOLINALG_VISIBILITY_H
