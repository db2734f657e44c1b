//===- Linearization.cpp - Scores, with their tangents --------------------===//

#include "Linearization.h"

#include "Softmax.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::attn;

void mlir::attn::requireFit(ImplicitLocOpBuilder &builder,
                            const Problem &problem, const Tangents &tangents) {
  TileBuilder b(builder);
  for (auto [tensor, tangent] :
       llvm::zip_equal(tangents.varying, tangents.captures))
    for (int64_t dim :
         llvm::seq(cast<ShapedType>(tensor.getType()).getRank())) {
      Values sizes = {b.dim(problem.captures.at(tensor), dim),
                      b.dim(problem.captures.at(tangent), dim)};
      tile::RequireOp::create(
          b, b(sizes[0]).eq(sizes[1]),
          b.getStringAttr(Twine(problem.functions.captures.lookup(tensor)) +
                          " has size {} in dimension " + Twine(dim) +
                          ", but its tangent has {}"),
          sizes);
    }
}

Dual DualBuffer::load(TileBuilder &b, const Rows &rows, int64_t depth,
                      int64_t column) const {
  return {b.load(value, rows, depth, column),
          tangent ? b.load(tangent, rows, depth, column) : Expr()};
}

Dual mlir::attn::multiply(TileBuilder &b, const Dual &lhs, const Dual &rhs) {
  // In this order, no product has to wait for the one before it.
  Expr tangent;
  if (lhs.tangent)
    tangent = b.product(lhs.tangent, rhs.value, Transposed::Rhs);
  Expr value = b.product(lhs.value, rhs.value, Transposed::Rhs);
  if (rhs.tangent)
    tangent = b.product(lhs.value, rhs.tangent, Transposed::Rhs, tangent);
  return {value, tangent ? tangent : value.like(0)};
}

Linearization::Linearization(TileBuilder &b, const Problem &problem,
                             const Tangents &tangents)
    : b(b) {
  if (Block *score = problem.functions.score)
    function.emplace(score, llvm::to_vector(problem.grads.captures.keys()),
                     tangents.varying, tangents.captures);
}

Dual Linearization::score(const Pairs &pairs, const Factors &factors,
                          Evaluator &evaluator, const Dual &resident,
                          const Dual &streamed, bool mayLeak) const {
  Dual products = multiply(b, resident, streamed);
  Block *body = function ? function->getBody() : nullptr;
  Expr scores = pairs.hide(
      pairs.score(products.value, factors.getEagerScale(), body, evaluator));
  Expr tangents = products.tangent * factors.getGradFactor(Scale::DescaleK);
  if (function) {
    evaluator.bind(function->getTangent(body->getArgument(0)), tangents);
    tangents = evaluator.get(function->getTangent(getYielded(body)));
  } else if (mayLeak) {
    return {scores, tangents};
  }
  return {scores, scores.eq(-INFINITY).select(0, tangents)};
}

Values RunningWeights::start(TileBuilder &b, const Problem &problem,
                             const Tangents &tangents, const Rows &rows) {
  Expr zeros = b.filled(rows.size(), 0);
  if (!problem.sinks)
    return {zeros.like(-INFINITY), zeros, zeros};
  Expr sinks = b.readForHeads(problem.sinks, rows);
  Expr isAbsent = sinks.eq(-INFINITY);
  return {
      sinks / Factors(b, problem, Sequence::Queries, rows).getPendingScale(),
      isAbsent.select(0, b.exp(sinks - sinks)),
      tangents.sinks ? isAbsent.select(0, b.readForHeads(tangents.sinks, rows))
                     : zeros};
}

RunningWeights::RunningWeights(TileBuilder &b, const Factors &factors,
                               const Dual &scores, ValueRange state)
    : b(b) {
  // With ones in place of `out`, the step gives each row's decay.
  Softmax old{b(state[Maximum]), b(state[Sum]), b(state[Sum]).like(1)};
  Expr toLog2 = factors.getPendingScale(std::numbers::log2e);
  auto [next, exact] =
      SoftmaxStep{b, scores.value, toLog2, /*peak=*/1, b.getF32Type(), {}}
          .rescale(old);
  weights = exact;
  maximum = next.maximum;
  sum = next.sum;
  decay = next.out;
  inverse = sum.eq(0).select(0, b.invert(sum));
  tangent = average(scores.tangent, state[MeanTangent]);
}

RunningWeights::Mean RunningWeights::average(Expr terms, Value old) const {
  Expr distances = terms - b.broadcast(old, 1, terms);
  Expr moves = weights * distances;
  Expr change = b.addRows(moves, sum.like(0)) * inverse;
  Expr back = b.broadcast(change * -1, 1, terms);
  return {change + old, change, distances + back, b.fma(weights, back, moves)};
}
