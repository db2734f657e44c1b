//===- Tiling.h - The tokens of each resident tile --------------*- C++ -*-===//
//
// A tile that holds the first few keys of a long document takes as many steps
// as a full one, and masks them all. So tiles may start anew at such a
// document, and the one before is cut short.
//
// Tiles then still follow a grid of their own size. Each line of it has a tile
// that holds the token there, placed by that token's document. Where two such
// tiles leave a gap, a third fills it. So each line has two numbers, and the
// second usually stands for no tokens.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_TILING_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_TILING_H

#include "Intervals.h"

namespace mlir::attn {

class Tiling {
public:
  /// Tiles have up to `size` tokens, and start at multiples of `granule`, which
  /// divides that. If it is smaller, the intervals must be in a table.
  Tiling(const Intervals &intervals, int64_t size, int64_t granule);

  bool followsDocuments() const { return granule < size; }
  /// For each row of the batch, as i32s: the lines of the grid, and the numbers
  /// that tiles may have.
  Expr countLines() const { return lines; }
  Expr countNumbers() const { return numbers; }

  /// In a kernel. A tile may reach past the end of its axis.
  Interval getTokens(Expr batch, Expr number) const;

private:
  Expr findEnd(Expr batch, Expr line) const;

  const Intervals &intervals;
  int64_t size, granule;
  /// Whether tiles end with a document, whose last tokens meet the most.
  bool isMirrored;
  Expr lines, numbers;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_TILING_H
