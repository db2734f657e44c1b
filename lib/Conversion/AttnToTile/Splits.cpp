//===- Splits.cpp - Long work items, in parts -----------------------------===//

#include "Splits.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::attn;
using arith::AtomicRMWKind;

/// Storing and adding up a part takes about as long as streaming so many rows.
static constexpr int64_t kPartCost = 512;
/// One item adds them all up.
static constexpr int64_t kMostParts = 16;
/// For each processor. The usual range may be far shorter than the mean one.
static constexpr int64_t kMostSlotsEach = 4;
/// The device measures ranges in these units, and so their total fits an i32.
static constexpr int64_t kTokensPerUnit = 64, kMostUnits = 1 << 15;
static constexpr int64_t kMostItems = 1 << 13;

Splits::Splits(TileBuilder &b, const Intervals &intervals,
               const WorkList &workList, const BlockList *blockList,
               const Shape &shape)
    : b(b), intervals(intervals), workList(workList), blockList(blockList),
      shape(shape), wholes(workList.size().toI32()) {
  if (intervals.isTabulated() || blockList)
    planOnDevice();
  else
    planOnHost();
}

/// Items of one length run in waves, and those of a last, partial wave are
/// split to fill it. Items that shrink evenly end together, unless the longest
/// is more than a processor's share.
void Splits::planOnHost() {
  auto countRows = [&](Expr token) {
    auto [begin, end] =
        workList.getTile(b.i32(0), token / shape.tokensPerTile).range;
    return (end - begin).toIndex() * shape.rowsPerToken.toIndex();
  };
  Expr length = intervals.getOwnSide().length;
  Expr usual = countRows(length / 2);
  Expr longest = usual.max(countRows(b.i32(0)))
                     .max(countRows((length - shape.tokensPerTile).max(0)));
  Expr all = wholes.toIndex(), width = shape.processors.toIndex();
  Expr share = all * usual / width * (shape.hasCompany ? 2 : 1);
  Expr areEven = usual * 4 > longest * 3;

  Expr split = areEven.select(all % width, all);
  Expr filling = width / split.max(1);
  // Three parts each take two waves.
  filling = (filling.eq(1) & (split * 3 <= width * 2)).select(3, filling);
  Expr shrinking = longest.ceilDiv(share.max(1));
  if (!shape.hasCompany) {
    // One part fewer may end sooner.
    Expr tiles = all * usual * 2 / longest.max(1), fewer = shrinking - 1;
    shrinking = (countTriangularTime(tiles * fewer, width) * shrinking <
                 countTriangularTime(tiles * shrinking, width) * fewer)
                    .select(fewer, shrinking);
  }
  Expr each = areEven.select(filling, shrinking)
                  .min(longest / kPartCost)
                  .min(width * kMostSlotsEach / split.max(1))
                  .clamp(1, kMostParts);

  Expr before = areEven.select(all.ceilDiv(width), 1) * longest;
  Expr shorter = areEven.select((split * each).ceilDiv(width), 1) * longest;
  Expr after =
      (areEven.select(all / width, 0) * longest + shorter / each).max(share);
  Expr pays = (each > 1) & (before > after + kPartCost);
  split = pays.select(split, 0);
  parts = each.toI32();
  firstSplit = wholes - split.toI32();
  slots = split.toI32() * parts;
  items = firstSplit + slots;
}

Expr Splits::measure(Expr batch, Expr number) const {
  WorkItem tile = workList.getTile(batch, number);
  if (blockList && blockList->ordersWork())
    tile = blockList->find(tile, b.i32(0)).item;
  return (tile.range.end - tile.range.begin)
      .ceilDiv(kTokensPerUnit)
      .min(kMostUnits);
}

