//===- Intervals.cpp - Masks as one interval for each token ---------------===//

#include "Intervals.h"

#include "MaskTerms.h"
#include "Pairs.h"
#include "SegmentTiles.h"
#include "attn/Dialect/Attn/IR/Axes.h"
#include "attn/Target/Schedules.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::attn;

/// No length exceeds this, so that a position plus a distance fits an i32.
static constexpr int64_t kFar = (int64_t{1} << 30) - 1;

static Expr getSide(ImplicitLocOpBuilder &b, int64_t known, Value limit) {
  Expr size = Expr::index(b, std::min(known, 2 * kFar));
  return limit ? size.min(limit) : size;
}

Expr Band::getLeft(ImplicitLocOpBuilder &b) const {
  return getSide(b, *left, leftLimit);
}

Expr Band::getRight(ImplicitLocOpBuilder &b) const {
  return getSide(b, *right, rightLimit);
}

/// A program that only makes a plan has no q and k.
static Expr getLength(TileBuilder &b, Value tokens, Value plan) {
  return (tokens ? b.dim(tokens, 1) : b.dim(plan, 2)).toI32();
}

Intervals::Intervals(TileBuilder &b, const Problem &problem, Sequence axis)
    : b(b), axis(axis),
      own{getLength(b, problem.q, problem.masks.queryPlan),
          problem.masks.querySegments, problem.masks.queryOffsets,
          problem.masks.queryPlan},
      other{getLength(b, problem.k, problem.masks.keyPlan),
            problem.masks.keySegments, problem.masks.keyOffsets,
            problem.masks.keyPlan},
      fromEnd(problem.masks.band.fromBottomRight),
      isGeneral(!problem.masks.solvedTerms.empty() ||
                !problem.masks.opaqueTerms.empty()) {
  const Band &band = problem.masks.band;
  Expr before = band.left ? band.getLeft(b).toI32() : Expr();
  Expr after = band.right ? band.getRight(b).toI32() : Expr();
  Expr shift = band.shift ? b(band.shift) : Expr::index(b, 0);
  // Seen from the keys, the band is mirrored.
  if (axis == Sequence::Keys) {
    std::swap(own, other);
    std::swap(before, after);
    shift = shift.like(0) - shift;
  }
  // Neither sum leaves the range of the shift, which is within kFar of zero.
  if (before)
    lowest = shift.toI32().max(before - kFar) - before;
  if (after)
    highest = shift.toI32().min(after.like(kFar) - after) + after;
  // Without lists of blocks, a scan takes in the terms that all heads share.
  Values scanned;
  for (Value term : problem.masks.opaqueTerms)
    if (!problem.target->hasElementAccess &&
        !anyDependsOn(term, &PairArguments::head))
      scanned.push_back(term);
  if (!own.segments && !own.offsets && problem.masks.solvedTerms.empty() &&
      scanned.empty())
    return;
  table = own.plan;
  if (!table)
    table = b.workspace(b.getI32Type(),
                        {b.dim(problem.q, 0), Expr::index(b, kPlanFields),
                         own.length.toIndex()});
  if (!problem.target->hasElementAccess) {
    KernelTraits traits{.kernel = Kernel::Prepare, .depth = 1, .ragged = true};
    traits.residentLength = *getConstantIntValue(own.length);
    traits.streamedLength = *getConstantIntValue(other.length);
    traits.modified = !scanned.empty();
    tiling = getDefaultSchedule(b.getContext(), *problem.target, traits);
    if (!own.plan || !problem.q)
      tabulateInTiles();
    if (!scanned.empty())
      narrowInTiles(problem, scanned);
  } else if (!own.plan || !problem.q) {
    tabulate(problem, axis);
  }
}

