//===- Pattern.cpp - Recognizes attention in linalg -----------------------===//

#include "Pattern.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn::raising;

namespace {
/// Works backwards from the result.
class Matcher {
public:
  std::optional<Match> run(Value result);

private:
  /// The scores, if `weight` is their softmax along the keys.
  Element matchSoftmax(Element weight);
  bool matchScores(Element score);
  bool matchProduct(const Element &score);
  bool assignRoles();

  Tracer tracer;
  Index key = kZero;
  Match match;
};
} // namespace

Element Matcher::matchSoftmax(Element weight) {
  weight = tracer.traceFloat(weight);
  if (auto op = weight.getDefiningOp<linalg::SoftmaxOp>();
      op && !weight.scope) {
    if (weight.indices[op.getDimension()] != key ||
        llvm::count(weight.indices, key) != 1)
      return {};
    return {op.getInput(), weight.indices};
  }

  if (!weight.getDefiningOp<arith::DivFOp>())
    return {};
  Element power = tracer.traceFloat(weight.getOperand(0));
  Element divisor = tracer.traceFloat(weight.getOperand(1));
  std::optional<Sum> sum = tracer.matchSum(divisor);
  if (!power.getDefiningOp<math::ExpOp>() || !sum ||
      !Tracer::isRenamed(sum->term, power, key, sum->index))
    return {};
  // Whatever is the same for all keys cancels, such as the row's maximum.
  Element exponent = tracer.traceFloat(power.getOperand(0));
  if (exponent.getDefiningOp<arith::SubFOp>() &&
      !tracer.varies(tracer.traceFloat(exponent.getOperand(1)), key))
    return exponent.getOperand(0);
  return exponent;
}

bool Matcher::matchProduct(const Element &score) {
  std::optional<Sum> sum = tracer.matchSum(score);
  if (!sum || !sum->term.getDefiningOp<arith::MulFOp>())
    return false;
  match.q = tracer.traceToTensor(sum->term.getOperand(0));
  match.k = tracer.traceToTensor(sum->term.getOperand(1));
  if (match.q.has(key))
    std::swap(match.q, match.k);
  match.keyDepth = {sum->index};
  match.firstProduct = score.value.getDefiningOp();
  return true;
}

bool Matcher::matchScores(Element score) {
  score = tracer.traceFloat(score);
  MaskMatcher masks(tracer, key, match.masks);
  // A factor that is not positive would change the meaning of -inf.
  bool mayMask = match.scale > 0;

  if (score.getDefiningOp<arith::SelectOp>()) {
    bool wanted = masks.isMinusInfinity(score.getOperand(2));
    return mayMask && (wanted || masks.isMinusInfinity(score.getOperand(1))) &&
           masks.addCondition(score.getOperand(0), wanted) &&
           matchScores(score.getOperand(wanted ? 1 : 2));
  }
  bool adds = score.getDefiningOp<arith::AddFOp>();
  bool divides = score.getDefiningOp<arith::DivFOp>();
  if (!adds && !divides && !score.getDefiningOp<arith::MulFOp>())
    return matchProduct(score);

  for (unsigned side : {1, 0}) {
    Element term = score.getOperand(side), rest = score.getOperand(1 - side);
    Match before = match;
    if (adds && mayMask && masks.addTerm(term) && matchScores(rest))
      return true;
    match = before;
    if (Element bias = adds ? tracer.traceToTensor(term) : Element()) {
      match.biases.emplace_back(bias, match.scale);
      if (matchScores(rest))
        return true;
      match = before;
    }
    std::optional<double> factor = tracer.traceFloat(term).getFloat();
    if (!adds && factor && (!divides || side == 1)) {
      match.scale *= divides ? 1 / *factor : *factor;
      return matchScores(rest);
    }
  }
  return false;
}

/// Whether `element` has exactly these indices, once each.
static bool hasIndices(const Element &element, ArrayRef<Indices> groups) {
  Indices found = element.indices, wanted;
  llvm::erase(found, kZero);
  for (const Indices &group : groups)
    wanted.append(group);
  return element && std::ranges::is_permutation(found, wanted);
}

bool Matcher::assignRoles() {
  Match &m = match;
  m.keys = {key};
  for (Index index : m.out.indices) {
    if (index == kZero)
      continue;
    if (!m.q.has(index))
      m.valueDepth.push_back(index);
    else if (m.k.has(index))
      m.batch.push_back(index);
    else
      (index == m.masks.query ? m.queries : m.group).push_back(index);
  }
  // Without a mask, nothing tells heads from queries, or the batch from heads.
  if (!m.masks.query && !m.group.empty())
    m.queries.push_back(m.group.pop_back_val());
  auto isBatch = [&](Index index) {
    return m.masks.keyIds ? m.masks.keyIds.has(index) : index != m.batch.back();
  };
  Indices shared = m.batch, batch;
  for (Index index : shared)
    (isBatch(index) ? batch : m.keyHeads).push_back(index);
  m.batch = batch;

  return m.valueDepth.size() <= 1 && (!m.masks.query || !m.queries.empty()) &&
         hasIndices(m.q,
                    {m.batch, m.queries, m.keyHeads, m.group, m.keyDepth}) &&
         hasIndices(m.k, {m.batch, m.keys, m.keyHeads, m.keyDepth}) &&
         hasIndices(m.v, {m.batch, m.keys, m.keyHeads, m.valueDepth}) &&
         (!m.masks.keyIds ||
          (hasIndices(m.masks.queryIds, {m.batch, m.queries}) &&
           hasIndices(m.masks.keyIds, {m.batch, m.keys})));
}

std::optional<Match> Matcher::run(Value result) {
  Element out = tracer.start(result);
  std::optional<Sum> sum = tracer.matchSum(out);
  if (!sum || !sum->term.getDefiningOp<arith::MulFOp>())
    return std::nullopt;
  key = sum->index;
  for (unsigned side : {0, 1}) {
    match = Match();
    match.out = out;
    match.v = tracer.traceToTensor(sum->term.getOperand(1 - side));
    if (matchScores(matchSoftmax(sum->term.getOperand(side))) &&
        assignRoles()) {
      match.space = tracer.space;
      return match;
    }
  }
  return std::nullopt;
}

std::optional<Match>
mlir::attn::raising::matchAttention(linalg::LinalgOp lastProduct) {
  if (lastProduct->getNumResults() != 1)
    return std::nullopt;
  return Matcher().run(lastProduct->getResult(0));
}
