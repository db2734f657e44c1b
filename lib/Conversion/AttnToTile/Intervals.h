//===- Intervals.h - Masks as one interval for each token -------*- C++ -*-===//
//
// Every built-in mask lets a query see one interval of keys, and a key be seen
// by one interval of queries. The exception is a segment id that recurs: its
// interval is a hull, in which a list skips the gaps and ids are compared.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_INTERVALS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_INTERVALS_H

#include "Problem.h"
#include "SegmentIndex.h"

namespace mlir::attn {

enum class Sequence : uint8_t { Queries, Keys };

/// What the masks know about one axis.
struct Side {
  /// An i32.
  Expr length;
  Value segments, offsets, plan;
};

/// Half-open, of i32 scalars or tiles. Empty if `end <= begin`.
struct Interval {
  Expr begin, end;

  Interval intersect(const Interval &other) const {
    return {begin.max(other.begin), end.min(other.end)};
  }
};

/// The number of the first `count` offsets that are at most `token`.
Expr countOffsetsUpTo(TileBuilder &b, Value offsets, Expr count, Expr token);

/// The intervals of the other axis that the tokens of one axis meet.
class Intervals {
public:
  /// Launches the kernels that tabulate them, if the masks depend on data and
  /// the problem brings no plan.
  Intervals(TileBuilder &b, const Problem &problem, Sequence axis);

  Sequence getAxis() const { return axis; }
  const Side &getOwnSide() const { return own; }
  const Side &getOtherSide() const { return other; }

  /// Without a table, intervals are a formula whose bounds never fall as the
  /// token grows.
  bool isTabulated() const { return static_cast<bool>(table); }
  /// Whether a mask function has a say in which pairs are visible.
  bool hasFunctions() const { return isGeneral; }
  /// Whether later tokens tend to have the longer intervals.
  bool growsWithToken() const { return highest && !lowest; }

  /// Whether the band has just one open side.
  bool isTriangular() const { return !highest != !lowest; }

  /// In the program, without a table: the length of the middle token's
  /// interval.
  Expr getUsualReach() const;

  /// The interval of a token, which must exist if there is a table.
  Interval get(Expr batch, Expr token) const;
  /// The interval of each row of a tile; empty for rows past the end.
  Interval get(const Rows &rows) const;

  /// From the table: a bound on the intervals of all tokens of this token's
  /// segment, and whether this token's interval is only a hull.
  std::pair<Expr, Expr> getSegmentTraits(Expr batch, Expr token) const;
  /// The same for each row of a tile.
  std::pair<Expr, Expr> getSegmentTraits(const Rows &rows) const;

  /// Of the other axis's segment ids; none if a plan made it unnecessary.
  const std::optional<SegmentIndex> &getSegmentIndex() const { return index; }

  /// Null, unless the target has to make and read the table in tiles.
  tile::ScheduleAttr getTiling() const { return tiling; }

private:
  enum Field : uint8_t { Begin, End, Traits };

  Interval confine(const Interval &interval) const;
  Interval applyBand(const Interval &interval, Expr diagonal) const;
  Interval applyFormula(Expr token) const;
  Expr getDiagonal(Expr token, const Interval &ownSegment,
                   const Interval &otherSegment) const;
  /// What the table holds for a token, or for each of a tile of them.
  Values getFields(Expr token, const Interval &ownSegment, Interval segment,
                   std::optional<SegmentIndex::Entry> entry) const;
  Values narrowFields(ValueRange fields, const Interval &limit) const;
  Expr load(const Rows &rows, Field field) const;
  void tabulate(const Problem &problem, Sequence axis);
  void tabulateInTiles();
  void narrowInTiles(const Problem &problem, ValueRange terms);
  void launchOnTiles(StringRef kernel, Value destination,
                     function_ref<Values(const Rows &)> findFields) const;

  TileBuilder &b;
  Sequence axis;
  Side own, other;
  bool fromEnd, isGeneral;
  /// A token meets `diagonal + lowest` up to `diagonal + highest`. Either may
  /// be null.
  Expr lowest, highest;
  /// [batch, field, token].
  Value table;
  std::optional<SegmentIndex> index;
  tile::ScheduleAttr tiling;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_INTERVALS_H
