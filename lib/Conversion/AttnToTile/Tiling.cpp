//===- Tiling.cpp - The tokens of each resident tile ----------------------===//

#include "Tiling.h"

using namespace mlir;
using namespace mlir::attn;

/// In a shorter document, one more work item costs more than it saves.
static int64_t getShortestFollowed(Sequence axis, int64_t size) {
  constexpr int64_t kFewestQueries = 512;
  return axis == Sequence::Keys ? 2 * size : kFewestQueries;
}

Tiling::Tiling(const Intervals &intervals, int64_t size, int64_t granule)
    : intervals(intervals), size(size), granule(granule),
      isMirrored(intervals.growsWithToken()),
      lines(intervals.getOwnSide().length.ceilDiv(size)),
      numbers(followsDocuments() ? lines * 2 : lines) {}

/// Where the tile of a line ends. If `isMirrored`, both count from the far end
/// of the grid.
Expr Tiling::findEnd(Expr batch, Expr line) const {
  Expr length = intervals.getOwnSide().length, place = line * size;
  Expr token = isMirrored ? lines * size - 1 - place : place;
  Expr existing = token.clamp(0, length - 1);
  auto [begin, end] = intervals.get(batch, existing);
  auto [extent, isHull] = intervals.getSegmentTraits(batch, existing);
  // The table is about the other axis, so this takes the two to have the same
  // documents. The tiles are right whatever it gives.
  Expr depth = isMirrored ? begin - token - 1 + extent : token - end + extent;
  Expr isFollowed = (line > 0) & token.eq(existing) & ~isHull &
                    (extent >= getShortestFollowed(intervals.getAxis(), size)) &
                    length.eq(intervals.getOtherSide().length);
  Expr before = depth.clamp(0, length).ceilDiv(granule) * granule % size;
  return place + size - isFollowed.select(before, 0);
}

Interval Tiling::getTokens(Expr batch, Expr number) const {
  if (!followsDocuments())
    return {number * size, number * size + size};
  if (isMirrored)
    number = numbers - 1 - number;
  Expr line = number / 2, isGap = (number & 1).ne(0);
  Expr end = findEnd(batch, line), next = findEnd(batch, line + 1) - size;
  Interval tokens{isGap.select(end, end - size),
                  isGap.select(next, end.min(next))};
  if (!isMirrored)
    return tokens;
  return {lines * size - tokens.end, lines * size - tokens.begin};
}
