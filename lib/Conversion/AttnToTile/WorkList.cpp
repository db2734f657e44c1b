//===- WorkList.cpp - Work items and their order --------------------------===//
//
// Where intervals follow a formula, so does the order: longest first, within
// sets of heads. Sorting over all heads would instead sweep every head's data
// through the cache once for each length.
//
// Otherwise a kernel files each tile in a bin by the length of its segment, to
// within a factor of two. A short segment's tiles share a bin, and so stay
// together. A target that moves only blocks has no atomics to file them with,
// and takes them as they lie.
//
//===----------------------------------------------------------------------===//

#include "WorkList.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::attn;

/// The first bin takes segments from 2^kLongestLog2 tokens up, and each later
/// one those half as long.
static constexpr int64_t kBins = 10, kLongestLog2 = 16;
/// A longer segment's tiles go by their own lengths, or the last head's longest
/// would start too late. In so few waves of items, all tiles do.
static constexpr int64_t kLongestTogether = 2047, kFewWaves = 9;
static constexpr int64_t kTokensPerThread = 8;

WorkList::WorkList(TileBuilder &b, const Intervals &intervals,
                   const Shape &shape)
    : b(b), intervals(intervals), shape(shape),
      tiling(intervals, shape.tokensPerTile, shape.granule),
      tiles(tiling.countNumbers()) {
  if (!intervals.isTabulated()) {
    // Items whose lengths fall evenly to zero fill the processors until the
    // longest ends, if there are two for each.
    if (shape.processors && intervals.isTriangular()) {
      lastSetSize = (shape.processors * 2)
                        .ceilDiv(tiles.max(1))
                        .max(shape.headsPerSet.toI32());
      if (shape.itemsPerSet && !intervals.growsWithToken())
        planGangs();
      if (gangSize && shape.mayMirror)
        planZigzag();
    }
    return;
  }
  Expr total = shape.batches * tiles.toIndex();
  tile::ScheduleAttr inTiles = intervals.getTiling();
  summaries =
      b.workspace(b.getI32Type(),
                  {shape.batches, tiles.toIndex(), Expr::index(b, NumMaxima)},
                  /*zeroed=*/!inTiles);
  if (inTiles) {
    b.launch("summaries", total, inTiles,
             [&](Expr item) { summarizeTile(item / tiles, item % tiles); });
    return;
  }

  Expr bins = Expr::index(b, kBins);
  counts = b.workspace(b.getI32Type(), bins, /*zeroed=*/true);
  records =
      b.workspace(b.getI32Type(), {bins, total, Expr::index(b, NumFields)});
  if (tiling.followsDocuments()) {
    bounds = b.workspace(b.getI32Type(),
                         {shape.batches, tiles.toIndex(), Expr::index(b, 2)});
    filed = b.workspace(b.getI32Type(), {}, /*zeroed=*/true);
  }
  int64_t runs = llvm::divideCeilSigned(shape.tokensPerTile, kTokensPerThread);
  b.launch("summaries", total * runs, {}, [&](Expr item) {
    Expr tile = item / runs;
    summarize(tile / tiles, tile % tiles, item % runs);
  });
  Expr longestTogether = b.i32(kLongestTogether);
  if (shape.processors)
    longestTogether = (getUsualSize() < shape.processors.toIndex() * kFewWaves)
                          .select(b.i32(0), longestTogether);
  b.launch("work_list", total, {}, [&](Expr item) {
    file(item / tiles, getNumber(item % tiles), longestTogether);
  });
}

/// Items that run at one time may stream more than the cache holds, and then
/// share it only if they keep in step. Those that start together do. More of
/// them would upset the order by length.
void WorkList::planGangs() {
  constexpr int64_t kLargestGang = 4;
  gangSize = (shape.processors / shape.itemsPerSet.max(1).toI32())
                 .clamp(1, kLargestGang);
}

/// With the right sizes, all items keep in step. Let a set have one for each
/// processor. These start together at their common end, and finish one by one.
/// The next set's, longest first, each start at their own end just as the
/// earlier ones pass it, and so all finish together again.
void WorkList::planZigzag() {
  Expr processors = shape.processors;
  Expr size = processors / tiles.max(1);
  Expr allHeads = (shape.batches * shape.heads).toI32();
  Expr fillsDevice = size * tiles * 16 >= processors * 15;
  zigzags = fillsDevice & (allHeads % (size.max(1) * 2)).eq(0) &
            (shape.itemsPerSet * 2 < processors.toIndex()) &
            intervals.getOwnSide().length.eq(intervals.getOtherSide().length);
  shape.headsPerSet = zigzags.select(size.toIndex(), shape.headsPerSet);
  lastSetSize = zigzags.select(size, lastSetSize);
  gangSize = zigzags.select(b.i32(1), gangSize);
}

