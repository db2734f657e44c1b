//===- BlockList.h - The blocks that a tile meets ---------------*- C++ -*-===//
//
// Opaque terms and recurring segment ids leave gaps in a tile's range. A sweep
// then steps over a range of *positions* in a list of blocks, as it would over
// tokens, and looks up each step's tokens in the list.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_BLOCKLIST_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_BLOCKLIST_H

#include "BlockMarks.h"

namespace mlir::attn {

class BlockList {
public:
  static bool isNeeded(const Problem &problem) {
    return problem.target->hasElementAccess &&
           (!problem.masks.opaqueTerms.empty() || skipsGaps(problem));
  }

  /// Launches the kernels that make the lists. The sizes are the tokens in a
  /// resident tile and in a block.
  BlockList(TileBuilder &b, const Problem &problem, const Intervals &intervals,
            const WorkList &workList, int64_t tileSize, int64_t blockSize);

  /// Whether `getItem` stands in for the work list, which knows only the hulls.
  bool ordersWork() const { return static_cast<bool>(ranked); }
  /// The longest lists come first, to within a factor of two.
  WorkItem getItem(Expr position) const;

  struct List {
    /// With the positions to step over as its range. An item that needs no list
    /// keeps its own range, and its positions are tokens.
    WorkItem item;
    /// One more than the number of its place, or 0 if there is no list.
    Expr handle;
    /// Its `Shift`, if that has been read ahead.
    Expr shift = {};
  };
  List find(const WorkItem &item, Expr keyHead) const;

  struct Block {
    Expr firstToken;
    /// Whether the opaque terms may hide a pair; null if there are none.
    Expr isPartial;
  };
  Block get(const List &list, Expr position) const;

private:
  /// An entry stands for 2^Shift blocks.
  enum Field : uint8_t { Length, Shift, FirstEntry };

  void compact(const BlockMarks::Place &place, const WorkItem &tile) const;
  void rank(Expr allBatches);

  TileBuilder &b;
  const WorkList &workList;
  bool hasOpaqueTerms;
  int64_t blockSize;
  BlockMarks marks;
  Expr capacity;
  /// [place, field]. An entry is twice its first block, plus one if partial.
  Value lists;
  /// The number of tiles in each bin, and [bin, tile]: their numbers, which
  /// count through the batch.
  Value counts, ranked;
  /// The items that share such a tile, and those of them that share a batch.
  Expr copies, heads;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_BLOCKLIST_H
