//===- Paged.cpp - The forward over a paged cache -------------------------===//
//
// The online softmax of Forward.h, with tiles of keys that come through a page
// table. A tile of queries that is not split stores its results. The parts of
// any other store their states, which a last kernel joins in order.
//
//===----------------------------------------------------------------------===//

#include "Forward.h"
#include "Invariance.h"
#include "Kernels.h"
#include "PagedWork.h"
#include "Repairs.h"
#include "attn/Dialect/Tile/IR/IndexedOps.h"
#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::attn;
using tile::ScheduleAttr;

namespace {
class PagedForward {
public:
  PagedForward(TileBuilder &b, const Problem &problem, const PagedWork &work,
               ScheduleAttr schedule, ScheduleAttr repairSchedule);

  void build();

private:
  void launch(int64_t column);
  void launchRepairs(int64_t column, Value flags, Value anyFlag);
  void launchMerge();

  /// Stores the results of `rows`, which are the part's or some of them, and
  /// returns a number for each row that is finite unless it needs a repair.
  Expr compute(const Part &part, const Rows &rows, ScheduleAttr own,
               bool isCareful, int64_t column);
  Operands view(const Part &part);
  void store(const Part &part, const Rows &rows, const Softmax &all,
             int64_t column);
  void merge(const Rows &row, Expr lane, int64_t lanes, const Outcome &outcome);
  Expr readSinks(const Rows &rows);

  TileBuilder &b;
  const Problem &problem;
  const PagedWork &work;
  ScheduleAttr schedule, repairSchedule;
  /// Only says that the queries are resident; the items have the intervals.
  Intervals intervals;
  Operands operands;
  Value out;
  /// The fields of the parts' states: [slot, head, token], or with columns.
  Softmax states;
};
} // namespace

PagedForward::PagedForward(TileBuilder &b, const Problem &problem,
                           const PagedWork &work, ScheduleAttr schedule,
                           ScheduleAttr repairSchedule)
    : b(b), problem(problem), work(work), schedule(schedule),
      repairSchedule(repairSchedule), intervals(b, problem, Sequence::Queries),
      operands{b.headsFirst(problem.q), b.headsFirst(problem.k),
               b.headsFirst(problem.v)},
      out(b.headsFirst(problem.out)) {
  Values sizes = {work.countSlots(), b.dim(problem.q, 2),
                  b.dim(problem.q, 1).min(work.getTokensPerTile())};
  auto allocate = [&] { return b(b.workspace(b.getF32Type(), sizes)); };
  states.maximum = allocate();
  states.sum = allocate();
  if (getElementTypeOrSelf(problem.q).getIntOrFloatBitWidth() == 16)
    states.roundedSum = allocate();
  sizes.push_back(b.dim(problem.v, 3));
  states.out = allocate();
}

/// Slots outside the part's keys may hold NaN. Values there must read as zero,
/// but the scores of such keys are replaced, so these may come in whole runs.
Operands PagedForward::view(const Part &part) {
  int64_t run = problem.cache.table ? std::gcd(problem.cache.pageMultiple,
                                               schedule.getColumns())
                                    : schedule.getColumns();
  auto create = [&](Value pool, int64_t unit) -> Value {
    Expr begin = part.keys.begin / unit * unit;
    return tile::PagedOp::create(b, pool.getType(), pool, problem.cache.table,
                                 begin, part.keys.end.ceilDiv(unit) * unit,
                                 run);
  };
  constexpr int64_t kKeyUnit = 16;
  return {operands.q, create(operands.k, std::gcd(run, kKeyUnit)),
          create(operands.v, 1)};
}

Expr PagedForward::readSinks(const Rows &rows) {
  Value sinks = problem.sinks;
  if (!sinks)
    return {};
  Expr heads = b.getHeads(rows).min(b.dim(sinks, 0).toI32() - 1);
  auto type = VectorType::get(rows.size(), getElementTypeOrSelf(sinks));
  Expr tile = rows.heads == 1
                  ? Expr(b, type, b.read(sinks, heads))
                  : b(tile::GatherOp::create(b, type, sinks, heads));
  return tile.to(b.getF32Type());
}

