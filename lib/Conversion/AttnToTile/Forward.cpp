//===- Forward.cpp - Attention, by an online softmax ----------------------===//

#include "Forward.h"

#include "Invariance.h"
#include "Kernels.h"
#include "MaxScores.h"
#include "Merge.h"
#include "Repairs.h"
#include "Residues.h"
#include "Scaling.h"
#include "Sweep.h"
#include "attn/Dialect/Tile/IR/PartOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::attn;

namespace {
class Forward {
public:
  Forward(const ImplicitLocOpBuilder &builder, const Problem &problem)
      : b(builder), problem(problem), scaling(b, problem),
        q(b.headsFirst(problem.q)), k(b.headsFirst(problem.k)),
        v(b.headsFirst(problem.v)), out(b.headsFirst(problem.out)),
        lse(problem.lse), outResidue(b.headsFirst(problem.residues.out)) {}

  LogicalResult build();

private:
  void splitKeys(Expr tiles);
  /// Stores the results, and returns a number for each row that is finite only
  /// if they are.
  Expr finish(const Item &item, const Softmax &all, int64_t column);

  TileBuilder b;
  const Problem &problem;
  Scaling scaling;
  /// Heads-first. If the keys are split, `out` and `lse` are in `split`.
  Value q, k, v, out, lse, outResidue;
  PartResults split;
  /// Like `lse`: each row's largest score, if the problem asks for any.
  Value maxima;
  /// An i32; null if the keys are not split.
  Expr parts;
};
} // namespace

Softmax mlir::attn::attend(TileBuilder &b, const Problem &problem,
                           const Item &item, const Operands &operands,
                           int64_t column, int64_t depth) {
  auto [q, k, v] = operands;
  int64_t qkDepth = getPaddedDepth(q, item.schedule), rows = item.rows.size();
  Type element = getOperandType(problem, item, q);
  Factors factors(b, problem, Sequence::Queries, item.rows);
  Expr scale = factors.getEagerScale();
  Expr toLog2 = factors.getPendingScale(std::numbers::log2e);
  Expr queries = b.load(q, item.rows, qkDepth).to(element);

  Softmax none{b.filled(rows, -INFINITY), b.filled(rows, 0),
               b.filled({rows, depth}, 0)};
  if (getElementTypeOrSelf(q).getIntOrFloatBitWidth() == 16)
    none.roundedSum = b.filled(rows, 0);
  if (seeksAnchors(problem))
    none.anchor = b.iota(rows).like(-1);

  bool keepsParts = problem.target->lanesPerWarp && !problem.isInvariant;
  // Kernels that guess must give the same bits as those that do not.
  bool lags = problem.target->lanesPerWarp && problem.isInvariant &&
              none.roundedSum && factors.getPeak() == 1;
  if (lags && problem.maxScore)
    none.largest = none.maximum;
  auto addKeys = [&](const Pairs &pairs, ValueRange state) {
    Expr keys = b.load(k, pairs.streamed, qkDepth).to(element);
    Evaluator evaluator = pairs.makeEvaluator();
    Expr scores =
        pairs.hide(pairs.score(b.product(queries, keys, Transposed::Rhs), scale,
                               problem.functions.score, evaluator));
    auto getToken = [&] { return pairs.getToken(); };
    SoftmaxStep step{b,
                     scores,
                     toLog2,
                     factors.getPeak(),
                     element,
                     getToken,
                     problem.isInvariant,
                     keepsParts,
                     lags};
    Softmax old = none.unpack(b, state);
    bool guesses = item.schedule.getGuess() && step.peak == 1 &&
                   !problem.maxScore && (lags || !problem.isInvariant);
    auto [next, weights] = guesses ? step.guess(old) : step.rescale(old);
    if (next.roundedSum)
      next.roundedSum = b.addRows(weights, next.roundedSum);
    if (lags)
      next.roundedSum.getDefiningOp()->setAttr(tile::TileDialect::kStepwiseAttr,
                                               b.getUnitAttr());
    if (Block *keep = problem.functions.keep)
      weights = pairs.makeEvaluator().get(getYielded(keep)).select(weights, 0);
    Expr values = b.load(v, pairs.streamed, depth, column).to(element);
    next.out = item.isCareful && mayHidePairs(problem)
                   ? addCarefully(b, problem, weights, scores, values, next.out)
                   : b.product(weights, values, Transposed::None, next.out);
    return next.pack();
  };
  auto join = [&](ValueRange earlier, ValueRange later) {
    return none.unpack(b, earlier)
        .extend(b, none.unpack(b, later), toLog2)
        .pack();
  };
  Softmax all = none.unpack(
      b, item.loopInChunks ? item.loopInChunks(none.pack(), addKeys, join)
                           : item.loop(none.pack(), addKeys));
  if (keepsParts)
    all.sum = b(tile::TotalOp::create(b, all.sum));
  return all;
}

