//===- Linearization.h - Scores, with their tangents ------------*- C++ -*-===//
//
// A prime marks a tangent. With the weights P and S' = score'(Q' K^T + Q K'^T):
//
//   lse' = rowsum(P * S')        P' = P * (S' - lse')
//
// Forward mode and the second derivative both start from these.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_LINEARIZATION_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_LINEARIZATION_H

#include "Factors.h"
#include "Pairs.h"
#include "attn/Dialect/Attn/Transforms/Pushforward.h"

namespace mlir::attn {

/// A problem's tangents, as arguments of its program. A null one is zero.
struct Tangents {
  Value q, k, v, sinks;
  /// The op's own: captured tensors, and their tangents, which are captured
  /// too.
  Values varying, captures;
  /// The results of forward mode.
  Value out = {}, lse = {};
};

/// Makes the program check that each captured tensor has its tangent's sizes.
void requireFit(ImplicitLocOpBuilder &b, const Problem &problem,
                const Tangents &tangents);

/// Each appends launches to the program at the builder's insertion point.
LogicalResult buildJvp(ImplicitLocOpBuilder &b, const Problem &problem,
                       const Tangents &tangents);
LogicalResult buildHvp(ImplicitLocOpBuilder &b, const Problem &problem,
                       const Tangents &tangents);

/// A tile and its tangent, which is null if it is zero.
struct Dual {
  Expr value, tangent;
};

/// The same for heads-first buffers.
struct DualBuffer {
  DualBuffer(TileBuilder &b, Value value, Value tangent)
      : value(b.headsFirst(value)), tangent(b.headsFirst(tangent)) {}

  Dual load(TileBuilder &b, const Rows &rows, int64_t depth,
            int64_t column = 0) const;

  Value value, tangent;
};

/// `lhs * rhs^T`. Its tangent is never null.
Dual multiply(TileBuilder &b, const Dual &lhs, const Dual &rhs);

class Linearization {
public:
  Linearization(TileBuilder &b, const Problem &problem,
                const Tangents &tangents);

  /// The scores of a step, which lack the pending scale, and their true
  /// tangents. A hidden pair has -inf and 0, or with `mayLeak` any tangent.
  Dual score(const Pairs &pairs, const Factors &factors, Evaluator &evaluator,
             const Dual &resident, const Dual &streamed,
             bool mayLeak = false) const;
  /// Null without a score function. `score` binds its argument and the tangent.
  const Pushforward *getFunction() const {
    return function ? &*function : nullptr;
  }

private:
  TileBuilder &b;
  std::optional<Pushforward> function;
};

/// The weights of one step of an online softmax, for means over all the steps
/// so far. Each mean is kept up to date, and terms are summed as distances from
/// it, so that what a row's terms have in common costs them no digits.
class RunningWeights {
public:
  /// A row's largest score, its sum of weights, and its mean tangent.
  enum Field : uint8_t { Maximum, Sum, MeanTangent, NumFields };
  /// The fields before the first step. A sink is a key that comes first.
  static Values start(TileBuilder &b, const Problem &problem,
                      const Tangents &tangents, const Rows &rows);

  RunningWeights(TileBuilder &b, const Factors &factors, const Dual &scores,
                 ValueRange state);

  struct Mean {
    /// For each row: the new mean, and that less the old one.
    Expr value, change;
    /// Each term, less the new mean.
    Expr distances;
    /// The same, times the weights.
    Expr moves;
  };
  /// `terms` must be finite for hidden pairs.
  Mean average(Expr terms, Value old) const;

  /// The fields after the step.
  Values getState() const { return {maximum, sum, tangent.value}; }

  TileBuilder &b;
  /// In f32. The largest that a row has had is 1.
  Expr weights;
  /// For each row: the factor of the earlier steps' sums, and 1 / `sum` or 0.
  Expr maximum, sum, decay, inverse;
  Mean tangent;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_LINEARIZATION_H
