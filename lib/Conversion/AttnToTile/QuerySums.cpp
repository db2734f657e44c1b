//===- QuerySums.cpp - dQ, summed across work items -----------------------===//

#include "QuerySums.h"

#include "Kernels.h"
#include "attn/Dialect/Attn/IR/Scales.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;

/// Keys of E4M3 times this are below 1, so the sums have about the range of dS.
static constexpr double kHalfFactor = 0x1p-9;
/// Beyond so many keys, f16 would round away whole terms.
static constexpr int64_t kMostHalfKeys = 1 << 17;

/// In FP8, additions to f32 take longer than the products do. Where dS has only
/// E5M2's three bits, those of f16 are plenty. A tile that overflows is
/// repaired, and rows that are too long take the other method.
static bool hasHalfSums(const Problem &problem, tile::ScheduleAttr schedule) {
  return areTokenScales(problem.scales) && schedule.getLeastReach() &&
         isa<Float8E4M3FNType>(getElementTypeOrSelf(problem.k)) &&
         problem.target->hasCopyEngine;
}

QuerySums::QuerySums(TileBuilder &b, const Problem &problem, const Sweep &sweep,
                     tile::ScheduleAttr schedule,
                     const std::optional<Intervals> &ofQueries, bool hasDefects)
    : b(b), schedule(schedule), heads(sweep.getHeadsPerQueryTile()),
      tokens(schedule.getColumns() / heads),
      depth(getQueryGradDepth(problem, schedule)) {
  Expr batches = b.dim(problem.q, 0);
  if (schedule.getLeastReach()) {
    // With few tiles of keys, a sweep of the queries also fills the processors.
    Expr least = b.i32(schedule.getLeastReach());
    Expr areFew = sweep.countTiles().toI32() < b.countBlocks();
    choose(*ofQueries, batches, areFew.select(least * 2, least),
           hasHalfSums(problem, schedule) ? kMostHalfKeys : INT32_MAX);
    batches = used.onHost.select(batches, 0);
  }
  hasNarrowShares = dividesColumns(problem, schedule) &&
                    depth % (schedule.getGroups() * 64) != 0;
  // The runtime's own clearing cannot depend on the device, nor run beside
  // another kernel.
  clearsItself = used.onDevice || problem.target->hasSplitBarriers;
  // A last tile that is off the grid reaches into one more.
  Expr tiles =
      b.dim(problem.q, 1).ceilDiv(tokens) + int64_t{sweep.startsOffGrid()};
  Values sizes = {batches, b.dim(problem.q, 2) / heads,
                  tiles * schedule.getColumns()};
  if (hasDefects)
    defects = b.workspace(b.getF32Type(), sizes, /*zeroed=*/!clearsItself);
  sizes.push_back(Expr::index(b, getPaddedDepth(problem.q, schedule)));
  bool isHalf = hasHalfSums(problem, schedule);
  if (isHalf)
    factor = kHalfFactor;
  grads = b.workspace(isHalf ? Type(b.getF16Type()) : b.getF32Type(), sizes,
                      /*zeroed=*/!clearsItself);
}

void QuerySums::choose(const Intervals &ofQueries, Expr batches, Expr least,
                       int64_t mostKeys) {
  Expr keys = ofQueries.getOtherSide().length;
  if (!ofQueries.isTabulated()) {
    Expr reach = ofQueries.getUsualReach();
    used.onHost = (reach >= least) & (keys <= mostKeys);
    unused.onHost = (reach < least) | (keys > mostKeys);
    return;
  }

  // Evenly spaced queries vote, each with its distance from the least reach.
  // The margins cannot tie, since the first vote makes them odd. One
  // must win even if there are no queries, for the keys' gradients are zeros.
  constexpr int64_t kVotes = 512, kFarthest = 1 << 20;
  used.onHost = (keys >= least) & (keys <= mostKeys);
  Expr farthest = used.onHost.select(b.i32(kFarthest), 0);
  used.onDevice = b.workspace(b.getI32Type(), {}, /*zeroed=*/true);
  unused.onDevice = b.workspace(b.getI32Type(), {}, /*zeroed=*/true);
  Expr length = ofQueries.getOwnSide().length.toIndex();
  Expr queries = batches * length;
  b.launch("reach", Expr::index(b, kVotes), {}, [&](Expr item) {
    Expr reach = b.applyIf(queries > 0, b.i32(0), [&] {
      Expr query = queries * (item.toIndex() * 2 + 1) / (2 * kVotes);
      auto [begin, end] =
          ofQueries.get((query / length).toI32(), (query % length).toI32());
      return (end - begin).clamp(0, farthest);
    });
    Expr vote = (reach - least) * 2 + item.eq(0).select(b.i32(1), 0);
    b.update(arith::AtomicRMWKind::addi, vote, used.onDevice, {});
    b.update(arith::AtomicRMWKind::addi, vote * -1, unused.onDevice, {});
  });
}

void QuerySums::clear(Value queryGrad) const {
  if (!clearsItself)
    return;
  launch("clear", queryGrad, [&](const Rows &rows) {
    // Whole tiles of zeros are the same in any order.
    Values place = getPlace(rows);
    Rows own{b(place[0]), b(place[1]), b(place[2]), 1, rows.size()};
    Type element = getElementTypeOrSelf(grads);
    b.store(Expr(b,
                 VectorType::get({own.size(), attn::getDepth(grads)}, element),
                 0),
            grads, own);
    if (defects)
      b.store(b.filled(own.size(), 0), defects, own);
  });
}

void QuerySums::launch(StringRef kernel, Value queryGrad,
                       function_ref<void(const Rows &)> body) const {
  // Groups could store only whole panels of columns, so they take rows.
  tile::ScheduleAttr own = schedule;
  if (hasNarrowShares)
    own = Schedule{.rows = schedule.getColumns(),
                   .columns = schedule.getColumns(),
                   .storePanels = 2}
              .getAttr(b.getContext());
  b.launchOnTilesInReverse(kernel, own, queryGrad, heads, tokens, body);
}

Values QuerySums::getPlace(const Rows &rows) const {
  return {rows.batch, rows.head / heads, rows.token * heads};
}

void QuerySums::add(Expr tile, Expr rowDefects, const Rows &rows) const {
  Values place = getPlace(rows);
  tile::AccumulateOp::create(b, tile * factor, grads, place);
  if (rowDefects)
    tile::AccumulateOp::create(b, rowDefects, defects, place);
}

Expr QuerySums::collect(const Rows &rows) const {
  auto type = VectorType::get({rows.size(), depth}, b.getF32Type());
  return b(tile::CollectOp::create(b, type, grads, getPlace(rows))) *
         (1 / factor);
}

Expr QuerySums::collectDefects(const Rows &rows) const {
  auto type = VectorType::get(rows.size(), b.getF32Type());
  return b(tile::CollectOp::create(b, type, defects, getPlace(rows)));
}
