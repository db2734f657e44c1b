//===- BlockMarks.h - A bit for each block of each tile ---------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_BLOCKMARKS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_BLOCKMARKS_H

#include "MaskBounds.h"
#include "WorkList.h"

namespace mlir::attn {

/// For each resident tile, bitmaps of the other axis that say where its visible
/// pairs are. A bit stands for a *cell*. That is one block, unless the axis is
/// so long that the bitmaps would grow with the square of its length.
class BlockMarks {
public:
  static constexpr int64_t kCellsPerWord = 32, kMostCells = 8192;

  /// Launches the kernels that mark what the opaque terms show, if there are
  /// any. The sizes are the tokens in a resident tile and in a block.
  BlockMarks(TileBuilder &b, const Problem &problem, const Intervals &intervals,
             const WorkList &workList, int64_t tileSize, int64_t blockSize);

  /// The numbers of a tile. The query heads of a KV head share their marks, and
  /// so do all batches and all heads where the masks do not tell them apart.
  struct Place {
    Expr batch, head, tile;
    /// Counts through all three.
    Expr number;
  };
  Place getPlace(Expr batch, Expr keyHead, Expr tile) const;
  Expr countPlaces() const { return batches * heads * tiles; }
  /// One past the greatest batch, head and tile of any place.
  Place getEnd() const { return {batches, heads, tiles, {}}; }
  /// Launches `body` on each place, with each number below `parts`.
  void launch(StringRef kernel, Expr parts,
              function_ref<void(const Place &, Expr)> body) const;

  Expr countCells() const { return cells; }
  /// A cell has 2^this blocks.
  Expr getCellShift() const { return cellShift; }

  /// In a kernel: marks the cells that hold one of the tile's segment ids.
  void markIds(const Place &place, const WorkItem &tile,
               const SegmentIndex &index) const;

  /// In a kernel: whether the opaque terms may show a pair of a block, and
  /// whether they may then hide one too.
  std::pair<Expr, Expr> getBlock(const Place &place, Expr block) const;

  struct Word {
    /// The cells that may have a visible pair, and those of them in which the
    /// opaque terms hide none.
    Expr visible, full;
  };
  /// In a kernel: visits the words that the tile's range touches, each with its
  /// first cell. Where ids are compared, `markIds` must have come first.
  Values
  forEachWord(const Place &place, const WorkItem &tile, ValueRange state,
              function_ref<Values(Expr, const Word &, ValueRange)> visit) const;

private:
  enum Map : uint8_t { Visible, Hidden, Undecided, NumMaps };

  /// The cells that `tokens` touch, and the words that hold those cells.
  Interval getCells(const Interval &tokens) const;
  Interval getWords(const Interval &tokens) const;
  /// The query heads that share a place.
  Expr countGroup() const;
  void markByBounds(const LooseValues &loose) const;
  void markByTrial() const;
  void mark(const Place &place, Expr word, Map map, Expr bits) const;

  /// A pair, and whether the intervals let its tokens meet.
  struct Trial {
    Expr own, other, isMet;
  };
  using Trials = std::function<Trial(Expr)>;
  /// Tries the undecided cells of `others` that have a bit of `share`.
  /// `listTrials` takes a cell's first token, and counts and numbers its pairs.
  void tryCells(const Place &place, const Interval &others, Expr share,
                function_ref<std::pair<Expr, Trials>(Expr)> listTrials) const;

  TileBuilder &b;
  const Problem &problem;
  const Intervals &intervals;
  const WorkList &workList;
  Sequence axis;
  int64_t tileSize, blockSize;
  bool variesWithBatch, variesWithHead;
  /// The number of places along each dimension.
  Expr batches, heads, tiles;
  Expr cellShift, cellSize, cells, words;
  /// [place, word, map] for the opaque terms, and [place, word] for segment
  /// ids. Either may be null.
  Value termMarks, idMarks;
};

/// Whether a sweep has to skip the gaps between the runs of a segment id. Few
/// queries cost little whatever they skip.
bool skipsGaps(const Problem &problem);

/// The number of the lowest bit that is set in an i32.
Expr findLowestBit(TileBuilder &b, Expr bits);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_BLOCKMARKS_H