WorkItem WorkList::operator[](Expr position) const {
  if (!intervals.isTabulated())
    return compute(position);
  if (records)
    return lookUp(position);
  Expr heads = shape.heads.toI32(), flatHead = position / tiles;
  return readSummary(flatHead / heads, flatHead % heads, position % tiles);
}

WorkItem WorkList::getTile(Expr batch, Expr number) const {
  return intervals.isTabulated() ? readSummary(batch, b.i32(0), number)
                                 : applyFormula(batch, b.i32(0), number);
}

Expr WorkList::countRealItems() const {
  return filed ? b.read(filed, {}) * shape.heads.toI32() : size().toI32();
}

/// The tile that is likely to be the `rank`th longest.
Expr WorkList::getNumber(Expr rank) const {
  return intervals.growsWithToken() ? tiles - 1 - rank : rank;
}

static Interval zeroIfEmpty(const Interval &interval) {
  Expr any = interval.begin < interval.end;
  return {any.select(interval.begin, 0), any.select(interval.end, 0)};
}

WorkItem WorkList::compute(Expr position) const {
  Expr heads = shape.heads.toI32(), allHeads = shape.batches.toI32() * heads;
  Expr setSize = shape.headsPerSet.toI32().min(allHeads);
  Expr setBegin = position / (setSize * tiles) * setSize;
  if (lastSetSize) {
    Expr lastBegin = (allHeads - lastSetSize).max(0);
    Expr isLast = position >= lastBegin * tiles;
    setBegin = isLast.select(lastBegin, setBegin);
    setSize =
        isLast.select(allHeads - lastBegin, setSize.min(lastBegin - setBegin));
  } else {
    setSize = setSize.min(allHeads - setBegin);
  }
  Expr inSet = position - setBegin * tiles;
  Expr flatHead = setBegin + inSet % setSize, rank = inSet / setSize;
  if (gangSize) {
    Expr first = rank / gangSize * gangSize, size = gangSize.min(tiles - first);
    Expr inGangs = inSet - first * setSize;
    flatHead = setBegin + inGangs / size;
    rank = first + inGangs % size;
  }
  WorkItem item =
      applyFormula(flatHead / heads, flatHead % heads, getNumber(rank));
  if (zigzags)
    item.isMirrored = zigzags & (setBegin / setSize % 2).ne(0);
  return item;
}

WorkItem WorkList::applyFormula(Expr batch, Expr head, Expr number) const {
  Expr length = intervals.getOwnSide().length;
  auto [token, end] = tiling.getTokens(batch, number);
  Interval first = intervals.get(batch, token);
  Interval last = intervals.get(batch, end.min(length) - 1);
  return {batch,
          head,
          number,
          {token, end},
          zeroIfEmpty({first.begin, last.end}),
          {last.begin, (end <= length).select(first.end, 0)},
          b.i32(0)};
}

Values WorkList::getTerms(const Interval &interval,
                          std::pair<Expr, Expr> traits) const {
  auto [begin, end] = interval;
  Expr otherLength = begin.like(intervals.getOtherSide().length);
  Values terms(NumMaxima);
  terms[Begin] = begin;
  terms[End] = end;
  terms[FromBegin] = (begin < end).select(otherLength - begin, 0);
  terms[FromEnd] = otherLength - end;
  terms[IsHull] = traits.second.select(begin.like(1), 0);
  terms[Extent] = traits.first;
  return terms;
}

void WorkList::summarize(Expr batch, Expr number, Expr run) const {
  Interval tokens = tiling.getTokens(batch, number);
  if (bounds)
    buildWhen(b, run.eq(0), [&] {
      b.writeRecord({tokens.begin, tokens.end}, bounds, {batch, number});
    });
  Expr first = tokens.begin + run * kTokensPerThread;
  Expr last = tokens.end.min(intervals.getOwnSide().length) - 1;
  auto addToken = [&](Expr i, ValueRange state) {
    Expr token = (first + i).min(last);
    Interval interval = intervals.get(batch, token);
    Values next = getTerms(interval, intervals.getSegmentTraits(batch, token));
    for (auto [value, old] : llvm::zip_equal(next, state))
      value = b(value).max(old);
    return next;
  };
  buildWhen(b, first <= last, [&] {
    Values maxima = buildFor(b, b.i32(kTokensPerThread),
                             Values(NumMaxima, b.i32(0)), addToken);
    for (auto [field, value] : llvm::enumerate(maxima))
      b.update(arith::AtomicRMWKind::maxs, value, summaries,
               {batch, number, b.i32(static_cast<int64_t>(field))});
  });
}

