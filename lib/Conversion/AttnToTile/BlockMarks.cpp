//===- BlockMarks.cpp - A bit for each block of each tile -----------------===//
//
// Opaque terms are bounded over a span of up to 32 cells, and then over each
// cell of a span that this leaves undecided. Where bounds are loose, the pairs
// of the cells that are still undecided are tried; otherwise those count as
// partial.
//
//===----------------------------------------------------------------------===//

#include "BlockMarks.h"

#include "Extremes.h"
#include "MaskTerms.h"
#include "attn/Dialect/Attn/Transforms/Legality.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::attn;

bool mlir::attn::skipsGaps(const Problem &problem) {
  return problem.masks.querySegments && problem.target->hasElementAccess &&
         !problem.hints.fewQueries;
}

static Expr countSignificantBits(TileBuilder &b, Expr x) {
  return b.i32(32) - math::CountLeadingZerosOp::create(b, x).getResult();
}

Expr mlir::attn::findLowestBit(TileBuilder &b, Expr bits) {
  return countSignificantBits(b, bits & (bits * -1)) - 1;
}

/// The bits of `word` that stand for `cells`.
static Expr getBits(TileBuilder &b, Expr word, const Interval &cells) {
  constexpr int64_t kWidth = BlockMarks::kCellsPerWord;
  auto getBitsBelow = [&](Expr cell) {
    Expr count = (cell - word * kWidth).clamp(0, kWidth).to(b.getI64Type());
    return ((count.like(1) << count) - 1).toI32();
  };
  return getBitsBelow(cells.end) & (getBitsBelow(cells.begin) ^ -1);
}

/// Calls `visit` with the number of each bit that is set, carrying `state`.
static Values forEachBit(TileBuilder &b, Expr bits, ValueRange state,
                         function_ref<Values(Expr, ValueRange)> visit) {
  Values all(state);
  all.push_back(bits);
  all = buildWhile(
      b, all, [&](ValueRange at) -> Value { return b(at.back()).ne(0); },
      [&](ValueRange at) {
        Expr left = b(at.back());
        Values next = visit(findLowestBit(b, left), at.drop_back());
        next.push_back(left & (left - 1));
        return next;
      });
  all.pop_back();
  return all;
}

BlockMarks::BlockMarks(TileBuilder &b, const Problem &problem,
                       const Intervals &intervals, const WorkList &workList,
                       int64_t tileSize, int64_t blockSize)
    : b(b), problem(problem), intervals(intervals), workList(workList),
      axis(intervals.getAxis()), tileSize(tileSize), blockSize(blockSize),
      variesWithBatch(
          intervals.isTabulated() ||
          anyDependsOn(problem.masks.opaqueTerms, &PairArguments::batch)),
      variesWithHead(
          anyDependsOn(problem.masks.opaqueTerms, &PairArguments::head)) {
  batches = b.dim(problem.q, 0).toI32();
  heads = b.dim(problem.k, 2).toI32();
  if (!variesWithBatch)
    batches = batches.min(1);
  if (!variesWithHead)
    heads = heads.min(1);
  tiles = workList.getTiling().countNumbers();

  // The host has no op that counts bits.
  Expr length = intervals.getOtherSide().length;
  cellShift = b.i32(0);
  cellSize = b.i32(blockSize);
  for (int64_t reach = blockSize * kMostCells; reach < kSizeLimit; reach *= 2) {
    Expr isLonger = length > reach;
    cellShift = isLonger.select(cellShift + 1, cellShift);
    cellSize = isLonger.select(cellSize * 2, cellSize);
  }
  cells = length.ceilDiv(cellSize);
  words = cells.ceilDiv(kCellsPerWord);

  Expr places = countPlaces().toIndex();
  if (skipsGaps(problem))
    idMarks = b.workspace(b.getI32Type(), {places, words.toIndex()});
  if (problem.masks.opaqueTerms.empty())
    return;
  termMarks = b.workspace(b.getI32Type(),
                          {places, words.toIndex(), Expr::index(b, NumMaps)},
                          /*zeroed=*/true);
  LooseValues loose(problem.masks.opaqueTerms);
  markByBounds(loose);
  if (loose.any)
    markByTrial();
}

BlockMarks::Place BlockMarks::getPlace(Expr batch, Expr keyHead,
                                       Expr tile) const {
  if (!variesWithBatch)
    batch = b.i32(0);
  if (!variesWithHead)
    return {batch, b.i32(0), tile, batch * tiles + tile};
  return {batch, keyHead, tile, (batch * heads + keyHead) * tiles + tile};
}

