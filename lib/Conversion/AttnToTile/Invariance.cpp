//===- Invariance.cpp - The same bits in every call -----------------------===//

#include "Invariance.h"

#include "Kernels.h"

using namespace mlir;
using namespace mlir::attn;

bool mlir::attn::sumsInChunks(const Problem &problem) {
  // Registers can spill while a chunk is summed, but tensor memory cannot.
  constexpr int64_t kDeepestInTensorMemory = 128;
  const Target &target = *problem.target;
  return problem.isInvariant && !target.hasFixedGrid &&
         (!target.tensorMemoryColumns ||
          getDepth(problem.v) <= kDeepestInTensorMemory);
}

Values mlir::attn::loopOverSteps(TileBuilder &b, const Problem &problem,
                                 const Interval &steps, ValueRange state,
                                 ValueRange none,
                                 function_ref<Values(Expr, ValueRange)> visit,
                                 Item::Join join) {
  auto loop = [&](const Interval &some, ValueRange initial) {
    return buildFor(
        b, some.end - some.begin, initial,
        [&](Expr i, ValueRange old) { return visit(some.begin + i, old); });
  };
  if (!sumsInChunks(problem))
    return loop(steps, state);
  // The rows of these steps have seen no key yet, so their first chunk goes on
  // from `state`. The earlier chunks' state, which may have to be spilled, is
  // used only where there are several.
  Expr first = steps.begin / kStepsPerChunk;
  // A loop that might not run would spill that state once more.
  Expr chunks = (steps.end.ceilDiv(kStepsPerChunk) - first).max(1);
  size_t size = state.size();
  auto pair = [](ValueRange earlier, ValueRange current) {
    Values both(earlier);
    llvm::append_range(both, current);
    return both;
  };
  auto addChunk = [&](Expr i, ValueRange old) {
    Expr begin = (first + i) * kStepsPerChunk;
    ValueRange earlier = old.take_front(size);
    Values own = loop(steps.intersect({begin, begin + kStepsPerChunk}),
                      old.take_back(size));
    auto putAside = [&] { return pair(join(earlier, own), none); };
    return buildIf(b, i + 1 < chunks, putAside, pair(earlier, own));
  };
  Values results = buildFor(b, chunks, pair(none, state), addChunk);
  ValueRange earlier = ArrayRef(results).take_front(size);
  ValueRange last = ArrayRef(results).take_back(size);
  return buildIf(b, chunks > 1, [&] { return join(earlier, last); }, last);
}

/// The problem, with only the masks that keep documents apart.
static Problem keepDocuments(Problem problem) {
  problem.masks.band = {};
  problem.masks.solvedTerms.clear();
  problem.masks.opaqueTerms.clear();
  problem.masks.queryPlan = problem.masks.keyPlan = {};
  return problem;
}

bool Documents::areNeeded(const Problem &problem) {
  // The steps of aligned boxes count from key 0 anyway.
  return problem.isInvariant &&
         (!problem.target->needsAlignedBoxes || problem.masks.querySegments ||
          problem.masks.queryOffsets);
}

Documents::Documents(TileBuilder &b, const Problem &problem,
                     const Intervals &intervals, int64_t tokensPerTile,
                     int64_t columns)
    : b(b), problem(problem), intervals(intervals),
      wholes(b, keepDocuments(problem), Sequence::Queries),
      tokensPerTile(tokensPerTile) {
  Expr batch = b.dim(problem.q, 0), length = b.dim(problem.q, 1);
  Expr tiles = length.ceilDiv(tokensPerTile);
  if (problem.target->hasFixedGrid) {
    listLegs(tiles, columns);
    return;
  }
  Expr most = Expr::index(b, wholes.isTabulated() ? tokensPerTile : 1);
  counts = b.workspace(b.getI32Type(), {batch, tiles}, /*zeroed=*/true);
  records = b.workspace(b.getI32Type(),
                        {batch, tiles, most, Expr::index(b, NumFields)});
  b.launch("documents", batch * length, {}, [&](Expr item) {
    list(item / length.toI32(), item % length.toI32());
  });
}

/// A document's first token in a tile lists it.
void Documents::list(Expr batch, Expr token) const {
  auto getOrigin = [&](Expr other) {
    auto [begin, end] = wholes.get(batch, other);
    return (begin < end).select(begin, -1);
  };
  Expr tile = token / tokensPerTile, first = tile * tokensPerTile;
  Expr origin = getOrigin(token);
  Values earlier = buildWhile(
      b, token - 1,
      [&](ValueRange at) -> Value {
        return (b(at[0]) >= first) & getOrigin(b(at[0]).max(first)).ne(origin);
      },
      [&](ValueRange at) -> Values { return {b(at[0]) - 1}; });

  buildWhen(b, (b(earlier[0]) < first) & (origin >= 0), [&] {
    Expr end = (first + tokensPerTile).min(intervals.getOwnSide().length);
    Expr keys = intervals.getOtherSide().length;
    Expr isWhole = token.eq(first) & end.eq(first + tokensPerTile);
    auto add = [&](Expr i, ValueRange old) -> Values {
      Interval own = intervals.get(batch, token + i);
      Expr counts = getOrigin(token + i).eq(origin) & (own.begin < own.end);
      return {origin,
              counts.select(own.begin.min(old[RangeBegin]), old[RangeBegin]),
              counts.select(own.end.max(old[RangeEnd]), old[RangeEnd]),
              own.begin.max(old[InteriorBegin]),
              counts.select(own.end.min(old[InteriorEnd]), 0)};
    };
    Values fields = buildFor(
        b, end - token,
        {origin, keys, b.i32(0), b.i32(0), isWhole.select(keys, 0)}, add);
    // A caller's plan may be of other documents.
    fields[RangeBegin] = b(fields[RangeBegin]).max(origin);
    buildWhen(b, b(fields[RangeBegin]) < fields[RangeEnd], [&] {
      Expr place =
          b.update(arith::AtomicRMWKind::addi, b.i32(1), counts, {batch, tile});
      for (int64_t field : llvm::seq<int64_t>(NumFields))
        b.write(fields[field], records, {batch, tile, place, b.i32(field)});
    });
  });
}

