//===- Sweep.cpp - The loop nest of an attention kernel -------------------===//

#include "Sweep.h"

#include "Kernels.h"
#include "Repairs.h"
#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;
using tile::ScheduleAttr;

/// A tile of FP8 that may be read transposed starts at a multiple of this.
static constexpr int64_t kTransposedRun = 16;
/// The rows of a shared sum that a warp adds to.
static constexpr int64_t kStrip = 16;

Sweep::Sweep(TileBuilder &b, const Problem &problem, const Intervals &intervals,
             ScheduleAttr schedule)
    : Sweep(b, problem, intervals, schedule,
            HeadPacking::choose(problem, intervals.getAxis(), schedule)) {}

Sweep::Sweep(TileBuilder &b, const Problem &problem, const Intervals &intervals,
             ScheduleAttr schedule, HeadPacking packing)
    : b(b), problem(problem), intervals(intervals), axis(intervals.getAxis()),
      schedule(schedule), packing(packing),
      tilesPerGroup(
          (b.dim(problem.q, 2) / b.dim(problem.k, 2).max(1) / packing.period)
              .toI32()),
      workList(b, intervals, getWorkShape()) {
  if (HeadPacking others = packing.getRest(); others.count)
    rest = std::make_unique<Sweep>(b, problem, intervals, schedule, others);
  if (!BlockList::isNeeded(problem))
    return;
  bool holdsQueries = axis == Sequence::Queries;
  blockList.emplace(b, problem, intervals, workList,
                    schedule.getRows() / (holdsQueries ? packing.count : 1),
                    schedule.getColumns() / (holdsQueries ? 1 : packing.count));
}

static bool hasWindow(const Problem &problem) {
  return problem.masks.band.left && problem.masks.band.right;
}

/// Only a persistent kernel passes over the tiles that have no tokens for free.
bool Sweep::mayCutTiles() const {
  // Tiles of fewer queries waste too little at a document's edges.
  constexpr int64_t kFewestQueries = 128;
  bool pays = axis == Sequence::Keys ||
              schedule.getRows() / packing.count >= kFewestQueries;
  return pays && intervals.isTabulated() && isPersistent() &&
         problem.functions.empty() && !intervals.hasFunctions() &&
         !hasWindow(problem) && !problem.isInvariant &&
         !problem.hints.fewQueries;
}

bool Sweep::isPersistent() const {
  return problem.target->hasSplitBarriers && !schedule.getSynchronous();
}

WorkList::Shape Sweep::getWorkShape() const {
  int64_t rowBytes = (getDepth(problem.q) + getDepth(problem.v)) *
                     getElementTypeOrSelf(problem.q).getIntOrFloatBitWidth() /
                     8;
  Expr headBytes = intervals.getOtherSide().length.toIndex() * rowBytes;
  Expr fitting = headBytes.like(schedule.getSetKib() * 1024) / headBytes.max(1);
  Expr batches = b.dim(problem.q, 0), tiles = tilesPerGroup.toIndex().max(1);
  Expr processors = problem.target->hasFixedGrid
                        ? Expr()
                        : b.countBlocks(schedule.getBlocks());
  constexpr int64_t kMostHeads = 1 << 30;
  if (axis == Sequence::Queries) {
    WorkList::Shape shape{batches, b.dim(problem.q, 2) / packing.period,
                          (fitting.max(1) * tiles).min(kMostHeads),
                          schedule.getRows() / packing.count, processors};
    if (mayCutTiles())
      shape.granule = 1;
    return shape;
  }
  WorkList::Shape shape{
      batches, b.dim(problem.k, 2),
      (fitting / (tiles * packing.count)).clamp(1, kMostHeads),
      schedule.getRows(), processors};
  if (mayCutTiles())
    shape.granule = problem.scales ? kTransposedRun : 1;
  if (!problem.target->lanesPerWarp || !schedule.getReverse())
    return shape;
  shape.itemsPerSet = Expr::index(b, schedule.getSetKib() * 1024) /
                      (tiles * (packing.count * schedule.getRows() * rowBytes));
  // Narrow heads seldom fill the cache.
  constexpr int64_t kWidestNarrowHead = 64;
  shape.mayMirror = getDepth(problem.q) > kWidestNarrowHead;
  return shape;
}

/// Items of one length run in waves.
Expr Sweep::countOccupiedRows() const {
  Expr wave = b.countBlocks(schedule.getBlocks()).toIndex();
  Expr tiles = intervals.isTriangular()
                   ? countTriangularTime(countTiles(), wave)
                   : countTiles().ceilDiv(wave) * wave;
  return tiles * schedule.getRows();
}

