//===- Weights.cpp - P and dS, found again in a backward step -------------===//

#include "Weights.h"

#include "Repairs.h"
#include "attn/Support/Float8.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::attn;
using std::numbers::log2e;

Recomputation::Recomputation(TileBuilder &b, const Problem &problem,
                             Sequence resident, const Item &item, Wants wants)
    : b(b), problem(problem), factors(b, problem, resident, item.rows),
      item(item), wants(wants), eagerScale(factors.getEagerScale()),
      pendingScale(factors.getPendingScale()),
      toLog2(factors.getPendingScale(log2e)),
      weightGradFactor(wants.boost.apply(factors.getWeightGradFactor())) {
  // Such a function passes dS on as it is. What leaks through a pair that it
  // hides is left to a repair, as for a mask.
  if (wants.pullback && wants.pullback->onlyAdds() && usesRepairs(problem) &&
      !wants.captureSums && !wants.slopes && !wants.read)
    this->wants.pullback = nullptr;
}

Weights Recomputation::find(const Pairs &pairs, const Operands &resident,
                            const Operands &streamed, RowTerms::Shifts shifts,
                            Expr terms, Expr pieces) const {
  Inputs inputs{pairs,
                b.product(resident.score, streamed.score, Transposed::Rhs),
                {},
                shifts,
                {}};
  if (!shifts.rest)
    inputs.products = RowTerms::addShifts(b, inputs.products, pieces);
  Expr start;
  if (terms && wants.earlyTerms && !problem.functions.keep &&
      matchPattern(factors.getWeightGradFactor(), m_OneFloat()))
    start = b.broadcast(terms, 0, inputs.products);
  else if (terms)
    inputs.terms = wants.boost.apply(terms);
  if (wants.grads)
    inputs.weightGrads =
        b.product(resident.value, streamed.value, Transposed::Rhs, start);
  if (wants.grads && !terms)
    inputs.weightGrads = RowTerms::addTerms(b, inputs.weightGrads, pieces);
  if (!wants.pullback || !wants.grads || wants.slopes || item.isCareful)
    return weigh(inputs, /*masks=*/true);

  // A mask's branch in the midst of it would keep all that the pullback needs
  // of the function in registers, so the branch takes in the whole.
  auto side = [&](bool masks) {
    return [&, masks](OpBuilder &, Location) {
      Weights found = weigh(inputs, masks);
      scf::YieldOp::create(
          b, ValueRange{found.values, found.grads, found.exactGrads});
    };
  };
  ValueRange chosen =
      scf::IfOp::create(b, pairs.needsMask(), side(true), side(false))
          .getResults();
  return {b(chosen[0]), b(chosen[1]), b(chosen[2]), {}};
}

Weights Recomputation::weigh(const Inputs &inputs, bool masks) const {
  const Pairs &pairs = inputs.pairs;
  Evaluator evaluator = pairs.makeEvaluator();
  Block *function =
      wants.pullback ? wants.pullback->getBody() : problem.functions.score;
  auto score = [&](Expr products) {
    return pairs.score(products, eagerScale, function, evaluator);
  };
  Expr scores, isVisible;
  if (!masks) {
    scores = score(inputs.products);
  } else if (!wants.pullback || (wants.read && usesRepairs(problem))) {
    scores = pairs.hide(score(inputs.products));
  } else {
    // Hiding the function's input too keeps LLVM from hoisting the function out
    // of the two sides.
    isVisible = pairs.hide(inputs.products.like(0)).eq(0);
    scores = isVisible.select(score(isVisible.select(inputs.products, 0)),
                              inputs.products.like(-INFINITY));
  }
  // A hidden pair's derivative may be anything, NaN too.
  auto clear = [&](Expr x) {
    if (wants.clearsHidden)
      return scores.eq(-INFINITY).select(0, x);
    return isVisible ? isVisible.select(x, 0) : x;
  };
  auto spread = [&](Expr rows) {
    bool holdsQueries = pairs.intervals.getAxis() == Sequence::Queries;
    return b.broadcast(rows, holdsQueries ? 1 : 0, scores);
  };

  // What is null for the queries is already part of `x`.
  auto multiplyAdd = [&](Expr x, Expr factor, Expr queries) {
    factor = spreadRows(b, factor, x);
    return queries ? b.fma(x, factor, spread(queries)) : x * factor;
  };

  auto [shift, rest] = inputs.shifts;
  Expr weights = b.exp2(shift ? b.fma(multiplyAdd(scores, pendingScale, shift),
                                      log2e, spread(rest))
                              : multiplyAdd(scores, toLog2, rest));
  Expr kept = wants.clearsHidden ? clear(weights) : weights;
  Expr weightGrads = inputs.weightGrads;
  if (Block *keep = problem.functions.keep) {
    Expr isKept = evaluator.get(getYielded(keep));
    kept = isKept.select(kept, 0);
    if (wants.grads)
      weightGrads = isKept.select(weightGrads, 0);
  }
  kept = (kept * factors.getWeightBoost())
             .to(getOperandType(problem, item, problem.q));
  if (!wants.grads)
    return {kept, {}, {}, scores};

  Expr grads =
      weights * multiplyAdd(weightGrads, weightGradFactor, inputs.terms);
  if (wants.slopes) {
    Weights found{clear(weights), {}, clear(grads), scores};
    if (const Pullback *pullback = wants.pullback) {
      evaluator.bind(pullback->getSeed(), grads.like(1));
      found.slopes = clear(evaluator.get(pullback->getScoreGradient()));
    }
    return found;
  }
  if (const Pullback *pullback = wants.pullback) {
    evaluator.bind(pullback->getSeed(), grads);
    for (auto [read, gradient] : pullback->getReads()) {
      auto find = [&] {
        return wants.boost.remove(
            factors.unscaleGrads(clear(evaluator.get(gradient))));
      };
      if (read == wants.read)
        return {kept, {}, {}, scores, find()};
      if (wants.captureSums && wants.captureSums->holds(read))
        wants.captureSums->add(item.position, evaluator, read, find());
    }
    grads = evaluator.get(pullback->getScoreGradient());
  }
  grads = clear(grads);
  return {kept, roundGrads(grads), grads, scores};
}

Expr Recomputation::roundGrads(Expr grads) const {
  Type element = getOperandType(problem, item, problem.grads.out);
  // With no repair to fall back on, f16 has no boost, and too little range.
  if (element.isF16() && !usesRepairs(problem))
    return grads;
  if (!isFloat8(element) || !areTokenScales(problem.scales))
    return grads.to(element);
  FloatType wide = getWideFloat8(element);
  // No amax would show that a steep function took dS out of range.
  if (wants.pullback && !wants.pullback->onlyAdds())
    grads = (b.abs(grads) > getLargest(wide)).select(NAN, grads);
  return grads.to(wide);
}
