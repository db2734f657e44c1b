//===- SignedMasks.h - Mask tensors of any integer type ---------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_SIGNEDMASKS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_SIGNEDMASKS_H

#include "Problem.h"

namespace mlir::attn {

/// Kernels read ids and offsets as signless integers with a sign bit. Replaces
/// the problem's others with copies of that kind, which a launch makes.
void makeMasksSigned(ImplicitLocOpBuilder &b, Problem &problem);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_SIGNEDMASKS_H
