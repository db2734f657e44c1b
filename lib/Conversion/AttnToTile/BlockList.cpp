//===- BlockList.cpp - The blocks that an opaque mask leaves --------------===//

#include "BlockList.h"

#include "MaskTerms.h"

using namespace mlir;
using namespace mlir::attn;

/// So many items share a token's blocks.
static constexpr int64_t kItemsPerToken = 16;

static Values extend(ValueRange place, ValueRange more) {
  return llvm::to_vector<6>(llvm::concat<Value>(place, more));
}

BlockList::BlockList(TileBuilder &b, const Problem &problem,
                     const Intervals &intervals, Sequence axis,
                     int64_t tileSize, int64_t blockSize)
    : b(b), problem(problem), intervals(intervals), axis(axis),
      tileSize(tileSize), blockSize(blockSize),
      variesWithBatch(intervals.isTabulated() ||
                      anyDependsOn(problem.opaqueTerms, &PairArguments::batch)),
      variesWithHead(anyDependsOn(problem.opaqueTerms, &PairArguments::head)) {
  Expr batches = b.dim(problem.q, 0), heads = b.dim(problem.k, 2);
  if (!variesWithBatch)
    batches = batches.min(1);
  if (!variesWithHead)
    heads = heads.min(1);
  Expr length = intervals.getOwnSide().length, tiles = length.ceilDiv(tileSize);
  Expr blocks = intervals.getOtherSide().length.ceilDiv(blockSize).toIndex();
  Values sizes = {batches, heads, tiles.toIndex()};
  flags = b.workspace(b.getI32Type(),
                      extend(sizes, {blocks, Expr::index(b, NumFlags)}),
                      /*zeroed=*/true);
  lists = b.workspace(b.getI32Type(), extend(sizes, blocks + 1));

  Expr width = heads.toI32();
  b.launch("block_flags", batches * heads * length.toIndex() * kItemsPerToken,
           {}, [&](Expr item) {
             Expr rest = item / length, flatHead = rest / kItemsPerToken;
             classify(flatHead / width, flatHead % width, item % length,
                      rest % kItemsPerToken);
           });
  b.launch("block_lists", batches * heads * tiles.toIndex(), {},
           [&](Expr item) {
             Expr flatHead = item / tiles;
             compact({flatHead / width, flatHead % width, item % tiles});
           });
}

void BlockList::classify(Expr batch, Expr keyHead, Expr token,
                         Expr firstBlock) const {
  Expr group = variesWithHead
                   ? (b.dim(problem.q, 2) / b.dim(problem.k, 2)).toI32()
                   : b.i32(1);
  // Returns the number of pairs that the terms show.
  auto count = [&](Expr head, Interval others, Value before) {
    return buildFor(
        b, others.end - others.begin, before,
        [&](Expr offset, ValueRange sum) -> Values {
          Evaluator::Pair pair{
              {batch}, {head}, {token}, {others.begin + offset}};
          if (axis == Sequence::Keys)
            std::swap(pair.query, pair.key);
          Expr shows = Evaluator(b, problem, pair).getAll(problem.opaqueTerms);
          return {shows.select(b.i32(1), 0) + sum[0]};
        });
  };

  Interval interval = intervals.get(batch, token);
  firstBlock = interval.begin / blockSize + firstBlock;
  Expr end = (interval.begin < interval.end).select(interval.end, 0);
  Expr trips =
      (end.ceilDiv(blockSize) - firstBlock).max(0).ceilDiv(kItemsPerToken);
  buildFor(b, trips, {}, [&](Expr trip, ValueRange) {
    Expr block = trip * kItemsPerToken + firstBlock, first = block * blockSize;
    Interval others = interval.intersect({first, first + blockSize});
    Expr shown = b(buildFor(b, group, b.i32(0), [&](Expr i, ValueRange sum) {
      return count(keyHead * group + i, others, sum[0]);
    })[0]);
    // Items that race for a flag all write the same value.
    auto raise = [&](Flag flag, Expr condition) {
      buildWhen(b, condition, [&] {
        b.write(b.i32(1), flags,
                {batch, keyHead, token / tileSize, block, b.i32(flag)});
      });
    };
    raise(HasVisible, shown.ne(0));
    raise(HasHidden, shown.ne((others.end - others.begin) * group));
    return Values();
  });
}

void BlockList::compact(ValueRange list) const {
  auto append = [&](Expr block, ValueRange length) -> Values {
    auto read = [&](Flag flag) {
      return b.read(flags, extend(list, {block, b.i32(flag)}));
    };
    Expr isListed = read(HasVisible), entry = block * 2 + read(HasHidden);
    // The next block overwrites an entry that does not count.
    b.write(entry, lists, extend(list, b(length[0]) + 1));
    return {isListed + length[0]};
  };
  Values length = buildFor(b, b.dim(flags, 3).toI32(), b.i32(0), append);
  b.write(length[0], lists, extend(list, b.i32(0)));
}

Values BlockList::find(Expr batch, Expr keyHead, Expr firstToken) const {
  return {variesWithBatch ? batch : b.i32(0),
          variesWithHead ? keyHead : b.i32(0), firstToken / tileSize};
}

Expr BlockList::getLength(ValueRange list) const {
  return b.read(lists, extend(list, b.i32(0)));
}

BlockList::Entry BlockList::get(ValueRange list, Expr position) const {
  Expr entry = b.read(lists, extend(list, position + 1));
  return {(entry >> 1) * blockSize, (entry & 1).ne(0)};
}
