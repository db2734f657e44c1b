//===- QuantizeOps.h - FP8 operands and their scales ------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_QUANTIZEOPS_H
#define ATTN_DIALECT_ATTN_IR_QUANTIZEOPS_H

#include "attn/Dialect/Attn/IR/AttnDialect.h"

#define GET_OP_CLASSES
#include "attn/Dialect/Attn/IR/QuantizeOps.h.inc"

namespace mlir::attn {

/// The product of two scales stays within f32.
constexpr double kLargestScale = 0x1p60;
/// That of the longest row. Where no row sees a key, the largest weight is 0.
constexpr double kLeastWeight = 0x1p-30;
/// Beside smaller weights, dP's bound stays as it is for this one. Many of them
/// then still have a sum within its range.
constexpr double kLeastBoundWeight = 0x1p-6;
/// Half of E5M2's, since what is scaled to it is a bound from before rounding.
constexpr double kLargestScoreGrad = 57344.0 / 2;

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_IR_QUANTIZEOPS_H