void WorkList::summarizeTile(Expr batch, Expr number) const {
  Rows rows{batch, b.i32(0), number * shape.tokensPerTile, 1,
            shape.tokensPerTile};
  Interval interval = intervals.get(rows);
  Values terms = getTerms(interval, intervals.getSegmentTraits(rows));
  for (auto [field, term] : llvm::enumerate(terms))
    b.write(vector::ReductionOp::create(b, vector::CombiningKind::MAXSI, term),
            summaries, {batch, number, b.i32(static_cast<int64_t>(field))});
}

Expr WorkList::readMaximum(Expr batch, Expr number, Maximum field) const {
  return b.read(summaries, {batch, number, b.i32(field)});
}

WorkItem WorkList::readSummary(Expr batch, Expr head, Expr number) const {
  Expr otherLength = intervals.getOtherSide().length;
  auto get = [&](Maximum field) { return readMaximum(batch, number, field); };
  Interval tokens = bounds ? Interval{b.read(bounds, {batch, number, b.i32(0)}),
                                      b.read(bounds, {batch, number, b.i32(1)})}
                           : tiling.getTokens(batch, number);
  Interval range = zeroIfEmpty({otherLength - get(FromBegin), get(End)});
  Expr comparesIds = get(IsHull);
  Expr isFull = tokens.begin + shape.tokensPerTile <=
                tokens.end.min(intervals.getOwnSide().length);
  Expr hasInterior = comparesIds.eq(0) & isFull;
  Interval interior{get(Begin),
                    hasInterior.select(otherLength - get(FromEnd), 0)};
  return {batch, head, number, tokens, range, interior, comparesIds};
}

void WorkList::file(Expr batch, Expr number, Expr longestTogether) const {
  WorkItem item = readSummary(batch, b.i32(0), number);
  Expr length =
      (item.range.end - item.range.begin)
          .max(readMaximum(batch, number, Extent).min(longestTogether));
  Expr zeros = b(math::CountLeadingZerosOp::create(b, length));
  Expr bin = (zeros - (31 - kLongestLog2)).clamp(0, kBins - 1);
  Expr end = item.tokens.end.min(intervals.getOwnSide().length);
  buildWhen(b, item.tokens.begin < end, [&] {
    Expr place = b.update(arith::AtomicRMWKind::addi, b.i32(1), counts, bin);
    if (filed)
      b.update(arith::AtomicRMWKind::addi, b.i32(1), filed, {});
    Value record[NumFields] = {batch,
                               number,
                               item.tokens.begin,
                               item.tokens.end,
                               item.range.begin,
                               item.range.end,
                               item.interior.begin,
                               item.interior.end,
                               item.comparesIds};
    b.writeRecord(record, records, {bin, place});
  });
}

WorkItem WorkList::lookUp(Expr position) const {
  Expr heads = shape.heads.toI32(), items = countRealItems();
  auto [bin, inBin] =
      findBin(b, counts, heads, filed ? position.min(items - 1) : position);
  Expr count = b.read(counts, bin);
  Expr place = inBin % count;
  auto read = [&](Field field) {
    Expr value = b.read(records, {bin, place, b.i32(field)});
    return filed ? (position < items).select(value, 0) : value;
  };
  return {read(Batch),
          inBin / count,
          read(Number),
          {read(FirstToken), read(EndToken)},
          {read(RangeBegin), read(RangeEnd)},
          {read(InteriorBegin), read(InteriorEnd)},
          read(ComparesIds)};
}

/// A processor's first two items add up to the same length as any other's. So
/// a third makes it late, unless all have four.
Expr mlir::attn::countTriangularTime(Expr items, Expr processors) {
  Expr pairs = processors * 2, filled = items.max(pairs);
  return filled + (filled - pairs) * (pairs * 2 - filled).max(0) / filled;
}

std::pair<Expr, Expr> mlir::attn::findBin(TileBuilder &b, Value counts,
                                          Expr copies, Expr position) {
  auto countItems = [&](Value bin) { return b.read(counts, bin) * copies; };
  Values found = buildWhile(
      b, {b.i32(0), position},
      [&](ValueRange at) -> Value { return b(at[1]) >= countItems(at[0]); },
      [&](ValueRange at) -> Values {
        return {b(at[0]) + 1, b(at[1]) - countItems(at[0])};
      });
  return {b(found[0]), b(found[1])};
}
