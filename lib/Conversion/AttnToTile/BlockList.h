//===- BlockList.h - The blocks that an opaque mask leaves ------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_BLOCKLIST_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_BLOCKLIST_H

#include "Intervals.h"

namespace mlir::attn {

/// For each resident tile, the blocks of the other axis in which it has a
/// visible pair. The query heads of a KV head share a list.
class BlockList {
public:
  /// Launches the kernels that try every pair within the intervals. The sizes
  /// are the tokens in a resident tile and in a block.
  BlockList(TileBuilder &b, const Problem &problem, const Intervals &intervals,
            Sequence axis, int64_t tileSize, int64_t blockSize);

  /// The place of a tile's list, which the other methods take.
  Values find(Expr batch, Expr keyHead, Expr firstToken) const;

  Expr getLength(ValueRange list) const;

  struct Entry {
    Expr firstToken;
    /// Whether the opaque terms hide some of the block's pairs.
    Expr isPartial;
  };
  Entry get(ValueRange list, Expr position) const;

private:
  enum Flag : uint8_t { HasVisible, HasHidden, NumFlags };

  void classify(Expr batch, Expr keyHead, Expr token, Expr firstBlock) const;
  void compact(ValueRange list) const;

  TileBuilder &b;
  const Problem &problem;
  const Intervals &intervals;
  Sequence axis;
  int64_t tileSize, blockSize;
  bool variesWithBatch, variesWithHead;
  /// [batch, head, tile, block, flag], and [batch, head, tile, 1 + block] with
  /// the length first.
  Value flags, lists;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_BLOCKLIST_H
