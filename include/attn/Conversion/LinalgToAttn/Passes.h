//===- Passes.h - Raising linalg to attn ------------------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_LINALGTOATTN_PASSES_H
#define ATTN_CONVERSION_LINALGTOATTN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::attn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "attn/Conversion/LinalgToAttn/Passes.h.inc"

} // namespace mlir::attn

#endif // ATTN_CONVERSION_LINALGTOATTN_PASSES_H
