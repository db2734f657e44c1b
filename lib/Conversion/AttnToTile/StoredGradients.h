//===- StoredGradients.h - A tensor's gradient, tile by tile ----*- C++ -*-===//
//
// Where a function reads boxes of a tensor, as it does a bias, the gradient
// needs no atomic additions. A work item holds one tile of it, steps over the
// blocks of pairs that read that tile, and stores their sum. That costs two
// more products for each block. It serves where the order of additions must be
// fixed or a target cannot add to memory, and on a GPU where each pair of a
// block has an element of its own, since an addition for each costs more.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_STOREDGRADIENTS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_STOREDGRADIENTS_H

#include "RowTerms.h"

namespace mlir::attn {

/// Whether the gradient of this captured tensor is made so.
bool isGradientStored(const Problem &problem, Value tensor);

/// Launches the kernels that fill those gradients.
LogicalResult buildStoredGradients(TileBuilder &b, const Problem &problem,
                                   RowTerms &rowTerms);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_STOREDGRADIENTS_H
