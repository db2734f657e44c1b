//===- Intervals.cpp - Masks as one interval for each token ---------------===//

#include "Intervals.h"

#include "SegmentIndex.h"

using namespace mlir;
using namespace mlir::attn;

/// Lengths stay below this, so that a position plus a distance fits an i32.
static constexpr int64_t kFar = (int64_t{1} << 30) - 1;

Intervals::Intervals(TileBuilder &b, const Problem &problem, Sequence axis)
    : b(b), own{b.dim(problem.q, 1).toI32(), problem.querySegments,
                problem.queryOffsets},
      other{b.dim(problem.k, 1).toI32(), problem.keySegments,
            problem.keyOffsets},
      fromEnd(problem.band.fromBottomRight) {
  std::optional<int64_t> before = problem.band.left, after = problem.band.right;
  Expr shift = problem.band.shift ? b(problem.band.shift) : Expr::index(b, 0);
  // Seen from the keys, the band is mirrored.
  if (axis == Sequence::Keys) {
    std::swap(own, other);
    std::swap(before, after);
    shift = shift.like(0) - shift;
  }
  auto getDistance = [&](int64_t size, int64_t sign) {
    constexpr int64_t kWidest = int64_t{1} << 61;
    return (shift + sign * std::min(size, kWidest)).clamp(-kFar, kFar).toI32();
  };
  if (before)
    lowest = getDistance(*before, -1);
  if (after)
    highest = getDistance(*after, 1);
  if (own.segments || own.offsets)
    tabulate(b.dim(problem.q, 0), problem.negativeIsPadding);
}

Expr Intervals::getDiagonal(Expr token, const Interval &ownSegment,
                            const Interval &otherSegment) const {
  return token + (fromEnd ? otherSegment.end - ownSegment.end
                          : otherSegment.begin - ownSegment.begin);
}

Interval Intervals::applyBand(const Interval &interval, Expr diagonal) const {
  return {lowest ? (diagonal + lowest).max(interval.begin) : interval.begin,
          highest ? (diagonal + highest + 1).min(interval.end) : interval.end};
}

Interval Intervals::applyFormula(Expr token) const {
  Expr diagonal =
      getDiagonal(token, {b.i32(0), own.length}, {b.i32(0), other.length});
  return applyBand({token.like(0), token.like(other.length)}, diagonal);
}

Interval Intervals::get(Expr batch, Expr token) const {
  if (!isTabulated())
    return applyFormula(token);
  return {b.read(begins, {batch, token}), b.read(ends, {batch, token})};
}

Interval Intervals::get(const Rows &rows) const {
  if (isTabulated())
    return {b.load(begins, rows), b.load(ends, rows)};
  auto type = VectorType::get(rows.size(), b.getI32Type());
  Expr tokens = b(tile::IotaOp::create(b, type)) % rows.tokens + rows.token;
  Interval interval = applyFormula(tokens);
  return {interval.begin, (tokens < own.length).select(interval.end, 0)};
}

std::pair<Expr, Expr> Intervals::getSegmentTraits(Expr batch,
                                                  Expr token) const {
  Expr word = b.read(traits, {batch, token});
  return {word >> 1, (word & 1).ne(0)};
}

/// The number of the first `count` offsets that are at most `token`.
static Expr countOffsetsUpTo(TileBuilder &b, Value offsets, Expr count,
                             Expr token) {
  Values range = buildWhile(
      b, {b.i32(0), count},
      [&](ValueRange range) -> Value { return b(range[0]) < range[1]; },
      [&](ValueRange range) -> Values {
        Expr middle = (b(range[0]) + range[1]) / 2;
        Expr offset = b.read(offsets, middle).to(b.getI64Type());
        Expr passed = offset <= token.to(b.getI64Type());
        return {passed.select(middle + 1, range[0]),
                passed.select(range[1], middle)};
      });
  return b(range[0]);
}

/// The tokens of `side` between offset `next - 1` and offset `next`; none if
/// either is missing.
static Interval readSegment(TileBuilder &b, const Side &side, Expr count,
                            Expr next) {
  auto readOffset = [&](Expr i) {
    Expr offset = b.read(side.offsets, i).to(b.getI64Type());
    return offset.clamp(0, side.length.to(b.getI64Type())).toI32();
  };
  Values bounds = buildIf(
      b, (next > 0) & (next < count),
      [&]() -> Values { return {readOffset(next - 1), readOffset(next)}; },
      {b.i32(0), b.i32(0)});
  return {b(bounds[0]), b(bounds[1])};
}

void Intervals::tabulate(Expr batches, bool negativeIsPadding) {
  std::optional<SegmentIndex> index;
  if (own.segments)
    index.emplace(b, other.segments, negativeIsPadding);
  Expr length = own.length.toIndex();
  for (Value *table : {&begins, &ends, &traits})
    *table = b.workspace(b.getI32Type(), {batches, length});

  b.launch("intervals", batches * length, {}, [&](Expr item) {
    Expr batch = item / own.length, token = item % own.length;
    Interval ownSegment{b.i32(0), own.length}, segment{b.i32(0), other.length};
    if (own.offsets) {
      Expr count = b.dim(own.offsets, 0).toI32();
      Expr next = countOffsetsUpTo(b, own.offsets, count, token);
      ownSegment = readSegment(b, own, count, next);
      segment = readSegment(b, other, count, next);
    }
    Expr diagonal = getDiagonal(token, ownSegment, segment);
    Expr isHull = b.i32(0);
    if (index) {
      SegmentIndex::Entry entry =
          index->find(batch, b.read(own.segments, {batch, token}));
      segment = segment.intersect({entry.begin, entry.end});
      isHull = (entry.runs > 1).select(b.i32(1), 0);
    }
    Expr extent = segment.end - segment.begin;
    if (lowest && highest)
      extent = extent.min(highest - lowest + 1);

    Interval interval = applyBand(segment, diagonal);
    Expr meetsAny = interval.begin < interval.end;
    b.write(meetsAny.select(interval.begin, 0), begins, {batch, token});
    b.write(meetsAny.select(interval.end, 0), ends, {batch, token});
    b.write(meetsAny.select(extent * 2 + isHull, 0), traits, {batch, token});
  });
}
