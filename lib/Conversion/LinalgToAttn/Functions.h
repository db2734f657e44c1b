//===- Functions.h - Mask and score functions for a match -------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_LINALGTOATTN_FUNCTIONS_H
#define ATTN_LIB_CONVERSION_LINALGTOATTN_FUNCTIONS_H

#include "Pattern.h"

namespace mlir::attn::raising {

// The functions read their tensors in place. Each of these gives null if a
// subscript would depend on a dynamic size.

/// An `attn.mask.function` of the match's tables.
Value buildTableMask(ImplicitLocOpBuilder &b, const Match &match);

/// An `attn.score` that adds the match's biases.
Value buildBiasScore(ImplicitLocOpBuilder &b, const Match &match);

} // namespace mlir::attn::raising

#endif // ATTN_LIB_CONVERSION_LINALGTOATTN_FUNCTIONS_H
