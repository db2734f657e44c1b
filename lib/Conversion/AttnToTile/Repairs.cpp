//===- Repairs.cpp - Keeping NaN and infinity from hidden pairs -----------===//

#include "Repairs.h"

#include "Lifts.h"
#include "attn/Dialect/Tile/IR/PartOps.h"
#include "attn/Dialect/Tile/IR/Subnormals.h"
#include "attn/Support/Float8.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

bool mlir::attn::usesRepairs(const Problem &problem) {
  return problem.target->lanesPerWarp > 0;
}

Type mlir::attn::getOperandType(const Problem &problem, const Item &item,
                                Value buffer) {
  Type element = getElementTypeOrSelf(buffer);
  // A repair's instructions may lack FP8, all of which bf16 holds.
  bool widens = item.isCareful && usesRepairs(problem) && isFloat8(element);
  return widens ? BFloat16Type::get(buffer.getContext()) : element;
}

static Expr isFinite(TileBuilder &b, Expr tile) {
  return b.abs(tile.to(b.getF32Type())) < INFINITY;
}

Expr mlir::attn::keepFinite(TileBuilder &b, Expr tile) {
  return isFinite(b, tile).select(tile, 0);
}

Expr mlir::attn::addCarefully(TileBuilder &b, const Problem &problem,
                              Expr weights, Expr scores, Expr tile, Expr acc) {
  Expr sums = b.product(weights, keepFinite(b, tile), Transposed::None, acc);
  auto spoil = [&] {
    Expr counts =
        b.product(scores.eq(-INFINITY).select(0, weights.like(1)),
                  isFinite(b, tile).select(0, tile.like(1)), Transposed::None);
    return (counts > 0).select(NAN, sums);
  };
  if (usesRepairs(problem))
    return spoil();
  Expr sizes = b.getRowSizes(tile.to(b.getF32Type()));
  Expr worst =
      b(vector::ReductionOp::create(b, vector::CombiningKind::MAXIMUMF, sizes));
  return b.applyIf(~(worst < INFINITY), sums, spoil);
}

Repairs::Repairs(TileBuilder &b, const Problem &problem,
                 const Intervals *intervals, tile::ScheduleAttr schedule)
    : b(b), problem(problem), intervals(intervals), schedule(schedule) {
  if (!intervals || !schedule)
    return;
  Value owner =
      intervals->getAxis() == Sequence::Queries ? problem.q : problem.k;
  flags = b.workspace(b.getI32Type(),
                      {b.dim(owner, 0), b.dim(owner, 2),
                       b.dim(owner, 1).ceilDiv(schedule.getRows())},
                      /*zeroed=*/true);
  anyFlag = b.workspace(b.getI32Type(), Expr::index(b, 1), /*zeroed=*/true);
}

void Repairs::check(Expr values, const Rows &rows) const {
  if (!flags)
    return;
  // A sum is cheaper than a test of each value. If it overflows, the repair is
  // merely needless.
  if (cast<VectorType>(values.getType()).getRank() == 2)
    values = b(tile::PartSumsOp::create(b, values));
  buildWhen(b, b.any(~isFinite(b, values)), [&] {
    Expr end = (rows.token + rows.tokens).min(intervals->getOwnSide().length);
    Expr first = rows.token / schedule.getRows();
    Expr tiles = end.ceilDiv(schedule.getRows()) - first;
    buildFor(b, tiles * rows.heads, {}, [&](Expr i, ValueRange) {
      b.write(b.i32(1), flags,
              {rows.batch, rows.head + i % rows.heads, first + i / rows.heads});
      return Values();
    });
    b.write(b.i32(1), anyFlag, b.i32(0));
  });
}

Interval Repairs::findRange(const Rows &rows) const {
  Expr count = (intervals->getOwnSide().length - rows.token).min(rows.tokens);
  Values hull =
      buildFor(b, count, {intervals->getOtherSide().length, b.i32(0)},
               [&](Expr i, ValueRange old) -> Values {
                 auto [begin, end] = intervals->get(rows.batch, rows.token + i);
                 return {(begin < end).select(begin.min(old[0]), old[0]),
                         (begin < end).select(end.max(old[1]), old[1])};
               });
  return {b(hull[0]), b(hull[1]).max(hull[0])};
}

void Repairs::redo(const Rows &rows, Expr position, Expr parts,
                   function_ref<void(const Item &)> body) const {
  Share share{parts ? position % parts : b.i32(0), parts};
  Expr group = (b.dim(problem.q, 2) / b.dim(problem.k, 2).max(1)).toI32();
  bool streamsQueries = intervals->getAxis() == Sequence::Keys;
  int64_t tokens = schedule.getColumns();
  auto loop = [&](ValueRange state, Item::Step step) {
    Interval range = findRange(rows);
    auto [first, steps] =
        takePart((range.end - range.begin).ceilDiv(tokens), share);
    Expr rounds = streamsQueries ? group : b.i32(1);
    Expr always(b, b.getI1Type(), 1);
    return buildFor(b, steps * rounds, state, [&](Expr i, ValueRange carried) {
      Expr head =
          streamsQueries ? rows.head * group + i % rounds : rows.head / group;
      Rows streamed{rows.batch, head,
                    range.begin + (first + i / rounds) * tokens, 1, tokens};
      return step({b, problem, *intervals, rows, streamed, always, b.i32(1),
                   problem.masks.opaqueTerms.empty() ? Expr() : always},
                  carried);
    });
  };
  body({rows, schedule, /*isCareful=*/true, position, share, b.i32(1),
        [&] { return intervals->get(rows); }, loop});
}

void Repairs::launch(StringRef kernel, function_ref<void(const Item &)> body,
                     Expr parts) const {
  if (!flags)
    return;
  Expr heads = b.dim(flags, 1).toI32(), tiles = b.dim(flags, 2).toI32();
  Expr count = b.dim(flags, 0).toI32() * heads * tiles;
  if (parts)
    count = count * parts;
  // Nearly always there is nothing to do, and few items are the soonest done.
  Expr items = b.countBlocks().min(count);
  b.launch(kernel, items, schedule, [&](Expr item) {
    // Its dS has no boost.
    if (flushesOperands(problem))
      tile::setKeepsSubnormals(b.getLaunch());
    Expr trips = (count - item).ceilDiv(items) * b.read(anyFlag, b.i32(0));
    buildFor(b, trips, {}, [&](Expr trip, ValueRange) {
      Expr position = trip * items + item;
      Expr number = parts ? position / parts : position;
      // Flags are often in the same place in each head.
      Expr head = number % heads, tile = number / heads % tiles;
      Rows rows{number / heads / tiles, head, tile * schedule.getRows(), 1,
                schedule.getRows()};
      buildWhen(b, b.read(flags, {rows.batch, head, tile}).ne(0),
                [&] { redo(rows, position, parts, body); });
      return Values();
    });
  });
}