void BlockMarks::launch(StringRef kernel, Expr parts,
                        function_ref<void(const Place &, Expr)> body) const {
  b.launch(kernel, countPlaces() * parts, {}, [&](Expr item) {
    Expr number = item / parts, flatHead = number / tiles;
    body({flatHead / heads, flatHead % heads, number % tiles, number},
         item % parts);
  });
}

Interval BlockMarks::getCells(const Interval &tokens) const {
  Expr any = tokens.begin < tokens.end;
  return {any.select(tokens.begin, 0) / cellSize,
          any.select(tokens.end, 0).ceilDiv(cellSize)};
}

Interval BlockMarks::getWords(const Interval &tokens) const {
  auto [begin, end] = getCells(tokens);
  return {begin / kCellsPerWord, end.ceilDiv(kCellsPerWord)};
}

Expr BlockMarks::countGroup() const {
  if (!variesWithHead)
    return b.i32(1);
  return (b.dim(problem.q, 2) / b.dim(problem.k, 2).max(1)).toI32();
}

//===----------------------------------------------------------------------===//
// Opaque terms
//===----------------------------------------------------------------------===//

void BlockMarks::markByBounds(const LooseValues &loose) const {
  bool holdsQueries = axis == Sequence::Queries;
  Sequence otherAxis = holdsQueries ? Sequence::Keys : Sequence::Queries;
  Expr length = intervals.getOwnSide().length, group = countGroup();
  // Where words are too few to keep the device busy, several items share each.
  int64_t mostItems = problem.target->lanesPerWarp ? 1 << 17 : 1 << 8;
  Expr allWords = countPlaces().toIndex() * words.toIndex();
  Expr spans = words, span = b.i32(kCellsPerWord);
  for (int64_t parts = 2; parts <= kCellsPerWord; parts *= 2) {
    Expr fits = allWords <= mostItems / parts;
    span = fits.select(kCellsPerWord / parts, span);
    spans = fits.select(words * parts, spans);
  }
  Expr spanSize = cellSize * span;
  auto tabulate = [&](Sequence along, Expr tokensPerSpan) {
    Expr tokens = along == axis ? length : intervals.getOtherSide().length;
    return Extremes(b, problem, loose.get(along), along,
                    {batches, heads * group, tokens, tokensPerSpan});
  };
  Extremes ofTiles = tabulate(axis, b.i32(tileSize));
  Extremes ofSpans = tabulate(otherAxis, spanSize);
  Extremes ofCells = tabulate(otherAxis, cellSize);

  launch("block_bounds", spans, [&](const Place &place, Expr number) {
    Expr first = place.tile * tileSize;
    Interval own{first, (first + tileSize).min(length)};
    Interval range = workList.getTile(place.batch, place.tile).range;
    // Narrows `maps`, the cells that must be visible and those that may be, by
    // what the terms are over `size` tokens from `begin`, which are `bits`.
    auto bound = [&](const Extremes &extremes, Expr begin, Expr size, Expr bits,
                     ValueRange maps) {
      Interval others = range.intersect({begin, begin + size});
      Values none = {b(maps[0]) | bits, b(maps[1]) & (bits ^ -1)};
      return buildFor(b, group, none, [&](Expr i, ValueRange old) -> Values {
        Expr head = place.head * group + i;
        MaskBounds bounds(b, problem, place.batch, head,
                          holdsQueries ? own : others,
                          holdsQueries ? others : own);
        ofTiles.bind(bounds, place.batch, head, first);
        extremes.bind(bounds, place.batch, head, begin);
        auto [must, may] = bounds.getAll(problem.masks.opaqueTerms);
        return {must.select(old[0], b(old[0]) & (bits ^ -1)),
                may.select(b(old[1]) | bits, old[1])};
      });
    };

    Expr firstCell = number * span, word = firstCell / kCellsPerWord;
    Expr inRange = getBits(
        b, word, getCells(range).intersect({firstCell, firstCell + span}));
    Values maps(2, b.i32(0));
    maps = buildIf(
        b, inRange.ne(0),
        [&] {
          return bound(ofSpans, number * spanSize, spanSize, inRange, maps);
        },
        maps);
    maps = forEachBit(b, (span > 1).select(b(maps[0]) ^ maps[1], 0), maps,
                      [&](Expr bit, ValueRange old) {
                        Expr cell = word * kCellsPerWord + bit;
                        return bound(ofCells, cell * cellSize, cellSize,
                                     b.i32(1) << bit, old);
                      });

    Expr undecided = b(maps[0]) ^ maps[1];
    mark(place, word, Visible, b(maps[loose.any ? 0 : 1]));
    mark(place, word, loose.any ? Undecided : Hidden, undecided);
  });
}

