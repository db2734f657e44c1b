//===- Softmax.h - A softmax over the scores seen so far --------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_SOFTMAX_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_SOFTMAX_H

#include "TileBuilder.h"

namespace mlir::attn {

/// The state of a tile of rows, or of one row as scalars. The sums are of the
/// weights `exp(score - maximum)`.
struct Softmax {
  /// One row for each score, whose value is `out`. A null one is zero.
  static Softmax of(Expr score, Expr out) {
    return {score, score.like(1), out};
  }

  /// Over the scores of both.
  Softmax join(TileBuilder &b, const Softmax &other) const;
  /// The same for two states of a SoftmaxStep, with all their fields. One that
  /// has seen no key leaves the other's bits as they are.
  Softmax extend(TileBuilder &b, const Softmax &later, Expr toLog2) const;
  /// `out`, divided by the sum of its weights.
  Expr getMean(TileBuilder &b) const;
  Expr getLse(TileBuilder &b) const { return b.log(sum) + maximum; }

  /// The fields that are not null.
  Values pack() const;
  /// A softmax with the same fields as this one.
  Softmax unpack(TileBuilder &b, ValueRange values) const;

  Expr maximum, sum, out = {};
  /// If `out` sums weights that were rounded, their own sum. Dividing by `sum`
  /// would leave a row's largest weight a little off, which the backward
  /// magnifies.
  Expr roundedSum = {};
  /// If not null, the column of a score that is near the largest, or -1.
  Expr anchor = {};
  /// If not null, the largest score, which `maximum` may lag behind.
  Expr largest = {};
};

/// Takes one tile of scores into a softmax, all but the sums of rounded
/// weights.
struct SoftmaxStep {
  struct Result {
    Softmax softmax;
    /// Rounded to `element`.
    Expr weights;
  };

  Result rescale(const Softmax &old, bool isRedo = false) const;
  /// Keeps the old maximum if the weights stay small, as they nearly always do.
  /// That saves the search for a new one, and the rescaling of `out`.
  Result guess(const Softmax &old) const;

  TileBuilder &b;
  /// The weights are `peak * exp2((scores - maximum) * toLog2)`.
  Expr scores, toLog2;
  double peak;
  Type element;
  /// Gives the i32 that names the first column in an anchor.
  function_ref<Expr()> getFirstColumn;
  /// Whether a row's bits must depend neither on other rows, nor on which step
  /// is the first.
  bool isInvariant = false;
  /// Whether `sum` stays in the parts of `tile.part_sums`.
  bool keepsParts = false;
  /// Whether `rescale` too keeps a row's maximum while its weights stay small.
  /// It then gives the same bits as `guess`.
  bool lags = false;

private:
  Expr addWeights(Expr weights) const;
  Expr isHuge(Expr shift) const;
  Expr weigh(Expr x, Expr shift) const;
  Expr moveAnchor(const Softmax &old, Expr maximum) const;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_SOFTMAX_H
