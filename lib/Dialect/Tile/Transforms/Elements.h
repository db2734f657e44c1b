//===- Elements.h - Single elements of a thread's share ---------*- C++ -*-===//

#ifndef ATTN_LIB_DIALECT_TILE_TRANSFORMS_ELEMENTS_H
#define ATTN_LIB_DIALECT_TILE_TRANSFORMS_ELEMENTS_H

#include "attn/Dialect/Tile/Transforms/ThreadCode.h"

namespace mlir::attn::tile {

/// Redoes integer vector arithmetic on scalars, where an element is needed.
/// Elements that are equal, as those of `row - column` are along a diagonal,
/// then become one value, and a condition lives no longer than its use.
///
/// One object serves the ops of one block, in their order.
class Elements {
public:
  /// A scalar is its own element.
  Value get(ThreadBuilder &b, Value share, int64_t reg);

private:
  Value build(ThreadBuilder &b, Value share, int64_t reg);

  DenseMap<std::pair<Value, int64_t>, Value> known;
};

} // namespace mlir::attn::tile

#endif // ATTN_LIB_DIALECT_TILE_TRANSFORMS_ELEMENTS_H