void PagedForward::store(const Part &part, const Rows &rows, const Softmax &all,
                         int64_t column) {
  buildWhen(b, part.parts.eq(1), [&] {
    Factors factors(b, problem, Sequence::Queries, rows);
    Normalization results(b, factors, all, readSinks(rows));
    b.store(results.apply(all.out), b.clip(out, part.headEnd, part.tokenEnd),
            rows, column);
    if (column == 0)
      b.store(results.getLse(results.getLogSum()),
              b.clip(problem.lse, part.headEnd, part.tokenEnd), rows);
  });
  buildWhen(b, part.parts > 1, [&] {
    Rows place = rows;
    place.batch = part.slot;
    place.token = rows.token - part.rows.token;
    for (auto [field, buffer] : llvm::zip_equal(all.pack(), states.pack()))
      if (column == 0 || buffer == states.out)
        b.store(b(field),
                b.clip(buffer, part.headEnd, part.tokenEnd - part.rows.token),
                place, column);
  });
}

Expr PagedForward::compute(const Part &part, const Rows &rows, ScheduleAttr own,
                           bool isCareful, int64_t column) {
  // Masks and functions count in the request.
  Rows resident = rows;
  resident.batch = part.request;
  resident.token = part.position + (rows.token - part.rows.token);
  Expr lastPosition = part.position + (part.tokenEnd - part.rows.token) - 1;
  Interval known = work.applyBand(part.keys, b.getTokens(resident));
  Interval interior{work.applyBand(part.keys, lastPosition).begin,
                    work.applyBand(part.keys, part.position).end};
  Expr always(b, b.getI1Type(), 1), zero = b.i32(0);

  // A repair has its own steps, which may reach into other parts.
  int64_t columns = own.getColumns();
  Interval steps = part.steps;
  if (columns != schedule.getColumns()) {
    Interval keys{steps.begin * schedule.getColumns(),
                  steps.end * schedule.getColumns()};
    known = known.intersect(keys);
    interior = interior.intersect(keys);
    steps = {keys.begin / columns, keys.end.ceilDiv(columns)};
  }
  auto loop = [&](ValueRange none, Item::Step step, Item::Join join) {
    auto visit = [&](Expr number, ValueRange state) {
      Expr token = number * columns;
      Expr isEdge = (token < interior.begin) | (token + columns > interior.end);
      return step({b,
                   problem,
                   intervals,
                   resident,
                   {part.request, part.keyHead, token, 1, columns},
                   isEdge,
                   zero,
                   problem.masks.opaqueTerms.empty() ? Expr() : always,
                   known},
                  state);
    };
    return loopOverSteps(b, problem, steps, none, none, visit, join);
  };
  Item item{rows, own, isCareful, zero, {zero}, zero, {}, {}, loop};

  int64_t depth =
      std::min(getWidestSum(problem), getPaddedDepth(problem.v, own) - column);
  Softmax all = attend(b, problem, item, view(part), column, depth);
  store(part, rows, all, column);
  // Nothing leaks into the sum of the weights, so its NaN needs no repair.
  Expr isReal = (b.getTokens(rows) < part.tokenEnd) & all.sum.eq(all.sum);
  if (rows.heads > 1)
    isReal = isReal & (b.getHeads(rows) < part.headEnd);
  return isReal.select(b.getRowSizes(all.out), 0);
}

void PagedForward::launch(int64_t column) {
  Value flags, anyFlag;
  if (repairSchedule && mayHidePairs(problem)) {
    flags = b.workspace(b.getI32Type(), work.countItems(), /*zeroed=*/true);
    anyFlag = b.workspace(b.getI32Type(), Expr::index(b, 1), /*zeroed=*/true);
  }
  b.launch("forward", work.countItems(), schedule, [&](Expr item) {
    if (problem.target->hasSplitBarriers && !schedule.getSynchronous())
      tile::LimitOp::create(b, work.countRealItems());
    Part part = work[item];
    Expr witness =
        compute(part, part.rows, schedule, !usesRepairs(problem), column);
    if (flags)
      buildWhen(b, b.any(~(witness < INFINITY)), [&] {
        b.write(b.i32(1), flags, item);
        b.write(b.i32(1), anyFlag, b.i32(0));
      });
  });
  if (flags)
    launchRepairs(column, flags, anyFlag);
}

