//===- BlockList.cpp - The blocks that a tile meets -----------------------===//

#include "BlockList.h"

#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::attn;

/// Memory is sized from shapes alone, so a list's room is limited. Where a tile
/// meets more cells than this, neighbours share an entry. Every call with
/// segment ids pays for the room, and few use it.
static constexpr int64_t kMostEntries = 2048, kMostEntriesForIds = 512;
static_assert(BlockMarks::kMostCells / kMostEntriesForIds <
                  BlockMarks::kCellsPerWord,
              "an entry's cells must be a part of one word");
/// The last bin takes the empty lists, and each earlier one those twice as
/// long.
static constexpr int64_t kBins = 12;

BlockList::BlockList(TileBuilder &b, const Problem &problem,
                     const Intervals &intervals, const WorkList &workList,
                     int64_t tileSize, int64_t blockSize)
    : b(b), workList(workList),
      hasOpaqueTerms(!problem.masks.opaqueTerms.empty()), blockSize(blockSize),
      marks(b, problem, intervals, workList, tileSize, blockSize),
      capacity(marks.countCells().min(hasOpaqueTerms ? kMostEntries
                                                     : kMostEntriesForIds)) {
  lists =
      b.workspace(b.getI32Type(), {marks.countPlaces().toIndex(),
                                   (capacity + b.i32(FirstEntry)).toIndex()});
  // A plan has no room for the runs of its ids.
  std::optional<SegmentIndex> index = intervals.getSegmentIndex();
  if (skipsGaps(problem) && !index)
    index.emplace(b, intervals.getOtherSide().segments,
                  problem.masks.negativeIsPadding);

  auto fill = [&](const BlockMarks::Place &place, Expr) {
    WorkItem tile = workList.getTile(place.batch, place.tile);
    if (skipsGaps(problem))
      buildWhen(b, tile.comparesIds.ne(0), [&] {
        marks.markIds(place, tile, *index);
        if (!hasOpaqueTerms)
          compact(place, tile);
      });
    if (hasOpaqueTerms)
      compact(place, tile);
  };
  marks.launch("block_lists", b.i32(1), fill);
  if (hasOpaqueTerms && !problem.hints.fewQueries)
    rank(b.dim(problem.q, 0));
}

/// A tile that all others meet, as the first keys often are, would leave most
/// processors idle if it came late.
void BlockList::rank(Expr allBatches) {
  BlockMarks::Place end = marks.getEnd();
  Expr tiles = end.batch.toIndex() * end.tile.toIndex();
  copies = (workList.size() / tiles.max(1)).toI32();
  heads = (workList.size() / (allBatches * end.tile.toIndex()).max(1)).toI32();
  Expr bins = Expr::index(b, kBins);
  counts = b.workspace(b.getI32Type(), bins, /*zeroed=*/true);
  ranked = b.workspace(b.getI32Type(), {bins, tiles});
  b.launch("block_order", tiles, {}, [&](Expr item) {
    Expr batch = item / end.tile, tile = item % end.tile;
    Values longest = buildFor(
        b, end.head, b.i32(0), [&](Expr head, ValueRange old) -> Values {
          Expr number = marks.getPlace(batch, head, tile).number;
          return {b.read(lists, {number, b.i32(Length)}).max(old[0])};
        });
    Expr zeros = b(math::CountLeadingZerosOp::create(b, longest[0]));
    Expr bin = (zeros - (32 - (kBins - 1))).max(0);
    Expr place = b.update(arith::AtomicRMWKind::addi, b.i32(1), counts, bin);
    b.write(item, ranked, {bin, place});
  });
}

/// Within a bin, a head's tiles stay together, while its data is in the cache.
WorkItem BlockList::getItem(Expr position) const {
  auto [bin, inBin] = findBin(b, counts, copies, position);
  Expr count = b.read(counts, bin);
  Expr number = b.read(ranked, {bin, inBin % count}), copy = inBin / count;
  Expr tiles = marks.getEnd().tile;
  WorkItem item =
      workList.getTile(number / tiles + copy / heads, number % tiles);
  item.head = copy % heads;
  return item;
}