Expr Sweep::outruns(const Sweep &shorter) const {
  if (intervals.isTabulated()) {
    // In fewer waves, the longest document's items would set the time.
    constexpr int64_t kFewestWaves = 6;
    Expr wave = b.countBlocks(schedule.getBlocks()).toIndex();
    return b.dim(problem.q, 0) * b.dim(problem.q, 1) * b.dim(problem.q, 2) >=
           wave * (kFewestWaves * schedule.getRows());
  }
  // What a row costs in the shorter tiles, where a tall one's costs 100.
  int64_t cost = shorter.schedule.getBlocks() > 1 ? 120 : 105;
  return (intervals.getUsualReach() >= schedule.getLeastReach()) &
         (countOccupiedRows() * 100 <= shorter.countOccupiedRows() * cost);
}

Expr Sweep::split(bool hasCompany) {
  assert(axis == Sequence::Keys && "queries have items enough");
  splits.emplace(b, intervals, workList, blockList ? &*blockList : nullptr,
                 Splits::Shape{b.countBlocks(schedule.getBlocks()),
                               b.dim(problem.k, 2).toI32(),
                               tilesPerGroup * packing.count,
                               schedule.getRows(), hasCompany});
  return splits->countSlots();
}

std::pair<WorkItem, Share> Sweep::findWork(Expr position, Expr parts) const {
  auto getWhole = [&](Expr number) {
    return blockList && blockList->ordersWork() ? blockList->getItem(number)
                                                : workList[number];
  };
  if (parts)
    return {getWhole(position / parts), {position % parts, parts}};
  if (!splits) {
    if (mayCutTiles())
      tile::LimitOp::create(b, workList.countRealItems());
    return {getWhole(position), {b.i32(0)}};
  }
  if (isPersistent())
    if (Expr limit = splits->countRealItems())
      tile::LimitOp::create(b, limit);
  return splits->find(position, getWhole);
}

void Sweep::launch(StringRef kernel, function_ref<void(const Item &)> body,
                   Expr parts) const {
  if (!rest)
    return launchOwnHeads(kernel, body, parts);
  b.launchAsTeam([&] {
    launchOwnHeads(kernel, body, parts);
    rest->launchOwnHeads(kernel, body, parts);
  });
}

void Sweep::launchOwnHeads(StringRef kernel,
                           function_ref<void(const Item &)> body,
                           Expr parts) const {
  constexpr int64_t kDeepestWithRoom = 128;
  bool hasRoom = problem.target->hasAsyncProducts() &&
                 !schedule.getSynchronous() && !problem.scales &&
                 getDepth(problem.q) <= kDeepestWithRoom;
  Expr items = splits  ? splits->countItems()
               : parts ? workList.size() * parts.toIndex()
                       : workList.size();
  b.launch(kernel, items, schedule, [&](Expr position) {
    auto [item, share] = findWork(position, parts);
    std::optional<BlockList::List> list;
    if (blockList) {
      list = blockList->find(
          item, axis == Sequence::Keys ? item.head : item.head / tilesPerGroup);
      item = list->item;
    }
    if (share.slot)
      for (Expr *bound : {&item.range.begin, &item.range.end})
        *bound = share.slot.ne(Share::kIdle).select(*bound, 0);
    HeadPacking own = axis == Sequence::Queries ? packing : HeadPacking();
    Rows rows{item.batch, item.head * own.period + own.first, item.tokens.begin,
              own.count, schedule.getRows() / own.count};
    if (mayCutTiles())
      rows.end = item.tokens.end.min(intervals.getOwnSide().length);
    // Reading ahead hides a table's latency from short items. It takes
    // registers, which a sweep with two sums seldom has.
    Interval known;
    if (intervals.isTabulated() && (axis == Sequence::Queries || hasRoom))
      known = intervals.get(rows);
    auto getIntervals = [&] {
      return known.begin ? known : intervals.get(rows);
    };
    auto loop = [&](ValueRange state, Item::Step step) {
      auto visit = [&](const Rows &streamed, ValueRange old) {
        Pairs pairs{b,  problem,          intervals, rows, streamed,
                    {}, item.comparesIds, {},        known};
        auto lookUp = [&] { return blockList->get(*list, streamed.token); };
        auto findToken = [&] { return lookUp().firstToken; };
        Expr token = streamed.token;
        if (list) {
          BlockList::Block block = lookUp();
          pairs.streamed.token = block.firstToken;
          pairs.isPartial = block.isPartial;
          // An item that lists blocks for its ids has no interior.
          if (block.isPartial)
            token = block.firstToken;
          else
            pairs.findToken = findToken;
        }
        pairs.isEdge = (token < item.interior.begin) |
                       (token + streamed.tokens > item.interior.end);
        return step(pairs, old);
      };
      return loopOverRange(item, share, state, visit);
    };
    body({rows, schedule, !usesRepairs(problem), position, share,
          item.comparesIds, getIntervals, loop});
  });
}

