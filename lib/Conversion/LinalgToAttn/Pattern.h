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
  /// Tensors that are added to the scaled products, each times a factor.
  SmallVector<std::pair<Element, double>, 1> biases;
  IndexSpace space;
  /// The op that multiplies `q` by `k`.
  Operation *firstProduct = nullptr;

  // What each index stands for. A role may have any number of them.

  Indices batch, keyHeads, group, queries, keys, keyDepth, valueDepth;

  Indices getHeads() const {
    return llvm::to_vector(llvm::concat<const Index>(keyHeads, group));
  }
};

/// `lastProduct` would be the op that multiplies the weights by the values.
std::optional<Match> matchAttention(linalg::LinalgOp lastProduct);

} // namespace mlir::attn::raising

#endif // ATTN_LIB_CONVERSION_LINALGTOATTN_PATTERN_H