/// Takes a tile's origins from the greatest down. `tiles` are those of one row.
void Documents::listLegs(Expr tiles, int64_t columns) {
  using enum vector::CombiningKind;
  Expr batches = b.dim(problem.q, 0);
  Expr most = problem.masks.querySegments
                  ? b.dim(problem.q, 1)
                  : tiles + b.dim(problem.masks.queryOffsets, 0);
  legs.emplace(b, batches * tiles, batches * most, tokensPerTile, NumLegFields);
  auto reduce = [&](vector::CombiningKind kind, Value tile) {
    return b(vector::ReductionOp::create(b, kind, tile));
  };
  b.launch("documents", batches * tiles, wholes.getTiling(), [&](Expr item) {
    Expr across = tiles.toI32();
    Rows rows{item / across, b.i32(0), item % across * tokensPerTile, 1,
              tokensPerTile};
    Interval own = intervals.get(rows);
    Expr origins = (own.begin < own.end).select(wholes.get(rows).begin, -1);
    auto add = [&](ValueRange at) -> Values {
      Expr origin = b(at[0]), isOwn = origins.eq(origin);
      // A caller's plan may be of other documents.
      Expr begin =
          reduce(MINSI, isOwn.select(own.begin, INT32_MAX)).max(origin);
      Expr end = reduce(MAXSI, isOwn.select(own.end, 0)).max(begin);
      Expr first = (begin - origin) / columns * columns + origin;
      legs->add(item, (end - first).ceilDiv(columns), {origin, first});
      return {reduce(MAXSI, (origins < origin).select(origins, -1))};
    };
    buildWhile(
        b, reduce(MAXSI, origins),
        [&](ValueRange at) -> Value { return b(at[0]) >= 0; }, add);
  });
}

Pairs Documents::getPairs(const Item &item, Expr keyHead, Expr token,
                          Expr isEdge, const Interval &known) const {
  return {b,
          problem,
          intervals,
          item.rows,
          {item.rows.batch, keyHead, token, 1, item.schedule.getColumns()},
          isEdge,
          item.comparesIds,
          problem.masks.opaqueTerms.empty() ? Expr()
                                            : Expr(b, b.getI1Type(), 1),
          known};
}

Values Documents::loop(const Item &item, ValueRange none, Item::Step step,
                       Item::Join join) const {
  const Rows &rows = item.rows;
  int64_t columns = item.schedule.getColumns();
  Expr group = (b.dim(problem.q, 2) / b.dim(problem.k, 2).max(1)).toI32();
  Expr tile = rows.token / tokensPerTile, keyHead = rows.head / group;
  Interval all = item.getIntervals();
  Expr origins = wholes.get(rows).begin;
  if (legs) {
    Expr tiles = intervals.getOwnSide().length.ceilDiv(tokensPerTile);
    Expr number = rows.batch * tiles + tile, always(b, b.getI1Type(), 1);
    auto visit = [&](Expr i, ValueRange old) {
      auto [leg, own] = legs->find(number, i);
      Expr end = origins.eq(legs->get(leg, LegOrigin)).select(all.end, 0);
      Expr token = legs->get(leg, FirstKey) + own * columns;
      return step(getPairs(item, keyHead, token, always, {all.begin, end}),
                  old);
    };
    return buildFor(b, legs->countSteps(number), none, visit);
  }

  auto sweep = [&](Expr document, ValueRange state) {
    auto read = [&](Field field) {
      return b.read(records, {rows.batch, tile, document, b.i32(field)});
    };
    Expr origin = read(Origin);
    Interval known{all.begin, origins.eq(origin).select(all.end, 0)};
    Interval interior{read(InteriorBegin),
                      item.comparesIds.eq(0).select(read(InteriorEnd), 0)};
    auto visit = [&](Expr number, ValueRange old) {
      Expr token = number * columns + origin;
      Expr isEdge = (token < interior.begin) | (token + columns > interior.end);
      return step(getPairs(item, keyHead, token, isEdge, known), old);
    };
    Interval steps{(read(RangeBegin) - origin) / columns,
                   (read(RangeEnd) - origin).ceilDiv(columns)};
    return loopOverSteps(b, problem, steps, state, none, visit, join);
  };
  return buildFor(b, b.read(counts, {rows.batch, tile}), none, sweep);
}
