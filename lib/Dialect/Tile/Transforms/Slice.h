//===- Slice.h - The part of a block that some ops need ---------*- C++ -*-===//

#ifndef ATTN_LIB_DIALECT_TILE_TRANSFORMS_SLICE_H
#define ATTN_LIB_DIALECT_TILE_TRANSFORMS_SLICE_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

#include <functional>

namespace mlir::attn::tile {

/// A backward slice that reaches into `scf.for` and `scf.if`, and keeps only
/// those of their ops and results that it needs. Any other op is kept whole.
class Slice {
public:
  /// The slice stops at values for which `isGiven` holds.
  Slice(Block &root, std::function<bool(Value)> isGiven)
      : root(root), isGiven(std::move(isGiven)) {}

  void add(Operation *op);
  void add(Value value);

  /// The given values that the slice uses.
  ArrayRef<Value> getInputs() const { return inputs.getArrayRef(); }

  void clone(OpBuilder &b, IRMapping &mapping) const {
    cloneBlock(b, root, mapping);
  }

private:
  /// The elements of `range` whose result of `op` is in the slice.
  SmallVector<Value> filter(Operation *op, ValueRange range) const;
  void cloneBlock(OpBuilder &b, Block &block, IRMapping &mapping) const;
  void cloneControlFlow(OpBuilder &b, Operation *op, IRMapping &mapping) const;

  Block &root;
  std::function<bool(Value)> isGiven;
  DenseSet<Operation *> ops;
  DenseSet<Value> values;
  SetVector<Value> inputs;
};

} // namespace mlir::attn::tile

#endif // ATTN_LIB_DIALECT_TILE_TRANSFORMS_SLICE_H