Normalization::Normalization(TileBuilder &b, const Factors &factors,
                             const Softmax &all, Expr sinks)
    : b(b), factors(factors), row(all), scale(factors.getPendingScale()) {
  // With ones in place of `out`, the mean is each row's factor.
  row.out = all.sum.like(1);
  if (sinks) {
    row.maximum = row.maximum * std::exchange(scale, scale.like(1));
    row = row.join(b, {sinks, row.sum.like(factors.getPeak())});
  }
  factor = row.getMean(b);
}

Expr Normalization::apply(Expr out) const {
  return b.scaleRows(out, factor * factors.getOutFactor());
}

Expr Normalization::getLogSum() const {
  return b.log(row.sum * (1 / factors.getPeak()));
}

Expr Forward::finish(const Item &item, const Softmax &all, int64_t column) {
  Factors factors(b, problem, Sequence::Queries, item.rows);
  Normalization results(b, factors, all,
                        problem.sinks && !parts
                            ? b.readForHeads(problem.sinks, item.rows)
                            : Expr());
  Rows rows = item.rows;
  if (parts)
    rows.batch = rows.batch * parts + item.share.part;
  Expr exact = results.apply(all.out);
  scaling.measureWeights(results.factor, q, rows);
  scaling.storeOut(exact, out, rows, column);
  Expr witness = outResidue
                     ? storeOutResidue(b, problem, outResidue, exact, rows)
                     : b.getRowSizes(exact);
  if (column > 0)
    return witness;

  // A maximum overlooks NaN, but the sum does not.
  if (maxima)
    b.store(b.fma(all.largest ? all.largest : all.maximum,
                  factors.getPendingScale(), all.sum * 0),
            maxima, rows);
  if (parts) {
    b.store(all.maximum * results.scale, split.maxima, rows);
    b.store(all.sum * (1 / factors.getPeak()), split.sums, rows);
    return witness;
  }
  Expr logSum = results.getLogSum(), rounded = results.getLse(logSum);
  b.store(rounded, lse, rows);
  if (Value residue = problem.residues.lse)
    b.store(
        rounded.eq(-INFINITY).select(0, results.getLse(rounded * -1) + logSum),
        residue, rows);
  if (Value anchors = problem.residues.anchors)
    b.store(all.anchor
                ? all.anchor
                : all.sum.eq(0).select(-1, chooseAnchors(b, problem, item)),
            anchors, rows);
  return witness;
}

/// The count of parts follows from the sizes alone, and so do the result's
/// bits.
void Forward::splitKeys(Expr tiles) {
  constexpr int64_t kWantedItems = 1024, kFewestKeys = 512, kMostParts = 64;
  Expr wanted = Expr::index(b, kWantedItems).ceilDiv(tiles.max(1));
  Expr count = wanted.min(b.dim(k, 2) / kFewestKeys).clamp(1, kMostParts);
  parts = count.toI32();
  Values sizes = {b.dim(q, 0) * count, b.dim(q, 1), b.dim(q, 2)};
  split.maxima = lse = b.workspace(b.getF32Type(), sizes);
  split.sums = b.workspace(b.getF32Type(), sizes);
  sizes.push_back(b.dim(v, 3));
  split.outs = out = b.workspace(b.getF32Type(), sizes);
}