/// Under a window, neighbouring items reach the same queries some steps apart,
/// and the cache may lose them and their sums by then. So each item goes round
/// its range from the one multiple of its length, and they keep in step.
bool Sweep::goesRound() const {
  return axis == Sequence::Keys && !problem.target->hasFixedGrid &&
         hasWindow(problem);
}

bool Sweep::startsOffGrid() const {
  return axis == Sequence::Keys && packing.count == 1 &&
         intervals.isTabulated() && problem.target->hasCopyEngine &&
         !schedule.getSynchronous() && !problem.scales;
}

Sweep::Steps Sweep::planSteps(const WorkItem &item, const Share &share,
                              int64_t tokens) const {
  // Keys start right at the range. Items share the sums of their queries, whose
  // tiles therefore keep to a grid, or at least to the sums' strips.
  bool streamsQueries = axis == Sequence::Keys;
  Expr begin = item.range.begin;
  if (startsOffGrid())
    begin = begin / kStrip * kStrip;
  else if (streamsQueries || problem.target->needsAlignedBoxes)
    begin = begin / tokens * tokens;
  else if (problem.scales)
    begin = begin / kTransposedRun * kTransposedRun;

  // Parts that take turns keep in step with other tiles' parts, and so share
  // the cache. Off the grid, or beside the descriptors of bounded boxes, there
  // is no register for their stride.
  bool takeTurns = streamsQueries && share.parts && !goesRound() &&
                   !startsOffGrid() && !problem.target->boxBytes;
  auto [skipped, count] = takePart((item.range.end - begin).ceilDiv(tokens),
                                   takeTurns ? Share() : share);
  begin = begin + skipped * tokens;
  Expr first = begin, last = begin + (count - 1) * tokens;
  if (schedule.getReverse())
    std::swap(first, last);
  Expr stride = b.i32(schedule.getReverse() ? -tokens : tokens);
  if (Expr isMirrored = item.isMirrored) {
    first = isMirrored.select(last, first);
    stride = isMirrored.select(stride * -1, stride);
  }
  if (takeTurns)
    return {first + share.part * stride, stride * share.parts,
            (count - share.part).max(0).ceilDiv(share.parts)};
  if (!goesRound())
    return {first, stride, count};

  const Band &band = problem.masks.band;
  Expr length = count.max(1) * tokens;
  Expr isWhole = length.toIndex() - band.getLeft(b) >= band.getRight(b);
  Expr toMultiple = (length - begin / tokens * tokens % length) % length;
  return {isWhole.select(begin + toMultiple, first), stride, count, last,
          first};
}

Values Sweep::loopOverRange(const WorkItem &item, const Share &share,
                            ValueRange state, Visit visit) const {
  int64_t heads = axis == Sequence::Keys ? packing.count : 1;
  int64_t tokens = schedule.getColumns() / heads;
  Steps steps = planSteps(item, share, tokens);
  auto step = [&](Expr head, Expr token, ValueRange carried) {
    return visit({item.batch, head, token, heads, tokens}, carried);
  };
  if (axis == Sequence::Queries) {
    Expr head = item.head / tilesPerGroup;
    return buildFor(b, steps.count, state, [&](Expr i, ValueRange carried) {
      return step(head, steps.start + i * steps.stride, carried);
    });
  }

  // One loop takes all the query heads of a KV head, so that their gradients
  // meet in registers. Heads go fastest, so that items of different lengths
  // pass the same queries at the same time.
  Expr group = tilesPerGroup * heads, firstHead = item.head * group;
  Expr count = steps.count * tilesPerGroup;
  if (problem.target->hasFixedGrid) {
    Expr period = tilesPerGroup.max(1);
    return buildFor(b, count, state, [&](Expr i, ValueRange carried) {
      return step(firstHead + i % period,
                  steps.start + i / period * steps.stride, carried);
    });
  }

  // Counting is cheaper than dividing, where a load may depend on a count.
  Values all(state);
  all.append({firstHead, steps.start});
  Expr endHead = firstHead + group;
  Values results = buildFor(b, count, all, [&](Expr, ValueRange carried) {
    Expr head = b(carried[state.size()]), token = b(carried.back());
    Values next = step(head, token, carried.drop_back(2));
    Expr following = token + steps.stride;
    if (steps.wrapsAfter)
      following = token.eq(steps.wrapsAfter).select(steps.wrapsTo, following);
    head = head + heads;
    Expr isDone = head.eq(endHead);
    next.append(
        {isDone.select(head - group, head), isDone.select(following, token)});
    return next;
  });
  results.pop_back_n(2);
  return results;
}
