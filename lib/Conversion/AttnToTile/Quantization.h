//===- Quantization.h - FP8 operands and their scales -----------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_QUANTIZATION_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_QUANTIZATION_H

#include "Problem.h"
#include "Signature.h"
#include "attn/Dialect/Attn/IR/QuantizeOps.h"

namespace mlir::attn {

/// Each claims the buffers that the problem lacks, and fills the op's results.
LogicalResult buildQuantize(ImplicitLocOpBuilder &b, const Problem &problem,
                            QuantizeOp op, Signature &signature);
LogicalResult buildQuantize(ImplicitLocOpBuilder &b, const Problem &problem,
                            QuantizeDoutOp op, Signature &signature);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_QUANTIZATION_H