LogicalResult Forward::build() {
  // An invariant sweep must take the steps that a paged one takes.
  bool isLikePaged = problem.isInvariant && !problem.target->hasFixedGrid;
  Kernel kernel = isLikePaged                ? Kernel::Paged
                  : problem.hints.fewQueries ? Kernel::ForwardSplit
                                             : Kernel::Forward;
  FailureOr<tile::ScheduleAttr> schedule =
      getSchedule(b.getLoc(), problem, kernel);
  FailureOr<tile::ScheduleAttr> repairSchedule =
      getRepairSchedule(b.getLoc(), problem);
  if (failed(schedule) || failed(repairSchedule))
    return failure();

  Intervals intervals(b, problem, Sequence::Queries);
  Sweep sweep(b, problem, intervals, *schedule);
  std::optional<Sweep> shortSweep;
  Condition isLong, isShort;
  if (schedule->getLeastReach() && kernel == Kernel::Forward) {
    FailureOr<tile::ScheduleAttr> other =
        getSchedule(b.getLoc(), problem, Kernel::ForwardShort);
    if (failed(other))
      return failure();
    shortSweep.emplace(b, problem, intervals, *other);
    isLong.onHost = sweep.outruns(*shortSweep);
    isShort.onHost = ~isLong.onHost;
  }
  std::optional<Documents> documents;
  if (Documents::areNeeded(problem))
    documents.emplace(b, problem, intervals,
                      schedule->getRows() / sweep.getHeadsPerQueryTile(),
                      schedule->getColumns());
  Repairs repairs(b, problem, mayHidePairs(problem) ? &intervals : nullptr,
                  *repairSchedule);
  if (problem.hints.fewQueries)
    splitKeys(sweep.countTiles());
  maxima = problem.maxScore;
  if (maxima && cast<MemRefType>(maxima.getType()).getRank() == 2)
    maxima = b.workspace(b.getF32Type(),
                         {b.dim(lse, 0), b.dim(lse, 1), b.dim(lse, 2)});

  // Columns that do not fit take further sweeps, which find the scores again.
  // FP8 may need as many registers again, for each step's own sums.
  int64_t widest = getWidestSum(problem) / (problem.scales ? 2 : 1);
  for (int64_t column = 0; column < getDepth(v); column += widest) {
    auto body = [&](const Item &item) {
      int64_t depth =
          std::min(widest, getPaddedDepth(v, item.schedule) - column);
      Softmax all = attend(b, problem, item, {q, k, v}, column, depth);
      Expr witness = finish(item, all, column);
      // Nothing leaks into the sum of the weights, so its NaN needs no repair.
      if (!item.isCareful)
        repairs.check(all.sum.eq(all.sum).select(witness, 0), item.rows);
    };
    auto byDocuments = [&](Item item) {
      auto loop = [&](ValueRange none, Item::Step step, Item::Join join) {
        return documents->loop(item, none, step, join);
      };
      item.loopInChunks = loop;
      body(item);
    };
    if (documents)
      sweep.launch("forward", byDocuments);
    else
      b.launchIf(isLong, [&] { sweep.launch("forward", body, parts); });
    if (shortSweep)
      b.launchIf(isShort, [&] { shortSweep->launch("forward_short", body); });
    repairs.launch("forward_repair", body, parts);
  }
  if (parts)
    mergeParts(b, problem, split, parts);
  if (maxima != problem.maxScore)
    reduceMaxScores(b, problem, maxima);
  scaling.finish();
  return success();
}

LogicalResult mlir::attn::buildForward(ImplicitLocOpBuilder &b,
                                       const Problem &problem) {
  return Forward(b, problem).build();
}