void BlockMarks::mark(const Place &place, Expr word, Map map, Expr bits) const {
  buildWhen(b, bits.ne(0), [&] {
    b.update(arith::AtomicRMWKind::ori, bits, termMarks,
             {place.number, word, b.i32(map)});
  });
}

void BlockMarks::tryCells(
    const Place &place, const Interval &others, Expr share,
    function_ref<std::pair<Expr, Trials>(Expr)> listTrials) const {
  // A GPU hides the latency of a function's reads by making several at once.
  int64_t together = problem.target->lanesPerWarp ? 4 : 1;
  Expr group = countGroup();
  auto tryCell = [&](Expr word, Expr bit) {
    auto [count, getTrial] =
        listTrials((word * kCellsPerWord + bit) * cellSize);
    Expr flag = b.i32(1) << bit;
    Values marks(2, b.i32(0));
    marks = buildFor(b, group, marks, [&](Expr i, ValueRange before) {
      auto add = [&](Expr batch, ValueRange old) {
        Values next(old);
        for (int64_t n : llvm::seq(together)) {
          auto [own, other, isMet] =
              getTrial((batch * together + n).min(count - 1));
          Evaluator::Pair pair{
              {place.batch}, {place.head * group + i}, {own}, {other}};
          if (axis == Sequence::Keys)
            std::swap(pair.query, pair.key);
          Expr shows =
              Evaluator(b, problem, pair).getAll(problem.masks.opaqueTerms);
          next = {(isMet & shows).select(flag, next[Visible]),
                  (isMet & ~shows).select(flag, next[Hidden])};
        }
        return next;
      };
      return buildFor(b, count.ceilDiv(together), before, add);
    });
    for (Map map : {Visible, Hidden})
      mark(place, word, map, b(marks[map]));
  };

  Interval met = getWords(others);
  buildFor(b, met.end - met.begin, {}, [&](Expr i, ValueRange) {
    Expr word = met.begin + i;
    Expr bits = b.read(termMarks, {place.number, word, b.i32(Undecided)});
    return forEachBit(b, bits & share, {}, [&](Expr bit, ValueRange) {
      tryCell(word, bit);
      return Values();
    });
  });
}

void BlockMarks::markByTrial() const {
  // A GPU needs more threads than there are tokens, so a token's cells are
  // dealt out to several, each of which takes these bits of every word.
  bool deals = problem.target->lanesPerWarp != 0;
  int64_t parts = deals ? 16 : 1, share = deals ? 0x10001 : -1;
  // Its lanes always take keys, which are usually neighbours in memory.
  bool crosses = deals && axis == Sequence::Queries;
  int64_t lanes = crosses ? blockSize : tileSize;
  launch(
      "block_trials", b.i32(lanes * parts), [&](const Place &place, Expr item) {
        Expr lane = item % lanes, bits = b.i32(share) << (item / lanes);
        Expr first = place.tile * tileSize,
             last = intervals.getOwnSide().length - 1;
        if (crosses) {
          Expr lastKey = intervals.getOtherSide().length - 1;
          auto listQueries = [&](Expr begin) -> std::pair<Expr, Trials> {
            return {b.i32(tileSize) << cellShift, [&, begin](Expr n) -> Trial {
                      Expr query = (first + n % tileSize).min(last);
                      Expr key = n / tileSize * blockSize + begin + lane;
                      Interval seen = intervals.get(place.batch, query);
                      return {query, key.min(lastKey),
                              (key >= seen.begin) & (key < seen.end)};
                    }};
          };
          return tryCells(place,
                          workList.getTile(place.batch, place.tile).range, bits,
                          listQueries);
        }
        Expr token = (first + lane).min(last);
        Interval interval = intervals.get(place.batch, token);
        tryCells(
            place, interval, bits, [&](Expr begin) -> std::pair<Expr, Trials> {
              Interval others = interval.intersect({begin, begin + cellSize});
              return {(others.end - others.begin).max(0),
                      [&, others](Expr n) -> Trial {
                        return {token, others.begin + n,
                                Expr(b, b.getI1Type(), 1)};
                      }};
            });
      });
}

