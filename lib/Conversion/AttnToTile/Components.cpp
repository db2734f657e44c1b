//===- Components.cpp - The tokens that visible pairs link ----------------===//
//
// Ids and offsets name their documents. Those of a mask function are the
// connected components of its visible pairs, which a union-find gives.
//
//===----------------------------------------------------------------------===//

#include "Components.h"

#include "BlockMarks.h"
#include "MaskTerms.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;

namespace {
/// Disjoint sets that many items may join at once. A node's parent only ever
/// falls, so a root is the least of its set, and a stale read is harmless.
class Forest {
public:
  /// `links` is [batch, head, node], and starts as zeros.
  Forest(TileBuilder &b, Value links, Expr batch, Expr head)
      : b(b), links(links), batch(batch), head(head),
        size(b.dim(links, 2).toI32()) {}

  /// Whether the node has been joined to any, itself included.
  Expr isTouched(Expr node) const { return read(node).ne(0); }
  void touch(Expr node) const { lower(node, node); }
  Expr getParent(Expr node) const { return node.min(size - read(node)); }
  Expr findRoot(Expr node) const;
  /// Gives a common ancestor.
  Expr join(Expr first, Expr second) const;

private:
  Expr read(Expr node) const { return b.read(links, {batch, head, node}); }
  /// Gives the old parent.
  Expr lower(Expr node, Expr parent) const {
    return node.min(size - b.update(arith::AtomicRMWKind::maxs, size - parent,
                                    links, {batch, head, node}));
  }
  auto differ() const {
    return [this](ValueRange x) -> Value { return b(x[0]).ne(x[1]); };
  }

  TileBuilder &b;
  Value links;
  Expr batch, head, size;
};
} // namespace

Expr Forest::findRoot(Expr node) const {
  // Each node on the way is hung from its grandparent.
  auto climb = [&](ValueRange at) -> Values {
    Expr above = getParent(b(at[1]));
    buildWhen(b, above.ne(at[1]), [&] { lower(b(at[0]), above); });
    return {at[1], above};
  };
  return b(buildWhile(b, {node, getParent(node)}, differ(), climb)[0]);
}

Expr Forest::join(Expr first, Expr second) const {
  // If the greater was no root after all, its old parent is joined in turn.
  auto hang = [&](ValueRange roots) -> Values {
    Expr high = b(roots[0]).max(roots[1]), low = b(roots[0]).min(roots[1]);
    Expr old = lower(high, low);
    return {findRoot(old.eq(high).select(low, old)), findRoot(low)};
  };
  return b(
      buildWhile(b, {findRoot(first), findRoot(second)}, differ(), hang)[0]);
}

static Expr hasOneId(TileBuilder &b, const Intervals &intervals, Expr batch,
                     Expr own, Expr other) {
  auto read = [&](const Side &side, Expr token) {
    return b.read(side.segments, {batch, token}).to(b.getI64Type());
  };
  return read(intervals.getOwnSide(), own)
      .eq(read(intervals.getOtherSide(), other));
}

/// Writes the labels of one axis. `label` takes the batch, the head and the
/// token, and with `sharesHeads` serves all heads at once.
static void writeLabels(TileBuilder &b, const Problem &problem, Sequence axis,
                        Value documents, bool sharesHeads,
                        function_ref<Expr(Expr, Expr, Expr)> label) {
  Expr queries = b.dim(problem.q, 1).toI32();
  Expr length = axis == Sequence::Keys ? b.dim(problem.k, 1).toI32() : queries;
  Expr all = b.dim(documents, 1).toI32(),
       heads = sharesHeads ? all.min(1) : all;
  Expr items = b.dim(documents, 0).toI32() * heads * length;
  b.launch("documents", items, {}, [&](Expr item) {
    Expr token = item % length, row = item / length;
    Expr batch = row / heads, head = row % heads;
    Expr found = label(batch, head, token);
    Expr place = axis == Sequence::Keys ? queries + token : token;
    buildFor(b, sharesHeads ? all : b.i32(1), {}, [&](Expr i, ValueRange) {
      b.write(found, documents, {batch, head + i, place});
      return Values();
    });
  });
}

