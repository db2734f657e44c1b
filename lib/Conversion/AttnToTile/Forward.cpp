//===- Forward.cpp - Online softmax ---------------------------------------===//

#include "Sweep.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::attn;
using vector::CombiningKind;

/// `x * factor + shift` is one instruction, but its rounding error grows with
/// the shift.
static constexpr double kLargestShift = 0x1p12;
/// Weights up to this fit f16, and cost the sums no accuracy.
static constexpr double kLargestGuessedSum = 0x1p13;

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

/// Takes one tile of scores into a softmax, all but the product with V.
class Step {
public:
  Step(TileBuilder &b, Expr scores, double toLog2, Type weightType)
      : b(b), scores(scores), toLog2(toLog2), weightType(weightType) {}

  struct Result {
    Softmax softmax;
    Expr weights;

    Values pack() const {
      Values values = softmax.pack();
      values.push_back(weights);
      return values;
    }
  };

  Result rescale(const Softmax &old) const;
  /// Keeps the old maximum if the weights stay small, as they nearly always do.
  /// That saves the search for a new one, and the rescaling of `out`.
  Result guess(const Softmax &old) const;

private:
  Value any(Value rows) const {
    return tile::AnyOp::create(b, b.getI1Type(), rows);
  }
  Value isHuge(Expr shift) const {
    return any(b(math::AbsFOp::create(b, shift)) > kLargestShift);
  }
  Expr weigh(Expr x, Expr shift) const {
    return b.exp2(b.fma(x, toLog2, b.broadcast(shift, 1, x)));
  }

  TileBuilder &b;
  Expr scores;
  double toLog2;
  Type weightType;
};
} // namespace

Step::Result Step::rescale(const Softmax &old) const {
  Expr maximum = b.reduceRows(CombiningKind::MAXNUMF, scores, old.maximum);
  // A row that has seen no key yet must not compute -inf minus -inf.
  Expr base = maximum.eq(-INFINITY).select(0, maximum);
  Expr decay = b.exp2((old.maximum - base) * toLog2);
  Expr shift = base * -toLog2;
  auto shiftFirst = [&]() -> Values {
    return {scores - b.broadcast(base, 1, scores), shift.like(0)};
  };
  Values terms = buildIf(b, isHuge(shift), shiftFirst, {scores, shift});

  Expr kept = old.out * b.broadcast(decay, 1, old.out);
  Expr weights = weigh(b(terms[0]), b(terms[1]));
  Expr sum = b.reduceRows(CombiningKind::ADD, weights, old.sum * decay);
  return {{maximum, sum, kept}, weights.to(weightType)};
}

Step::Result Step::guess(const Softmax &old) const {
  Expr shift = old.maximum * -toLog2;
  auto redo = [&] { return rescale(old).pack(); };
  auto attempt = [&] {
    Expr weights = weigh(scores, shift);
    Expr added = b.reduceRows(CombiningKind::ADD, weights, shift.like(-0.0));
    Result kept{{old.maximum, old.sum + added, old.out},
                weights.to(weightType)};
    return buildIf(b, any(added > kLargestGuessedSum), redo, kept.pack());
  };
  // A row that has seen no key yet has an infinite shift.
  ValueRange chosen =
      scf::IfOp::create(
          b, isHuge(shift),
          [&](OpBuilder &, Location) { scf::YieldOp::create(b, redo()); },
          [&](OpBuilder &, Location) { scf::YieldOp::create(b, attempt()); })
          .getResults();
  return {Softmax::unpack(b, chosen), b(chosen.back())};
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
    Step step(b, scores, toLog2, getElementTypeOrSelf(v));
    auto [next, weights] =
        schedule->getGuess() ? step.guess(old) : step.rescale(old);
    next.out =
        b.product(weights, b.load(v, keys, vDepth), Transposed::None, next.out);
    return next;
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
