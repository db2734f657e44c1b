//===- Jvp.cpp - Attention and its tangent, in one sweep ------------------===//
//
//   out' = (P * (S' - lse')) V + P V'
//
// lse' is known only at the end, so a step takes the mean of S' so far in its
// place. When that mean moves, so much of `out` is taken from `out'`.
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "Linearization.h"
#include "Repairs.h"
#include "Sweep.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;

namespace {
class Jvp {
public:
  Jvp(const ImplicitLocOpBuilder &builder, const Problem &problem,
      const Tangents &tangents)
      : b(builder), problem(problem), tangents(tangents),
        linearization(b, problem, tangents), q(b, problem.q, tangents.q),
        k(b, problem.k, tangents.k), v(b, problem.v, tangents.v),
        out(b, problem.out, tangents.out) {}

  LogicalResult build();

private:
  /// The state of a sweep goes on from that of its weights.
  enum Field : uint8_t { Out = RunningWeights::NumFields, OutTangent };

  /// Sums `depth` columns of the results, from `column`.
  Values attend(const Item &item, int64_t column, int64_t depth);
  /// Stores them, and returns numbers that are finite only if they are.
  Expr finish(const Rows &rows, ValueRange state, int64_t column);

  TileBuilder b;
  const Problem &problem;
  const Tangents &tangents;
  Linearization linearization;
  DualBuffer q, k, v, out;
};
} // namespace

Values Jvp::attend(const Item &item, int64_t column, int64_t depth) {
  int64_t qkDepth = getPaddedDepth(q.value, item.schedule);
  Factors factors(b, problem, Sequence::Queries, item.rows);
  Dual queries = q.load(b, item.rows, qkDepth);

  auto addKeys = [&](const Pairs &pairs, ValueRange state) {
    Evaluator evaluator = pairs.makeEvaluator();
    Dual scores = linearization.score(pairs, factors, evaluator, queries,
                                      k.load(b, pairs.streamed, qkDepth),
                                      /*mayLeak=*/!item.isCareful);
    RunningWeights step(b, factors, scores, state);
    auto round = [&](Expr matrix) {
      if (Block *keep = problem.functions.keep)
        matrix = evaluator.get(getYielded(keep)).select(matrix, 0);
      return matrix.to(getElementTypeOrSelf(v.value));
    };
    Expr weights = round(step.weights);
    Expr moves = round(step.tangent.moves);

    auto shrink = [&]() -> Values {
      return {b.scaleRows(b(state[Out]), step.decay),
              b.scaleRows(b(state[OutTangent]), step.decay)};
    };
    // In a warp's few rows, most steps bring no new maximum.
    Values old = problem.target->lanesPerWarp
                     ? buildIf(b, b.any(step.decay < 1), shrink,
                               {state[Out], state[OutTangent]})
                     : shrink();
    Expr sum = b(old[0]);
    Expr tangent =
        b.fma(sum, b.broadcast(step.tangent.change * -1, 1, sum), old[1]);
    auto add = [&](Expr matrix, Expr tile, Expr acc) {
      return item.isCareful && mayHidePairs(problem)
                 ? addCarefully(b, problem, matrix, scores.value, tile, acc)
                 : b.product(matrix, tile, Transposed::None, acc);
    };
    Dual values = v.load(b, pairs.streamed, depth, column);
    tangent = add(moves, values.value, tangent);
    sum = add(weights, values.value, sum);
    if (values.tangent)
      tangent = add(weights, values.tangent, tangent);
    Values next = step.getState();
    next.append({sum, tangent});
    return next;
  };
  Values state = RunningWeights::start(b, problem, tangents, item.rows);
  state.append(2, b.filled({item.rows.size(), depth}, 0));
  return item.loop(state, addKeys);
}

Expr Jvp::finish(const Rows &rows, ValueRange state, int64_t column) {
  Factors factors(b, problem, Sequence::Queries, rows);
  Expr sum = b(state[RunningWeights::Sum]);
  Expr factor = sum.eq(0).select(0, b.invert(sum)) * factors.getOutFactor();
  Expr mean = b.scaleRows(b(state[Out]), factor);
  Expr tangent = b.scaleRows(b(state[OutTangent]), factor);
  b.store(mean, out.value, rows, column);
  b.store(tangent, out.tangent, rows, column);
  if (column == 0) {
    b.store(b.fma(b(state[RunningWeights::Maximum]), factors.getPendingScale(),
                  b.log(sum)),
            problem.lse, rows);
    b.store(b(state[RunningWeights::MeanTangent]), tangents.lse, rows);
  }
  // Whatever leaks into `out` leaks into its tangent too.
  return tangent;
}

LogicalResult Jvp::build() {
  auto schedule = getSchedule(b.getLoc(), problem, Kernel::Jvp);
  auto forRepairs = usesRepairs(problem) ? getSchedule(b.getLoc(), problem,
                                                       Kernel::TangentRepair)
                                         : tile::ScheduleAttr();
  if (failed(schedule) || failed(forRepairs))
    return failure();

  Intervals intervals(b, problem, Sequence::Queries);
  Sweep sweep(b, problem, intervals, *schedule);
  Repairs repairs(b, problem, mayHidePairs(problem) ? &intervals : nullptr,
                  *forRepairs);
  int64_t widest = getWidestSum(problem) / 2;
  for (int64_t column = 0; column < getDepth(v.value); column += widest) {
    auto body = [&](const Item &item) {
      int64_t depth =
          std::min(widest, getPaddedDepth(v.value, item.schedule) - column);
      Expr witness = finish(item.rows, attend(item, column, depth), column);
      if (!item.isCareful)
        repairs.check(witness, item.rows);
    };
    sweep.launch("jvp", body);
    repairs.launch("jvp_repair", body);
  }
  return success();
}

LogicalResult mlir::attn::buildJvp(ImplicitLocOpBuilder &b,
                                   const Problem &problem,
                                   const Tangents &tangents) {
  return Jvp(b, problem, tangents).build();
}
