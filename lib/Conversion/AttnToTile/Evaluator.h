//===- Evaluator.h - Score and mask functions, in a kernel ------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_EVALUATOR_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_EVALUATOR_H

#include "Problem.h"
#include "TileBuilder.h"
#include "attn/Dialect/Attn/Transforms/Boxes.h"

namespace mlir::attn {

/// A value for each element of a matrix, held only along the dimensions in
/// which it varies: as a scalar, a 1-D tile or a 2-D tile.
struct Spread {
  enum Dims : uint8_t { None, Rows, Columns, Both };

  Value value;
  Dims dims = None;
};

/// Builds the values of functions on demand, each once and at the least rank
/// that it needs. So `i / 64` costs a division for each row, not each pair.
class Evaluator {
public:
  /// The i32 indices within the op's tensors. Those that are not used may be
  /// null.
  struct Pair {
    Spread batch, head, query, key;
    /// The tiles of tokens, if boxes are to be loaded as tiles.
    std::optional<Rows> queries = {}, keys = {};
  };

  /// `shape` is the matrix's; it is empty if all the indices are scalars.
  Evaluator(TileBuilder &b, const Problem &problem, const Pair &pair,
            ArrayRef<int64_t> shape = {})
      : b(b), problem(problem), pair(pair), shape(shape) {}

  /// Makes `matrix` stand for a function's value that follows from the score.
  void bind(Value value, Value matrix);

  /// A function's value for every element.
  Expr get(Value value);
  /// Whether all of `conditions` hold, for every element.
  Expr getAll(ValueRange conditions);
  /// The place that `read` reads, as scalars and matrices.
  Values getPlace(ReadOp read);

  Spread evaluate(Value value);

private:
  Spread evaluateArgument(BlockArgument argument);
  Spread evaluateRead(ReadOp read);
  /// Each is null unless the read is of a box that the target loads so.
  Spread loadBox(ReadOp read, ArrayRef<Spread> indices);
  Spread loadClampedBox(ReadOp read, ArrayRef<Spread> indices);
  Value getFirstToken(const BoxRead &box, int64_t dim);
  Spread evaluateOp(Operation *op);
  Value evaluateLoosely(Operation *op, ArrayRef<Spread> operands);
  SmallVector<Spread> resolveIndices(ReadOp read);
  Value widen(Spread x, Spread::Dims dims);
  Type getType(Type element, Spread::Dims dims) const;

  TileBuilder &b;
  const Problem &problem;
  Pair pair;
  SmallVector<int64_t, 2> shape;
  DenseMap<Value, Spread> values;
  DenseSet<Value> fromScore;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_EVALUATOR_H
