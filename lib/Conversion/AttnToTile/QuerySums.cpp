//===- QuerySums.cpp - dQ, summed across work items -----------------------===//

#include "QuerySums.h"

#include "Kernels.h"

using namespace mlir;
using namespace mlir::attn;

QuerySums::QuerySums(TileBuilder &b, const Problem &problem, const Sweep &sweep,
                     tile::ScheduleAttr schedule,
                     const std::optional<Intervals> &ofQueries, bool hasDefects)
    : b(b), schedule(schedule), heads(sweep.getHeadsPerQueryTile()),
      tokens(schedule.getColumns() / heads),
      depth(getQueryGradDepth(problem, schedule)) {
  Expr batches = b.dim(problem.q, 0);
  if (schedule.getLeastReach()) {
    choose(*ofQueries, batches);
    batches = used.onHost.select(batches, 0);
  }
  Values sizes = {batches, b.dim(problem.q, 2) / heads,
                  b.dim(problem.q, 1).ceilDiv(tokens),
                  Expr::index(b, schedule.getColumns())};
  if (hasDefects)
    defects = b.workspace(b.getF32Type(), sizes, /*zeroed=*/true);
  sizes.push_back(Expr::index(b, getPaddedDepth(problem.q, schedule)));
  grads = b.workspace(b.getF32Type(), sizes, /*zeroed=*/!used.onDevice);
}

void QuerySums::choose(const Intervals &ofQueries, Expr batches) {
  int64_t least = schedule.getLeastReach();
  if (!ofQueries.isTabulated()) {
    Expr reach = ofQueries.getUsualReach();
    used.onHost = reach >= least;
    unused.onHost = reach < least;
    return;
  }

  // Evenly spaced queries vote, each with its distance from the least reach.
  // The margins cannot tie, since the first vote makes them odd. One
  // must win even if there are no queries, for the keys' gradients are zeros.
  constexpr int64_t kVotes = 512, kFarthest = 1 << 20;
  used.onHost = ofQueries.getOtherSide().length >= least;
  used.onDevice = b.workspace(b.getI32Type(), {}, /*zeroed=*/true);
  unused.onDevice = b.workspace(b.getI32Type(), {}, /*zeroed=*/true);
  Expr length = ofQueries.getOwnSide().length.toIndex();
  Expr queries = batches * length;
  b.launch("reach", Expr::index(b, kVotes), {}, [&](Expr item) {
    Expr reach = b.applyIf(queries > 0, b.i32(0), [&] {
      Expr query = queries * (item.toIndex() * 2 + 1) / (2 * kVotes);
      auto [begin, end] =
          ofQueries.get((query / length).toI32(), (query % length).toI32());
      return (end - begin).clamp(0, kFarthest);
    });
    Expr vote = (reach - least) * 2 + item.eq(0).select(b.i32(1), 0);
    b.update(arith::AtomicRMWKind::addi, vote, used.onDevice, {});
    b.update(arith::AtomicRMWKind::addi, vote * -1, unused.onDevice, {});
  });
}

/// The runtime's own clearing cannot depend on the device.
void QuerySums::clear() const {
  if (!used.onDevice)
    return;
  Expr across = b.dim(grads, 1).toI32(), down = b.dim(grads, 2).toI32();
  Expr columns = b.dim(grads, 4).toI32();
  Expr items = b.dim(grads, 0).toI32() * across * down * columns;
  b.launchBrief("clear", items, {}, [&](Expr item) {
    Expr tile = item / columns, flatHead = tile / down;
    Values place = {
        flatHead / across, flatHead % across, tile % down, {}, item % columns};
    buildFor(b, b.i32(schedule.getColumns()), {}, [&](Expr row, ValueRange) {
      place[3] = row;
      b.write(Expr(b, b.getF32Type(), 0), grads, place);
      return Values();
    });
  });
}

void QuerySums::launch(StringRef kernel, Value queryGrad,
                       function_ref<void(const Rows &)> body) const {
  b.launchOnTiles(kernel, schedule, queryGrad, heads, tokens, body);
}

static Values getPlace(const Rows &rows) {
  return {rows.batch, rows.head / rows.heads, rows.token / rows.tokens};
}

void QuerySums::add(Expr tile, Expr rowDefects, const Rows &rows) const {
  Values place = getPlace(rows);
  tile::AccumulateOp::create(b, tile, grads, place);
  if (rowDefects)
    tile::AccumulateOp::create(b, rowDefects, defects, place);
}

Expr QuerySums::collect(Value buffer, ArrayRef<int64_t> shape,
                        const Rows &rows) const {
  return b(tile::CollectOp::create(b, VectorType::get(shape, b.getF32Type()),
                                   buffer, getPlace(rows)));
}

Expr QuerySums::collect(const Rows &rows) const {
  return collect(grads, {rows.size(), depth}, rows);
}

Expr QuerySums::collectDefects(const Rows &rows) const {
  return collect(defects, rows.size(), rows);
}
