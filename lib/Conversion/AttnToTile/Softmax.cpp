//===- Softmax.cpp - A softmax over the scores seen so far ----------------===//

#include "Softmax.h"

#include "Factors.h"
#include "attn/Dialect/Tile/IR/PartOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;
using vector::CombiningKind;

/// `x * factor + shift` is one instruction, but its rounding error grows with
/// the shift.
static constexpr double kLargestShift = 0x1p12;
/// Weights up to this fit f16, and cost the sums no accuracy.
static constexpr double kLargestGuessedSum = 0x1p13;

/// What to subtract from scores up to `maximum`. A row that has seen no key
/// must not compute -inf minus -inf.
static Expr getBase(Expr maximum) {
  return maximum.eq(-INFINITY).select(0, maximum);
}

static constexpr Expr Softmax::*kFields[] = {
    &Softmax::maximum,    &Softmax::sum,    &Softmax::out,
    &Softmax::roundedSum, &Softmax::anchor, &Softmax::largest};

Values Softmax::pack() const {
  Values values;
  for (auto field : kFields)
    if (this->*field)
      values.push_back(this->*field);
  return values;
}

Softmax Softmax::unpack(TileBuilder &b, ValueRange values) const {
  Softmax result;
  auto next = values.begin();
  for (auto field : kFields)
    if (this->*field)
      result.*field = b(*next++);
  return result;
}

Softmax Softmax::join(TileBuilder &b, const Softmax &other) const {
  Softmax both = *this;
  both.maximum = maximum.max(other.maximum);
  Expr base = getBase(both.maximum);
  Expr mine = b.exp(maximum - base), theirs = b.exp(other.maximum - base);
  both.sum = sum * mine + other.sum * theirs;
  if (roundedSum)
    both.roundedSum = roundedSum * mine + other.sum * theirs;
  both.out = b.scaleRows(out, mine);
  if (other.out)
    both.out = both.out + b.scaleRows(other.out, theirs);
  return both;
}

Softmax Softmax::extend(TileBuilder &b, const Softmax &later,
                        Expr toLog2) const {
  Softmax both;
  both.maximum = maximum.max(later.maximum);
  Expr base = getBase(both.maximum);
  Expr mine = b.exp2((maximum - base) * toLog2);
  Expr theirs = b.exp2((later.maximum - base) * toLog2);
  for (auto field : {&Softmax::sum, &Softmax::out, &Softmax::roundedSum})
    if (Expr own = this->*field)
      both.*field = b.fma(own, spreadRows(b, mine, own),
                          b.scaleRows(later.*field, theirs));
  if (anchor)
    both.anchor = (later.maximum > maximum).select(later.anchor, anchor);
  if (largest)
    both.largest = largest.max(later.largest);
  return both;
}

Expr Softmax::getMean(TileBuilder &b) const {
  Expr divisor = roundedSum ? roundedSum : sum;
  return b.scaleRows(out, divisor.eq(0).select(0, b.invert(divisor)));
}

Expr SoftmaxStep::isHuge(Expr shift) const {
  return b.any(b.abs(shift) > kLargestShift);
}

Expr SoftmaxStep::weigh(Expr x, Expr shift) const {
  if (peak != 1)
    shift = shift + std::log2(peak);
  return b.exp2(b.fma(x, spreadRows(b, toLog2, x), b.broadcast(shift, 1, x)));
}

/// An anchor stays until a far larger score comes, so most steps seek none.
Expr SoftmaxStep::moveAnchor(const Softmax &old, Expr maximum) const {
  constexpr double kFarLog2 = 6;
  Expr moves = (maximum - old.maximum) * toLog2 > kFarLog2;
  return b.applyIf(b.any(moves), old.anchor, [&] {
    int64_t size = cast<VectorType>(scores.getType()).getDimSize(1);
    Expr columns = b.broadcast(b.toFloat(b.iota(size)), 0, scores);
    Expr isLargest = scores.eq(b.broadcast(maximum, 1, scores));
    Expr found = b.reduceRows(CombiningKind::MAXNUMF,
                              isLargest.select(columns, 0), maximum.like(0));
    return moves.select(b.toInteger(found) + getFirstColumn(), old.anchor);
  });
}

SoftmaxStep::Result SoftmaxStep::rescale(const Softmax &old,
                                         bool isRedo) const {
  Softmax next;
  next.maximum = b.reduceRows(CombiningKind::MAXNUMF, scores, old.maximum);
  if (old.largest)
    next.largest = b.reduceRows(CombiningKind::MAXNUMF, scores, old.largest);
  if (lags) {
    // The margin makes every guess fail in which a row would move.
    double farthest = std::log2(kLargestGuessedSum) + 1;
    Expr moves = (next.maximum - old.maximum) * toLog2 > farthest;
    next.maximum = moves.select(next.maximum, old.maximum);
  }
  if (old.anchor)
    next.anchor = moveAnchor(old, next.maximum);
  Expr base = getBase(next.maximum);
  Expr decay = b.exp2((old.maximum - base) * toLog2);
  Expr shift = base * (toLog2 * -1);
  auto shiftFirst = [&]() -> Values {
    if (!isInvariant || element.isF32())
      return {scores - b.broadcast(base, 1, scores), shift.like(0)};
    Expr needs = b.abs(shift) > kLargestShift;
    return {scores - b.broadcast(needs.select(base, 0), 1, scores),
            needs.select(0, shift)};
  };
  // In f32, the error of any shift would show.
  Values terms = element.isF32()
                     ? shiftFirst()
                     : buildIf(b, isHuge(shift), shiftFirst, {scores, shift});

  // A first step thus keeps its zeros, which are cheaper than any product.
  auto shrink = [&] { return b.scaleRows(old.out, decay); };
  next.out = isRedo ? b.applyIf(b.any(old.maximum > -INFINITY), old.out, shrink)
                    : shrink();
  if (old.roundedSum)
    next.roundedSum = old.roundedSum * decay;
  Expr weights = weigh(b(terms[0]), b(terms[1]));
  next.sum = b.fma(old.sum, decay, addWeights(weights));
  return {next, weights.to(element)};
}

Expr SoftmaxStep::addWeights(Expr weights) const {
  if (keepsParts)
    return b(tile::PartSumsOp::create(b, weights));
  int64_t rows = cast<VectorType>(weights.getType()).getDimSize(0);
  return b.addRows(weights, b.filled(rows, -0.0));
}

SoftmaxStep::Result SoftmaxStep::guess(const Softmax &old) const {
  auto pack = [](const Result &result) {
    Values values = result.softmax.pack();
    values.push_back(result.weights);
    return values;
  };
  Expr shift = old.maximum * (toLog2 * -1);
  auto redo = [&] { return pack(rescale(old, /*isRedo=*/true)); };
  auto attempt = [&] {
    Expr weights = weigh(scores, shift);
    Softmax kept = old;
    Expr added = addWeights(weights);
    kept.sum = old.sum + added;
    Values values = pack({kept, weights.to(element)});
    return buildIf(b, b.any(added > kLargestGuessedSum), redo, values);
  };
  // A row that has seen no key yet has an infinite shift.
  ValueRange chosen =
      scf::IfOp::create(
          b, isHuge(shift),
          [&](OpBuilder &, Location) { scf::YieldOp::create(b, redo()); },
          [&](OpBuilder &, Location) { scf::YieldOp::create(b, attempt()); })
          .getResults();
  return {old.unpack(b, chosen), b(chosen.back())};
}