/// See Repairs.h. A repair takes one head of a flagged item.
void PagedForward::launchRepairs(int64_t column, Value flags, Value anyFlag) {
  int64_t heads = work.getHeadsPerTile(), tokens = repairSchedule.getRows();
  int64_t tiles = llvm::divideCeilSigned(work.getTokensPerTile(), tokens);
  Expr count = work.countItems() * (heads * tiles);
  // The band hides nothing that a tile of one token loads.
  if (problem.functions.empty())
    count = (b.dim(problem.q, 1) > 1).select(count, 0);
  count = count.toI32();
  Expr items = b.countBlocks().min(count);
  b.launch("forward_repair", items, repairSchedule, [&](Expr item) {
    Expr trips = (count - item).ceilDiv(items) * b.read(anyFlag, b.i32(0));
    buildFor(b, trips, {}, [&](Expr trip, ValueRange) {
      Expr position = trip * items + item, number = position / (heads * tiles);
      buildWhen(b, b.read(flags, number).ne(0), [&] {
        Part part = work[number];
        Rows rows{part.rows.batch, part.rows.head + position % heads,
                  part.rows.token + position / heads % tiles * tokens, 1,
                  tokens};
        buildWhen(
            b, (rows.head < part.headEnd) & (rows.token < part.tokenEnd), [&] {
              compute(part, rows, repairSchedule, /*isCareful=*/true, column);
            });
      });
      return Values();
    });
  });
}

/// Gives every `lanes`th column of one row, from `lane`.
void PagedForward::merge(const Rows &row, Expr lane, int64_t lanes,
                         const Outcome &outcome) {
  // Reading several parts at once hides the latency of a GPU's memory.
  int64_t together = problem.target->lanesPerWarp ? 4 : 1;
  int64_t depth = getDepth(problem.v);
  SmallVector<Expr> columns;
  for (int64_t first = 0; first < depth; first += lanes)
    columns.push_back((lane + first).min(depth - 1));
  Factors factors(b, problem, Sequence::Queries, row);
  Expr toLog2 = factors.getPendingScale(std::numbers::log2e);
  Expr zero(b, b.getF32Type(), 0);
  Softmax none{
      zero.like(-INFINITY), zero, {}, states.roundedSum ? zero : Expr()};

  // A state is that of the row, and then one `out` for each column.
  Values empty = none.pack();
  empty.append(columns.size(), zero);
  Values noBatch;
  for (int64_t i = 0; i < together; ++i)
    noBatch.append(empty);
  auto readPart = [&](Expr part) {
    Values place = {outcome.slot + part.min(outcome.parts - 1), row.head,
                    outcome.place};
    Softmax read;
    read.maximum = b.read(states.maximum, place);
    read.sum = b.read(states.sum, place);
    if (states.roundedSum)
      read.roundedSum = b.read(states.roundedSum, place);
    Values state = read.pack();
    for (Expr column : columns)
      state.push_back(
          b.read(states.out, {place[0], place[1], place[2], column}));
    return state;
  };
  auto readBatch = [&](Expr first) {
    auto readAll = [&] {
      Values batch;
      for (int64_t i : llvm::seq(together))
        batch.append(readPart(first + i));
      return batch;
    };
    return buildIf(b, first < outcome.parts, readAll, noBatch);
  };
  auto join = [&](ValueRange old, ValueRange added, Expr exists) {
    Softmax before = none.unpack(b, old), later = none.unpack(b, added), both;
    later.maximum = exists.select(later.maximum, none.maximum);
    Values outs;
    for (auto [mine, theirs] : llvm::zip_equal(
             old.take_back(columns.size()), added.take_back(columns.size()))) {
      before.out = b(mine);
      later.out = b(theirs);
      both = before.extend(b, later, toLog2);
      outs.push_back(std::exchange(both.out, {}));
    }
    Values next = both.pack();
    next.append(outs);
    return next;
  };
  // A batch is read one trip ahead, or each read would sink to its use.
  Values initial = empty;
  initial.append(readBatch(b.i32(0)));
  auto addBatch = [&](Expr batch, ValueRange old) {
    size_t size = empty.size();
    Values next(old.take_front(size));
    for (int64_t i : llvm::seq(together))
      next = join(next, old.slice((i + 1) * size, size),
                  batch * together + i < outcome.parts);
    next.append(readBatch((batch + 1) * together));
    return next;
  };
  Values state =
      buildFor(b, outcome.parts.max(0).ceilDiv(together), initial, addBatch);
  state.truncate(empty.size());

  Expr sink = problem.sinks ? b.read(problem.sinks, row.head).to(zero.getType())
                            : Expr();
  Normalization results(b, factors, none.unpack(b, state), sink);
  auto write = [&](Expr value, Value buffer, ValueRange place) {
    value = (outcome.parts < 0).select(NAN, value);
    b.write(value.to(getElementTypeOrSelf(buffer)), buffer, place);
  };
  for (auto [column, sum] :
       llvm::zip_equal(columns, ArrayRef(state).take_back(columns.size())))
    write(results.apply(b(sum)), out, {row.batch, row.head, row.token, column});
  buildWhen(b, lane.eq(0), [&] {
    write(results.getLse(results.getLogSum()), problem.lse,
          {row.batch, row.head, row.token});
  });
}