static void labelSegments(TileBuilder &b, const Problem &problem,
                          Value documents) {
  Intervals ofQueries(b, problem, Sequence::Queries);
  Intervals ofKeys(b, problem, Sequence::Keys);
  for (const Intervals *intervals : {&ofQueries, &ofKeys}) {
    const Side &own = intervals->getOwnSide();
    auto findFirstKey = [&](Expr batch, Expr token) {
      if (own.segments)
        return ofQueries.getSegmentIndex()
            ->find(batch, b.read(own.segments, {batch, token}))
            .begin;
      if (!own.offsets)
        return b.i32(0);
      Expr count = b.dim(own.offsets, 0).toI32();
      Expr next = countOffsetsUpTo(b, own.offsets, count, token);
      return b.read(problem.masks.keyOffsets, next - 1).max(0).toI32();
    };
    auto label = [&](Expr batch, Expr, Expr token) {
      Interval met = intervals->get(batch, token);
      // The interval of an id that recurs may hold only other ids.
      auto isForeign = [&](ValueRange at) -> Value {
        return (b(at[0]) < met.end) & ~hasOneId(b, *intervals, batch, token,
                                                b(at[0]).min(met.end - 1));
      };
      auto advance = [&](ValueRange at) -> Values { return {b(at[0]) + 1}; };
      return b.applyIf(met.begin < met.end, b.i32(-1), [&] {
        Expr first = own.segments
                         ? b(buildWhile(b, met.begin, isForeign, advance)[0])
                         : met.begin;
        return (first < met.end).select(findFirstKey(batch, token), -1);
      });
    };
    writeLabels(b, problem, intervals->getAxis(), documents,
                /*sharesHeads=*/true, label);
  }
}

namespace {
/// The forest's nodes are the keys and then the queries, so that each root is
/// a key. An item takes one key, and the blocks of queries that may see it.
class Linker {
public:
  Linker(TileBuilder &b, const Problem &problem);

  void label(Value documents) const;

private:
  static constexpr int64_t kTileSize = 64;

  void linkBlocks(const BlockMarks::Place &place, Expr item, int64_t parts);
  /// Links a key with each query that sees it.
  void linkPairs(const BlockMarks::Place &place, Expr key,
                 const Interval &queries);
  /// The same where all of a tile's keys meet all the queries.
  void linkWhole(const BlockMarks::Place &place, Expr key, Expr rank,
                 const Interval &queries);

  TileBuilder &b;
  const Problem &problem;
  Intervals intervals{b, problem, Sequence::Keys};
  WorkList tiles{
      b,
      intervals,
      {b.dim(problem.q, 0), Expr::index(b, 1), Expr::index(b, 1), kTileSize}};
  BlockMarks marks{b, problem, intervals, tiles, kTileSize, kTileSize};
  bool variesWithHead =
      anyDependsOn(problem.masks.opaqueTerms, &PairArguments::head);
  Expr keys = intervals.getOwnSide().length;
  Value links;
};
} // namespace

Linker::Linker(TileBuilder &b, const Problem &problem)
    : b(b), problem(problem) {
  links = b.workspace(b.getI32Type(),
                      {b.dim(problem.q, 0),
                       variesWithHead ? b.dim(problem.k, 2) : Expr::index(b, 1),
                       b.dim(problem.q, 1) + b.dim(problem.k, 1)},
                      /*zeroed=*/true);
  // A GPU needs more threads than there are keys.
  int64_t parts = problem.target->lanesPerWarp ? 16 : 1;
  marks.launch("links", b.i32(kTileSize * parts),
               [&](const BlockMarks::Place &place, Expr item) {
                 linkBlocks(place, item, parts);
               });
}

