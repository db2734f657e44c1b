//===- WorkList.h - Work items and their order ------------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_WORKLIST_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_WORKLIST_H

#include "Tiling.h"

namespace mlir::attn {

/// One tile of tokens in one head, and what it meets of the other axis.
struct WorkItem {
  Expr batch, head;
  /// The tile's number in its row of the batch; see Tiling.h.
  Expr number;
  Interval tokens;
  /// The hull of its tokens' intervals; [0, 0) if they are all empty.
  Interval range;
  /// The part that every one of its tokens meets, which needs no mask.
  Interval interior;
  /// Not 0 if segment ids must be compared within the intervals.
  Expr comparesIds;
  /// Whether it takes its steps the other way round; null if it never does.
  Expr isMirrored = {};
};

/// Orders work so that long items start early, and so that items which stream
/// the same data run at the same time, while it is in the cache.
class WorkList {
public:
  struct Shape {
    /// `index` values. An item's head may stand for several of the tensor's.
    Expr batches, heads;
    /// How many heads, taken together, stream about a cache's worth of data.
    Expr headsPerSet;
    int64_t tokensPerTile;
    /// If not null, so many processors take the items as they become free.
    Expr processors = {};
    /// If not null, so many items stream that much data between them, and they
    /// step from their range's end unless they are mirrored.
    Expr itemsPerSet = {};
    bool mayMirror = false;
    /// Tiles start at multiples of this; see Tiling.h.
    int64_t granule = tokensPerTile;
  };

  /// Launches the kernels that sort the tiles, if their lengths depend on data.
  WorkList(TileBuilder &b, const Intervals &intervals, const Shape &shape);

  const Tiling &getTiling() const { return tiling; }
  /// The number of items at most, and if no tile is cut short, as `index`es.
  Expr size() const { return shape.batches * shape.heads * tiles.toIndex(); }
  Expr getUsualSize() const {
    return shape.batches * shape.heads * tiling.countLines().toIndex();
  }
  /// In a kernel, an i32: the items from this one on have no tokens.
  Expr countRealItems() const;

  WorkItem operator[](Expr position) const;
  /// The item of head 0 for a tile.
  WorkItem getTile(Expr batch, Expr number) const;

private:
  /// The fields of a tile's record.
  enum Field : uint8_t {
    Batch,
    Number,
    FirstToken,
    EndToken,
    RangeBegin,
    RangeEnd,
    InteriorBegin,
    InteriorEnd,
    ComparesIds,
    NumFields
  };

  /// A tile's summary holds the greatest of each of these over its tokens. The
  /// distances to the other axis's end stand in for least values, so that all
  /// zeros is the summary of no tokens.
  enum Maximum : uint8_t {
    Begin,
    End,
    FromBegin,
    FromEnd,
    IsHull,
    Extent,
    NumMaxima
  };

  void planGangs();
  void planZigzag();
  Expr getNumber(Expr rank) const;
  WorkItem compute(Expr position) const;
  WorkItem applyFormula(Expr batch, Expr head, Expr number) const;
  /// What a token, or each of a tile of them, gives to the maxima.
  Values getTerms(const Interval &interval, std::pair<Expr, Expr> traits) const;
  void summarize(Expr batch, Expr number, Expr run) const;
  void summarizeTile(Expr batch, Expr number) const;
  Expr readMaximum(Expr batch, Expr number, Maximum field) const;
  WorkItem readSummary(Expr batch, Expr head, Expr number) const;
  void file(Expr batch, Expr number, Expr longestTogether) const;
  WorkItem lookUp(Expr position) const;

  TileBuilder &b;
  const Intervals &intervals;
  Shape shape;
  Tiling tiling;
  Expr tiles;
  /// If not null, the heads whose items come last, all by length.
  Expr lastSetSize;
  /// If not null, so many neighbouring tiles of a head start together.
  Expr gangSize;
  /// If not null, whether every second set is mirrored.
  Expr zigzags;
  Value summaries;
  /// The number of tiles in each bin, and their records.
  Value counts, records;
  /// If tiles follow documents: [batch, tile, 2], where each begins and ends,
  /// and the number of tiles in all bins.
  Value bounds, filed;
};

/// For items whose lengths fall evenly to zero, and which start longest first:
/// how many of the mean length would fit in the time until the last one ends.
Expr countTriangularTime(Expr items, Expr processors);

/// The bin of the item at `position`, and the item's place in it. Each of a
/// bin's `counts` entries stands for `copies` items.
std::pair<Expr, Expr> findBin(TileBuilder &b, Value counts, Expr copies,
                              Expr position);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_WORKLIST_H
