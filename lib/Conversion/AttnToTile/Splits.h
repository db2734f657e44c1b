//===- Splits.h - Long work items, in parts ---------------------*- C++ -*-===//
//
// A sweep of the keys has one item for each tile of each KV head. With few of
// those, some processors get none, or wait for the longest. Several items then
// share a tile's steps, and PartSums.h adds up their results.
//
// The parts follow from the sizes, the masks and the count of processors, so
// the sums are the same in every run.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_SPLITS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_SPLITS_H

#include "BlockList.h"
#include "Pairs.h"

namespace mlir::attn {

class Splits {
public:
  struct Shape {
    /// i32s: the items that run at one time, the heads that have items, and the
    /// rows that each streams for a token of its range.
    Expr processors, heads, rowsPerToken;
    int64_t tokensPerTile;
    /// Whether a sweep of the other axis takes the processors that fall idle.
    bool hasCompany;
  };

  /// Launches the kernels that choose the parts, if lengths depend on data.
  /// `blockList` may be null.
  Splits(TileBuilder &b, const Intervals &intervals, const WorkList &workList,
         const BlockList *blockList, const Shape &shape);

  /// Upper bounds, as i32s. Each part has a slot, and an item's are adjacent.
  Expr countItems() const { return items; }
  Expr countSlots() const { return slots; }
  /// In a kernel: the items beyond these are idle. Null if none is.
  Expr countRealItems() const;

  /// The work at a position of the launch. `getWhole` gives the items in their
  /// order without parts.
  std::pair<WorkItem, Share> find(Expr position,
                                  function_ref<WorkItem(Expr)> getWhole) const;

private:
  /// The fields of a part's record, which all heads share.
  enum Field : uint8_t { Batch, Number, Part, Parts, NumFields };

  void planOnHost();
  void planOnDevice();
  Expr measure(Expr batch, Expr number) const;
  Expr countRecords() const;

  TileBuilder &b;
  const Intervals &intervals;
  const WorkList &workList;
  const BlockList *blockList;
  Shape shape;
  Expr wholes, items, slots;
  /// From the host: the last items, from this one on, each have so many parts.
  Expr firstSplit, parts;
  /// From the device: the parts, their count, and [batch, tile]: whether the
  /// tile is among them.
  Value records, count, areSplit;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_SPLITS_H