/// No part is longer than two thirds of a processor's share, or than twice that
/// share in company. Each is at least half that long, which bounds their
/// number.
void Splits::planOnDevice() {
  Expr heads = shape.heads.max(1), group = shape.rowsPerToken.max(1);
  Expr otherLength = intervals.getOtherSide().length;
  Expr shortest = b.i32(2 * kPartCost / kTokensPerUnit).ceilDiv(group);
  // A long document has many tiles in each head, and so raises the share too.
  Expr crowd = workList.getUsualSize();
  if (!intervals.hasFunctions())
    crowd = intervals.getOwnSide()
                .length.eq(otherLength)
                .select(crowd * heads.toIndex(), crowd);
  Expr mayPay =
      (crowd < kMostItems) & (otherLength.ceilDiv(kTokensPerUnit) > shortest);
  Expr planned = mayPay.select(wholes / heads, 0);
  int64_t thirds = shape.hasCompany ? 6 : 2;
  Expr capacity =
      (shape.processors * 6).ceilDiv(heads * thirds).min(planned * kMostParts);
  slots = capacity * heads;
  items = wholes + slots;

  Type i32 = b.getI32Type();
  Expr tiles = workList.getTiling().countNumbers();
  Value total = b.workspace(i32, {}, /*zeroed=*/true);
  count = b.workspace(i32, {}, /*zeroed=*/true);
  records = b.workspace(i32, {capacity.toIndex(), Expr::index(b, NumFields)});
  areSplit =
      b.workspace(i32, {(planned / tiles.max(1)).toIndex(), tiles.toIndex()});
  b.launch("total_work", planned, {}, [&](Expr item) {
    b.update(AtomicRMWKind::addi, measure(item / tiles, item % tiles), total,
             {});
  });
  b.launch("splits", planned, {}, [&](Expr item) {
    Expr batch = item / tiles, number = item % tiles;
    Expr longest = (b.read(total, {}) * heads * thirds)
                       .ceilDiv(shape.processors * 3)
                       .max(shortest);
    Expr each = measure(batch, number).ceilDiv(longest).min(kMostParts);
    b.write((each > 1).select(b.i32(1), 0), areSplit, {batch, number});
    buildWhen(b, each > 1, [&] {
      Expr first = b.update(AtomicRMWKind::addi, each, count, {});
      buildFor(b, each, {}, [&](Expr part, ValueRange) {
        Value record[NumFields] = {batch, number, part, each};
        b.writeRecord(record, records, first + part);
        return Values();
      });
    });
  });
}

Expr Splits::countRecords() const {
  return b.applyIf(slots > 0, b.i32(0), [&] { return b.read(count, {}); });
}

Expr Splits::countRealItems() const {
  return records ? countRecords() * shape.heads + workList.countRealItems()
                 : Expr();
}

static SmallVector<Expr *> listFields(WorkItem &item, Share &share) {
  return {&item.batch,        &item.head,           &item.number,
          &item.tokens.begin, &item.tokens.end,     &item.range.begin,
          &item.range.end,    &item.interior.begin, &item.interior.end,
          &item.comparesIds,  &share.part,          &share.parts,
          &share.slot};
}

std::pair<WorkItem, Share>
Splits::find(Expr position, function_ref<WorkItem(Expr)> getWhole) const {
  if (!records) {
    Expr slot = position - firstSplit, isPart = slot >= 0;
    return {getWhole(isPart.select(firstSplit + slot / parts, position)),
            {isPart.select(slot % parts, 0), isPart.select(parts, 1),
             isPart.select(slot, Share::kWhole)}};
  }

  // The parts come first. Their tiles keep their places in the order, idle.
  Expr perHead = countRecords();
  Expr number = position - perHead * shape.heads;
  auto yield = [&](WorkItem item, Share share) {
    scf::YieldOp::create(
        b, llvm::map_to_vector<6>(listFields(item, share),
                                  [](Expr *field) -> Value { return *field; }));
  };
  auto findPart = [&](OpBuilder &, Location) {
    auto read = [&](Field field) {
      return b.read(records, {position % perHead, b.i32(field)});
    };
    WorkItem tile = workList.getTile(read(Batch), read(Number));
    tile.head = position / perHead;
    yield(tile, {read(Part), read(Parts), position});
  };
  auto findWhole = [&](OpBuilder &, Location) {
    WorkItem tile = getWhole(number.min(wholes - 1));
    Expr isSplit = b.applyIf(perHead > 0, b.i32(0), [&] {
      return b.read(areSplit, {tile.batch, tile.number});
    });
    Expr isIdle = isSplit.ne(0) | (number >= workList.countRealItems());
    yield(tile, {b.i32(0), b.i32(1),
                 isIdle.select(b.i32(Share::kIdle), Share::kWhole)});
  };
  auto choice = scf::IfOp::create(b, number < 0, findPart, findWhole);
  WorkItem item;
  Share share;
  for (auto [field, value] :
       llvm::zip_equal(listFields(item, share), choice.getResults()))
    *field = b(value);
  return {item, share};
}