/// Whatever a caller's table holds, it must not lead outside the tensors.
Interval Intervals::confine(const Interval &interval) const {
  if (!own.plan)
    return interval;
  return {interval.begin.clamp(0, other.length),
          interval.end.clamp(0, other.length)};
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

Expr Intervals::getUsualReach() const {
  auto [begin, end] = applyFormula(own.length / 2);
  return end - begin;
}

Interval Intervals::get(Expr batch, Expr token) const {
  if (!isTabulated())
    return applyFormula(token);
  return confine({b.read(table, {batch, b.i32(Begin), token}),
                  b.read(table, {batch, b.i32(End), token})});
}

Expr Intervals::load(const Rows &rows, Field field) const {
  Value view = rows.end ? b.clip(table, {}, rows.end) : table;
  return b(tile::LoadOp::create(
      b, VectorType::get(rows.size(), b.getI32Type()), view,
      ValueRange{rows.batch, b.i32(field), rows.token},
      ArrayRef<int64_t>{1, 1, rows.tokens}));
}

Interval Intervals::get(const Rows &rows) const {
  if (isTabulated())
    return confine({load(rows, Begin), load(rows, End)});
  auto type = VectorType::get(rows.size(), b.getI32Type());
  Expr tokens = b(tile::IotaOp::create(b, type)) % rows.tokens + rows.token;
  Interval interval = applyFormula(tokens);
  return {interval.begin, (tokens < own.length).select(interval.end, 0)};
}

static std::pair<Expr, Expr> unpackTraits(Expr word) {
  return {word >> 1, (word & 1).ne(0)};
}

std::pair<Expr, Expr> Intervals::getSegmentTraits(const Rows &rows) const {
  return unpackTraits(load(rows, Traits));
}

std::pair<Expr, Expr> Intervals::getSegmentTraits(Expr batch,
                                                  Expr token) const {
  return unpackTraits(b.read(table, {batch, b.i32(Traits), token}));
}

/// Compares offsets and the token in the type `wide`.
static Expr searchOffsets(TileBuilder &b, Value offsets, Expr count, Expr token,
                          Type wide) {
  Values range = buildWhile(
      b, {b.i32(0), count},
      [&](ValueRange range) -> Value { return b(range[0]) < range[1]; },
      [&](ValueRange range) -> Values {
        Expr middle = (b(range[0]) + range[1]) / 2;
        Expr offset = b.read(offsets, middle).to(wide);
        Expr passed = offset <= token.to(wide);
        return {passed.select(middle + 1, range[0]),
                passed.select(range[1], middle)};
      });
  return b(range[0]);
}

Expr mlir::attn::countOffsetsUpTo(TileBuilder &b, Value offsets, Expr count,
                                  Expr token) {
  return searchOffsets(b, offsets, count, token, b.getI64Type());
}

/// The tokens of `side` between offset `next - 1` and offset `next`; none if
/// either is missing.
static Interval readSegment(TileBuilder &b, const Side &side, Expr count,
                            Expr next) {
  auto readOffset = [&](Expr i) {
    Expr offset = b.read(side.offsets, i);
    if (offset.getType().getIntOrFloatBitWidth() < 32)
      offset = offset.toI32();
    return offset.clamp(0, side.length.to(offset.getType())).toI32();
  };
  Values bounds = buildIf(
      b, (next > 0) & (next < count),
      [&]() -> Values { return {readOffset(next - 1), readOffset(next)}; },
      {b.i32(0), b.i32(0)});
  return {b(bounds[0]), b(bounds[1])};
}

Values Intervals::getFields(Expr token, const Interval &ownSegment,
                            Interval segment,
                            std::optional<SegmentIndex::Entry> entry) const {
  Expr diagonal = getDiagonal(token, ownSegment, segment);
  Expr isHull = token.like(0);
  if (entry) {
    segment = segment.intersect({entry->begin, entry->end});
    isHull = (entry->runs > 1).select(token.like(1), 0);
  }
  Expr extent = segment.end - segment.begin;
  if (lowest && highest)
    extent = extent.min(highest - lowest + 1);

  Interval interval = applyBand(segment, diagonal);
  Expr meetsAny = interval.begin < interval.end;
  return {meetsAny.select(interval.begin, 0), meetsAny.select(interval.end, 0),
          meetsAny.select(extent * 2 + isHull, 0)};
}

Values Intervals::narrowFields(ValueRange fields, const Interval &limit) const {
  auto [begin, end] = limit.intersect({b(fields[Begin]), b(fields[End])});
  Expr meetsAny = begin < end, isHull = b(fields[Traits]) & 1;
  return {meetsAny.select(begin, 0), meetsAny.select(end, 0),
          meetsAny.select((end - begin) * 2 + isHull, 0)};
}

void Intervals::tabulate(const Problem &problem, Sequence axis) {
  if (own.segments)
    index.emplace(b, other.segments, problem.masks.negativeIsPadding);
  Expr tokens = b.dim(table, 0) * own.length.toIndex();
  b.launch("intervals", tokens, {}, [&](Expr item) {
    Expr batch = item / own.length, token = item % own.length;
    Interval ownSegment{b.i32(0), own.length}, segment{b.i32(0), other.length};
    if (own.offsets) {
      Expr count = b.dim(own.offsets, 0).toI32();
      Expr next = countOffsetsUpTo(b, own.offsets, count, token);
      ownSegment = readSegment(b, own, count, next);
      segment = readSegment(b, other, count, next);
    }
    std::optional<SegmentIndex::Entry> entry;
    if (index)
      entry = index->find(batch, b.read(own.segments, {batch, token}));
    Values fields = getFields(token, ownSegment, segment, entry);
    if (!problem.masks.solvedTerms.empty())
      fields = narrowFields(
          fields, solveTerms(b, problem, axis, batch, token, other.length));
    for (Field field : {Begin, End, Traits})
      b.write(fields[field], table, {batch, b.i32(field), token});
  });
}

void Intervals::launchOnTiles(
    StringRef kernel, Value destination,
    function_ref<Values(const Rows &)> findFields) const {
  int64_t size = tiling.getRows();
  Expr tiles = own.length.ceilDiv(size);
  b.launch(kernel, b.dim(table, 0).toI32() * tiles, tiling, [&](Expr item) {
    Rows rows{item / tiles, b.i32(0), item % tiles * size, 1, size};
    Values fields = findFields(rows);
    for (Field field : {Begin, End, Traits}) {
      rows.head = b.i32(field);
      b.store(b(fields[field]), destination, rows);
    }
  });
}

/// A search finds the segments that a tile touches, and all its tokens then
/// meet each of those.
void Intervals::tabulateInTiles() {
  std::optional<SegmentTiles> segments;
  if (own.segments)
    segments.emplace(b, other.segments, tiling);
  launchOnTiles("intervals", table, [&](const Rows &rows) {
    Expr tokens = b.getTokens(rows), zero = tokens.like(0);
    Values bounds = {zero, zero.like(own.length), zero,
                     zero.like(other.length)};
    if (own.offsets) {
      Expr count = b.dim(own.offsets, 0).toI32();
      auto search = [&](Expr token) {
        return searchOffsets(b, own.offsets, count, token, b.getI32Type());
      };
      Expr first = (search(rows.token) - 1).max(0);
      Expr last = search(rows.token + (rows.tokens - 1));
      auto pass = [&](Expr step, ValueRange old) -> Values {
        Expr i = first + step;
        Expr passed = tokens >= b.read(own.offsets, i);
        Interval mine = readSegment(b, own, count, i + 1);
        Interval theirs = readSegment(b, other, count, i + 1);
        return {passed.select(mine.begin, old[0]),
                passed.select(mine.end, old[1]),
                passed.select(theirs.begin, old[2]),
                passed.select(theirs.end, old[3])};
      };
      bounds =
          buildFor(b, (last - first).max(0), Values(bounds.size(), zero), pass);
    }
    std::optional<SegmentIndex::Entry> entry;
    if (segments)
      entry = segments->find(rows.batch, b.load(own.segments, rows));
    return getFields(tokens, {b(bounds[0]), b(bounds[1])},
                     {b(bounds[2]), b(bounds[3])}, entry);
  });
}

/// Cuts each interval to the hull of the pairs for which `terms` hold.
void Intervals::narrowInTiles(const Problem &problem, ValueRange terms) {
  using enum vector::CombiningKind;
  Value narrowed = tile::WorkspaceOp::create(
      b,
      MemRefType::get(cast<MemRefType>(table.getType()).getShape(),
                      b.getI32Type()),
      ValueRange(), /*zeroed=*/false);
  int64_t columns = tiling.getColumns();
  launchOnTiles("hulls", narrowed, [&](const Rows &rows) {
    Interval range{b.i32(0), other.length};
    if (!own.offsets)
      range = {applyFormula(rows.token).begin,
               applyFormula(rows.token + (rows.tokens - 1)).end.max(0)};
    Expr first = range.begin / columns;
    auto addTile = [&](Expr step, ValueRange hull) -> Values {
      Rows others{rows.batch, b.i32(0), (first + step) * columns, 1, columns};
      Pairs pairs{b, problem, *this, rows, others, {}, {}};
      Expr holds = pairs.makeEvaluator().getAll(terms);
      Expr tokens = b.broadcast(b.getTokens(others), 0, holds);
      return {b.reduceRows(MINSI, holds.select(tokens, kFar), hull[0]),
              b.reduceRows(MAXSI, holds.select(tokens + 1, 0), hull[1])};
    };
    Expr zero = b.iota(rows.size()).like(0);
    Values hull = buildFor(b, (range.end.ceilDiv(columns) - first).max(0),
                           {zero.like(kFar), zero}, addTile);
    auto [begin, end] = get(rows);
    return narrowFields({begin, end, load(rows, Traits)},
                        {b(hull[0]), b(hull[1])});
  });
  table = narrowed;
}

void mlir::attn::buildPlan(ImplicitLocOpBuilder &builder,
                           const Problem &problem) {
  TileBuilder b(builder);
  for (Sequence axis : {Sequence::Queries, Sequence::Keys})
    (void)Intervals(b, problem, axis);
}