void Linker::linkBlocks(const BlockMarks::Place &place, Expr item,
                        int64_t parts) {
  WorkItem tile = tiles.getTile(place.batch, place.tile);
  Expr rank = item % kTileSize, key = (tile.tokens.begin + rank).min(keys - 1);
  Interval met = intervals.get(place.batch, key);
  Expr size = b.i32(kTileSize) << marks.getCellShift();
  auto visit = [&](Expr firstCell, const BlockMarks::Word &word, ValueRange) {
    Expr count = b.i32(BlockMarks::kCellsPerWord / parts);
    return buildFor(b, count, {}, [&](Expr i, ValueRange) {
      Expr bit = i * parts + item / kTileSize;
      buildWhen(b, ((word.visible >> bit) & 1).ne(0), [&] {
        Expr begin = (firstCell + bit) * size;
        Interval cell{begin, begin + size};
        Expr isWhole = ((word.full >> bit) & 1).ne(0) &
                       (cell.begin >= tile.interior.begin) &
                       (cell.end <= tile.interior.end) & tile.comparesIds.eq(0);
        buildWhen(b, isWhole, [&] { linkWhole(place, key, rank, cell); });
        buildWhen(b, ~isWhole,
                  [&] { linkPairs(place, key, met.intersect(cell)); });
      });
      return Values();
    });
  };
  marks.forEachWord(place, tile, {}, visit);
}

void Linker::linkWhole(const BlockMarks::Place &place, Expr key, Expr rank,
                       const Interval &queries) {
  Forest forest(b, links, place.batch, place.head);
  buildWhen(b, ~forest.isTouched(key), [&] { forest.touch(key); });
  Expr first = keys + queries.begin;
  Expr count = (queries.end - queries.begin) / kTileSize;
  buildFor(b, count + 1, {}, [&](Expr i, ValueRange) {
    forest.join(key, (i < count).select(first + i * kTileSize + rank, first));
    return Values();
  });
}

void Linker::linkPairs(const BlockMarks::Place &place, Expr key,
                       const Interval &queries) {
  Forest forest(b, links, place.batch, place.head);
  Expr group = variesWithHead
                   ? (b.dim(problem.q, 2) / b.dim(problem.k, 2).max(1)).toI32()
                   : b.i32(1);
  auto isVisible = [&](Expr query) {
    auto addHead = [&](Expr i, ValueRange any) -> Values {
      Evaluator::Pair pair{
          {place.batch}, {place.head * group + i}, {query}, {key}};
      return {Evaluator(b, problem, pair).getAll(problem.masks.opaqueTerms) |
              any[0]};
    };
    Expr shows(b, b.getI1Type(), problem.masks.opaqueTerms.empty());
    if (!problem.masks.opaqueTerms.empty())
      shows = b(buildFor(b, group, shows, addHead)[0]);
    return problem.masks.querySegments
               ? shows & hasOneId(b, intervals, place.batch, key, query)
               : shows;
  };
  // Soon nearly every query hangs from the root that the key has, too.
  auto addQuery = [&](Expr i, ValueRange root) -> Values {
    Expr query = queries.begin + i, node = keys + query;
    Expr isApart = isVisible(query) & forest.getParent(node).ne(root[0]);
    return {
        b.applyIf(isApart, root[0], [&] { return forest.join(key, node); })};
  };
  Expr root = b(buildFor(b, (queries.end - queries.begin).max(0), b.i32(-1),
                         addQuery)[0]);
  buildWhen(b, (root >= 0) & ~forest.isTouched(key),
            [&] { forest.touch(key); });
}

void Linker::label(Value documents) const {
  for (Sequence axis : {Sequence::Queries, Sequence::Keys})
    writeLabels(
        b, problem, axis, documents, /*sharesHeads=*/!variesWithHead,
        [&](Expr batch, Expr head, Expr token) {
          BlockMarks::Place place = marks.getPlace(batch, head, b.i32(0));
          Forest forest(b, links, place.batch, place.head);
          Expr node = axis == Sequence::Keys ? token : keys + token;
          return forest.isTouched(node).select(forest.findRoot(node), -1);
        });
}

void mlir::attn::labelDocuments(TileBuilder &b, const Problem &given,
                                Value documents) {
  // A plan lacks the index of the ids, and the hulls of ids are not worth
  // thinning out for one visit.
  Problem problem = given;
  problem.masks.queryPlan = problem.masks.keyPlan = {};
  problem.hints.fewQueries = true;
  if (problem.functions.masks.empty() &&
      !(problem.masks.querySegments && problem.masks.queryOffsets))
    labelSegments(b, problem, documents);
  else
    Linker(b, problem).label(documents);
}