/// It also writes the rows that have no part: those that see no key, padding,
/// and faulty requests.
void PagedForward::launchMerge() {
  constexpr int64_t kColumnsPerItem = 4, kMostItems = 1 << 18;
  int64_t lanes = llvm::divideCeilSigned(getDepth(problem.v), kColumnsPerItem);
  Expr length = b.dim(problem.q, 1), heads = b.dim(problem.q, 2);
  Expr perHead = b.dim(problem.q, 0) * length * lanes;
  // Most rows of a large call are not split, so an item then takes many heads.
  int64_t most = problem.target->lanesPerWarp ? kMostItems : 1;
  Expr across = (Expr::index(b, most) / perHead.max(1)).max(1).min(heads);
  b.launch("merge_parts", perHead * across, {}, [&](Expr item) {
    Expr width = across.toI32(), first = item / lanes % width;
    Expr flat = item / lanes / width;
    Expr batch = flat / length.toI32(), token = flat % length.toI32();
    Outcome outcome = work.getOutcome(batch, token);
    Expr count = (heads.toI32() - first).ceilDiv(width);
    buildFor(b, outcome.parts.ne(1).select(count, 0), {},
             [&](Expr i, ValueRange) {
               merge({batch, i * width + first, token, 1, 1}, item % lanes,
                     lanes, outcome);
               return Values();
             });
  });
}

void PagedForward::build() {
  for (int64_t column = 0; column < getDepth(problem.v);
       column += getWidestSum(problem))
    launch(column);
  launchMerge();
}

LogicalResult mlir::attn::buildPaged(ImplicitLocOpBuilder &builder,
                                     const Problem &problem) {
  if (problem.target->hasFixedGrid)
    return buildPagedOnGrid(builder, problem);
  TileBuilder b(builder);
  FailureOr<ScheduleAttr> schedule = getSchedule(
      b.getLoc(), problem,
      problem.hints.fewQueries ? Kernel::PagedSplit : Kernel::Paged);
  FailureOr<ScheduleAttr> repairSchedule =
      getRepairSchedule(b.getLoc(), problem);
  if (failed(schedule) || failed(repairSchedule))
    return failure();
  PagedWork work(b, problem, *schedule);

  // Solved terms narrow whole tiles, and the steps evaluate them for each pair.
  Problem inSteps = problem;
  inSteps.masks.opaqueTerms.append(
      std::exchange(inSteps.masks.solvedTerms, {}));
  PagedForward(b, inSteps, work, *schedule, *repairSchedule).build();
  return success();
}
