//===- Parameters.h - Gradients of sinks and captured tensors ---*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_PARAMETERS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_PARAMETERS_H

#include "Evaluator.h"
#include "RowTerms.h"

namespace mlir::attn {

/// Launches the kernels that fill `grads.sinks` with each head's sum of `term`,
/// which takes the head's sink and a row: its batch, head and token.
void sumSinkTerms(TileBuilder &b, const Problem &problem,
                  function_ref<Expr(Expr, ValueRange)> term);
/// The same, with the backward's terms.
void buildSinksGradient(TileBuilder &b, const Problem &problem,
                        RowTerms &rowTerms);

/// Launches a kernel that fills `gradient` with the sum of `copies`, which has
/// one more dimension in front. Along the gradient's `clamped` dimensions they
/// may be longer, and the excess then counts toward the last element.
void sumCopies(TileBuilder &b, const Problem &problem, Value copies,
               Value gradient, ArrayRef<int64_t> clamped = {});

/// The sums, in f32, for the gradients of captured tensors. A small tensor has
/// several, so that work items do not queue for the same few addresses.
class CaptureSums {
public:
  /// Whether any gradient is summed so; see StoredGradients.h for the others.
  static bool areNeeded(const Problem &problem);

  CaptureSums(TileBuilder &b, const Problem &problem);

  bool holds(ReadOp read) const { return sums.contains(read.getTensor()); }

  /// Within a step of work item `item`: adds `gradient`, a matrix, to the
  /// places that `read` reads.
  void add(Expr item, Evaluator &evaluator, ReadOp read, Value gradient) const;

  /// Launches the kernels that make the gradients of the sums.
  void finish() const;

private:
  TileBuilder &b;
  const Problem &problem;
  /// By tensor: [copy, the tensor's dimensions...].
  DenseMap<Value, Value> sums;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_PARAMETERS_H