void BlockList::compact(const BlockMarks::Place &place,
                        const WorkItem &tile) const {
  // Lists groups of 2^`shift` cells. Returns their count, and the last one's
  // first block.
  auto list = [&](Expr shift) {
    Expr ones = (b.i32(1) << (b.i32(1) << shift)) - 1;
    auto addWord = [&](Expr firstCell, const BlockMarks::Word &word,
                       ValueRange old) {
      auto addGroup = [&](ValueRange at) -> Values {
        Expr count = b(at[0]), left = b(at[2]);
        Expr bit = findLowestBit(b, left) >> shift << shift;
        Expr group = ones << bit;
        Expr block = (firstCell + bit) << marks.getCellShift();
        Expr isPartial = (word.full & group).ne(group).select(b.i32(1), 0);
        b.write(block * 2 + isPartial, lists,
                {place.number, count.min(capacity - 1) + b.i32(FirstEntry)});
        return {count + 1, block, left & (group ^ -1)};
      };
      Values next = buildWhile(
          b, {old[0], old[1], word.visible},
          [&](ValueRange at) -> Value { return b(at[2]).ne(0); }, addGroup);
      next.pop_back();
      return next;
    };
    return marks.forEachWord(place, tile, {b.i32(0), b.i32(0)}, addWord);
  };
  Values fitting = buildWhile(
      b, {capacity + 1, b.i32(0), b.i32(-1)},
      [&](ValueRange at) -> Value { return b(at[0]) > capacity; },
      [&](ValueRange at) {
        Expr shift = b(at[2]) + 1;
        Values next = list(shift);
        next.push_back(shift);
        return next;
      });

  // The last entry may reach past the range, and even past the tensor.
  Expr shift = b(fitting[2]) + marks.getCellShift();
  Expr beyond =
      b(fitting[1]) + (b.i32(1) << shift) - tile.range.end.ceilDiv(blockSize);
  Expr length = ((b(fitting[0]) << shift) - beyond.max(0)).max(0);
  b.write(length, lists, {place.number, b.i32(Length)});
  b.write(shift, lists, {place.number, b.i32(Shift)});
}

BlockList::List BlockList::find(const WorkItem &item, Expr keyHead) const {
  Expr number = marks.getPlace(item.batch, keyHead, item.number).number;
  auto read = [&]() -> Values {
    return {b.i32(0), b.read(lists, {number, b.i32(Length)}) * blockSize,
            number + 1};
  };
  Values found = hasOpaqueTerms
                     ? read()
                     : buildIf(b, item.comparesIds.ne(0), read,
                               {item.range.begin, item.range.end, b.i32(0)});
  List list{item, b(found[2])};
  list.item.range = {b(found[0]), b(found[1])};
  // One register serves for both, so that sorted ids pay for none.
  if (!hasOpaqueTerms)
    list.item.comparesIds = list.handle;
  else
    list.shift = b.read(lists, {number, b.i32(Shift)});
  return list;
}

BlockList::Block BlockList::get(const List &list, Expr position) const {
  auto read = [&](Expr field) {
    return b.read(lists, {list.handle - 1, field});
  };
  auto lookUp = [&](Expr shift) -> Block {
    Expr step = position / blockSize, index = step >> shift;
    Expr entry = read(index + b.i32(FirstEntry));
    return {((entry >> 1) + step - (index << shift)) * blockSize,
            (entry & 1).ne(0)};
  };
  if (hasOpaqueTerms)
    return lookUp(list.shift);
  // This loop runs at most once. A branch would become predicates, and its
  // loads would take their time even where they are off.
  Values found = buildWhile(
      b, {position, list.handle.ne(0)}, [](ValueRange at) { return at[1]; },
      [&](ValueRange at) -> Values {
        position = b(at[0]);
        Expr token = lookUp(read(b.i32(Shift))).firstToken;
        return {token, token < 0};
      });
  return {b(found[0]), {}};
}
