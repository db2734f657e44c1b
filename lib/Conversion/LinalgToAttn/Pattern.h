//===- Pattern.h - Recognizes attention in linalg ---------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_LINALGTOATTN_PATTERN_H
#define ATTN_LIB_CONVERSION_LINALGTOATTN_PATTERN_H

#include "Masks.h"

namespace mlir::attn::raising {

/// Attention, as elements of tensors at shared indices.
struct Match {
  Element q, k, v, out;
  double scale = 1;
  Masks masks;
  /// The op that multiplies `q` by `k`.
  Operation *firstProduct = nullptr;

  // What each index stands for. A role may have any number of them.

  Indices batch, keyHeads, group, queries, keys, keyDepth, valueDepth;
};

/// `lastProduct` would be the op that multiplies the weights by the values.
std::optional<Match> matchAttention(linalg::LinalgOp lastProduct);

} // namespace mlir::attn::raising

#endif // ATTN_LIB_CONVERSION_LINALGTOATTN_PATTERN_H
