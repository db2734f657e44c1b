//===- CallQuantization.h - A call that only quantizes ----------*- C++ -*-===//

#ifndef ATTN_LIB_COMPILER_CALLQUANTIZATION_H
#define ATTN_LIB_COMPILER_CALLQUANTIZATION_H

#include "CallFunctions.h"

namespace mlir::attn {

/// An `attn.quantize` of q, k and v, or if the call lists `dout` an
/// `attn.quantize_dout`. `functions` has one mask at most.
Operation *buildQuantization(ImplicitLocOpBuilder &b, const Call &call,
                             CallSignature &signature, ValueRange tokens,
                             const CallFunctions &functions);

} // namespace mlir::attn

#endif // ATTN_LIB_COMPILER_CALLQUANTIZATION_H
