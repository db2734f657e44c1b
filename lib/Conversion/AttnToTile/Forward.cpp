//===- Forward.cpp - Online softmax ---------------------------------------===//

#include "Sweep.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::attn;
using vector::CombiningKind;

namespace {
/// The softmax over the keys seen so far. `sum` and `out` are in terms of the
/// weights exp(score - maximum).
struct Softmax {
  Expr maximum, sum, out;

  Values pack() const { return {maximum, sum, out}; }
  static Softmax unpack(TileBuilder &b, ValueRange values) {
    return {b(values[0]), b(values[1]), b(values[2])};
  }
};
} // namespace

/// Returns x and y such that `x * factor + y` is `(scores - base) * factor`.
/// That form takes one instruction for each score, but its rounding error grows
/// with `base`, so huge scores are shifted first.
static std::pair<Expr, Expr> foldShift(TileBuilder &b, Expr scores, Expr base,
                                       double factor) {
  constexpr double kLargestShift = 0x1p12;
  Expr shift = base * -factor;
  Value isHuge = tile::AnyOp::create(
      b, b.getI1Type(), b(math::AbsFOp::create(b, shift)) > kLargestShift);
  auto shiftFirst = [&]() -> Values {
    return {scores - b.broadcast(base, 1, scores), shift.like(0)};
  };
  Values terms = buildIf(b, isHuge, shiftFirst, {scores, shift});
  return {b(terms[0]), b(terms[1])};
}

LogicalResult mlir::attn::buildForward(ImplicitLocOpBuilder &builder,
                                       const Problem &problem) {
  TileBuilder b(builder);
  FailureOr<tile::ScheduleAttr> schedule = getSchedule(b, problem, "forward");
  if (failed(schedule))
    return failure();
  Value q = b.headsFirst(problem.q), k = b.headsFirst(problem.k);
  Value v = b.headsFirst(problem.v), out = b.headsFirst(problem.out);
  int64_t qkDepth = getPaddedDepth(q, *schedule);
  int64_t vDepth = getPaddedDepth(v, *schedule);

  Sweep sweep(b, problem, Sequence::Queries, *schedule);
  double toLog2 = sweep.getPendingScale() * std::numbers::log2e;

  auto addKeys = [&](Value qTile, const Rows &keys, const Softmax &old) {
    Expr scores = sweep.getScores(
        b.product(qTile, b.load(k, keys, qkDepth), Transposed::Rhs));
    Expr maximum = b.reduceRows(CombiningKind::MAXNUMF, scores, old.maximum);
    // A row that has seen no key yet must not compute -inf minus -inf.
    Expr base = maximum.eq(-INFINITY).select(0, maximum);
    Expr decay = b.exp2((old.maximum - base) * toLog2);
    auto [shifted, shift] = foldShift(b, scores, base, toLog2);

    Expr kept = old.out * b.broadcast(decay, 1, old.out);
    Expr weights =
        b.exp2(b.fma(shifted, toLog2, b.broadcast(shift, 1, scores)));
    Expr sum = b.reduceRows(CombiningKind::ADD, weights, old.sum * decay);
    Expr rounded = weights.to(getElementTypeOrSelf(v));
    return Softmax{
        maximum, sum,
        b.product(rounded, b.load(v, keys, vDepth), Transposed::None, kept)};
  };

  sweep.launch("forward", [&](const Rows &queries) {
    Expr qTile = b.load(q, queries, qkDepth);
    int64_t rows = queries.size();
    Softmax none{b.filled(rows, -INFINITY), b.filled(rows, 0),
                 b.filled({rows, vDepth}, 0)};
    Softmax all = Softmax::unpack(
        b, sweep.loop(none.pack(), [&](const Rows &keys, ValueRange state) {
          return addKeys(qTile, keys, Softmax::unpack(b, state)).pack();
        }));

    Value quotient = arith::DivFOp::create(b, all.sum.like(1), all.sum,
                                           arith::FastMathFlags::afn);
    Expr inverse = all.sum.eq(0).select(0, quotient);
    b.store(all.out * b.broadcast(inverse, 1, all.out), out, queries);
    Expr logSum = b(math::Log2Op::create(b, all.sum)) * std::numbers::ln2;
    if (problem.lse)
      b.store(b.fma(all.maximum, sweep.getPendingScale(), logSum), problem.lse,
              queries);
  });
  return success();
}
