//===- Pairs.cpp - The pairs of queries and keys in one step --------------===//

#include "Pairs.h"

#include "Factors.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

bool mlir::attn::mayHidePairs(const Problem &problem) {
  return problem.masks.band.left || problem.masks.band.right ||
         problem.masks.querySegments || problem.masks.queryOffsets ||
         problem.functions.score || !problem.functions.masks.empty() ||
         (problem.cache.lengths && problem.target->hasFixedGrid);
}

std::pair<Expr, Expr> mlir::attn::takePart(Expr steps, const Share &share) {
  if (!share.parts)
    return {steps.like(0), steps};
  Expr most = steps.ceilDiv(share.parts), first = share.part * most;
  return {first, (steps - first).clamp(0, most)};
}

Evaluator Pairs::makeEvaluator() const {
  Evaluator::Pair pair;
  if (!problem.functions.empty()) {
    bool holdsQueries = intervals.getAxis() == Sequence::Queries;
    const Rows &queries = holdsQueries ? resident : streamed;
    pair.batch = {resident.batch};
    pair.query = {b.getTokens(resident), Spread::Rows};
    pair.key = {b.getTokens(streamed), Spread::Columns};
    if (!holdsQueries)
      std::swap(pair.query, pair.key);
    pair.head = {b.getHeads(queries),
                 queries.heads == 1 ? Spread::None : pair.query.dims};
    pair.queries = queries;
    pair.keys = holdsQueries ? streamed : resident;
  }
  return {b, problem, pair, {resident.size(), streamed.size()}};
}

Expr Pairs::score(Expr products, Expr factor, Block *function,
                  Evaluator &evaluator) const {
  if (factor)
    factor = spreadRows(b, factor, products);
  if (!function)
    return factor ? products * factor : products;
  using enum arith::FastMathFlags;
  evaluator.bind(
      function->getArgument(0),
      arith::MulFOp::create(b, products, factor, contract | reassoc));
  return evaluator.get(getYielded(function));
}

Expr Pairs::hideOtherSegments(Expr scores) const {
  Expr own = b.load(intervals.getOwnSide().segments, resident);
  Expr other = b.load(intervals.getOtherSide().segments, streamed);
  Type wider = b.getIntegerType(
      std::max(getElementTypeOrSelf(own).getIntOrFloatBitWidth(),
               getElementTypeOrSelf(other).getIntOrFloatBitWidth()));
  Expr differ = b.broadcast(own.to(wider), 1, scores)
                    .ne(b.broadcast(other.to(wider), 0, scores));
  return differ.select(-INFINITY, scores);
}

Expr Pairs::hideOutsideIntervals(Expr scores) const {
  auto [begin, end] =
      rowIntervals.begin ? rowIntervals : intervals.get(resident);
  Expr visible = b(tile::InRangeOp::create(
      b, cast<VectorType>(scores.getType()).clone(b.getI1Type()),
      begin - streamed.token, end - streamed.token, streamed.tokens));
  Expr masked = visible.select(scores, scores.like(-INFINITY));
  if (!intervals.getOwnSide().segments)
    return masked;
  return b.applyIf(comparesIds.ne(0), masked,
                   [&] { return hideOtherSegments(masked); });
}

Expr Pairs::hide(Expr scores) const {
  // Without lists of blocks, every step evaluates the masks, misreads and all.
  bool listsBlocks = problem.target->hasElementAccess && !problem.cache.lengths;
  if (!listsBlocks)
    for (Value misread : problem.functions.misreads)
      scores = makeEvaluator().get(misread).select(NAN, scores);
  scores = b.applyIf(isEdge, scores, [&] {
    Pairs edge = *this;
    edge.streamed.token = getToken();
    return edge.hideOutsideIntervals(scores);
  });
  if (problem.masks.opaqueTerms.empty())
    return scores;
  auto applyTerms = [&] {
    return makeEvaluator()
        .getAll(problem.masks.opaqueTerms)
        .select(scores, scores.like(-INFINITY));
  };
  return listsBlocks ? b.applyIf(isPartial, scores, applyTerms) : applyTerms();
}