//===----------------------------------------------------------------------===//
// Segment ids
//===----------------------------------------------------------------------===//

void BlockMarks::markIds(const Place &place, const WorkItem &tile,
                         const SegmentIndex &index) const {
  const Side &own = intervals.getOwnSide();
  auto forEachOwnRun = [&](ValueRange state,
                           function_ref<Values(Expr, ValueRange)> visit) {
    Expr first = tile.tokens.begin;
    Expr count = tile.tokens.end.min(own.length) - first;
    return buildFor(b, count, state, [&](Expr i, ValueRange old) {
      Expr id = b.read(own.segments, {tile.batch, first + i});
      Expr before = b.read(own.segments, {tile.batch, first + (i - 1).max(0)});
      return buildIf(
          b, i.eq(0) | id.ne(before), [&] { return visit(id, old); }, old);
    });
  };

  // With many more runs than cells, few cells would be left out.
  constexpr int64_t kMostRunsPerCell = 4;
  Interval touched = getCells(tile.range);
  Expr allowed = (touched.end - touched.begin) * kMostRunsPerCell;
  Values left = forEachOwnRun(allowed, [&](Expr id, ValueRange old) {
    auto spend = [&]() -> Values {
      return {b(old[0]) - index.find(tile.batch, id).runs};
    };
    return buildIf(b, b(old[0]) >= 0, spend, old);
  });
  Expr followsRuns = b(left[0]) >= 0;
  Interval met = getWords(tile.range);
  buildFor(b, met.end - met.begin, {}, [&](Expr i, ValueRange) {
    b.write(followsRuns.select(0, b.i32(-1)), idMarks,
            {place.number, met.begin + i});
    return Values();
  });

  // A run goes on into the next cell only if that cell's first token is its.
  auto markRun = [&](Expr id, Expr begin) {
    auto hasId = [&](ValueRange token) -> Value {
      Expr other = b.read(intervals.getOtherSide().segments,
                          {tile.batch, b(token[0]).min(tile.range.end - 1)});
      return (b(token[0]) < tile.range.end) &
             other.to(b.getI64Type()).eq(id.to(b.getI64Type()));
    };
    auto mark = [&](ValueRange token) -> Values {
      Expr cell = b(token[0]) / cellSize;
      Values word = {place.number, cell / kCellsPerWord};
      b.write(b.read(idMarks, word) | (b.i32(1) << cell % kCellsPerWord),
              idMarks, word);
      return {(cell + 1) * cellSize};
    };
    buildWhile(b, begin.max(tile.range.begin), hasId, mark);
  };
  buildWhen(b, followsRuns & (tile.range.begin < tile.range.end), [&] {
    forEachOwnRun({}, [&](Expr id, ValueRange) {
      index.forEachRun(tile.batch, id, [&](Expr begin) { markRun(id, begin); });
      return Values();
    });
  });
}

std::pair<Expr, Expr> BlockMarks::getBlock(const Place &place,
                                           Expr block) const {
  Expr cell = block >> cellShift;
  auto isSet = [&](Map map) {
    Expr bits =
        b.read(termMarks, {place.number, cell / kCellsPerWord, b.i32(map)});
    return (bits >> cell % kCellsPerWord & 1).ne(0);
  };
  return {isSet(Visible), isSet(Hidden)};
}

Values BlockMarks::forEachWord(
    const Place &place, const WorkItem &tile, ValueRange state,
    function_ref<Values(Expr, const Word &, ValueRange)> visit) const {
  Interval touched = getCells(tile.range), met = getWords(tile.range);
  return buildFor(b, met.end - met.begin, state, [&](Expr i, ValueRange old) {
    Expr word = met.begin + i;
    Expr visible = getBits(b, word, touched), hidden = b.i32(0);
    if (termMarks) {
      visible =
          visible & b.read(termMarks, {place.number, word, b.i32(Visible)});
      hidden = b.read(termMarks, {place.number, word, b.i32(Hidden)});
    }
    if (idMarks)
      visible = tile.comparesIds.ne(0).select(
          visible & b.read(idMarks, {place.number, word}), visible);
    return visit(word * kCellsPerWord, {visible, visible & (hidden ^ -1)}, old);
  });
}
