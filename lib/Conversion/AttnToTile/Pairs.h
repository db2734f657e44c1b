//===- Pairs.h - The pairs of queries and keys in one step ------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_PAIRS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_PAIRS_H

#include "Evaluator.h"
#include "Intervals.h"

namespace mlir::attn {

/// A matrix of pairs, [resident, streamed], with the masks and functions that
/// apply to it.
struct Pairs {
  /// Evaluates functions for each pair.
  Evaluator makeEvaluator() const;
  /// `function` of `products * factor`; either of those two may be null.
  Expr score(Expr products, Expr factor, Block *function,
             Evaluator &evaluator) const;
  /// Makes the masks' hidden pairs -inf.
  Expr hide(Expr scores) const;
  /// Whether the masks may hide a pair.
  Expr needsMask() const { return isPartial ? isEdge | isPartial : isEdge; }
  /// `streamed.token`, for a rare branch, without holding a register until
  /// then.
  Expr getToken() const { return findToken ? findToken() : streamed.token; }

  TileBuilder &b;
  const Problem &problem;
  const Intervals &intervals;
  Rows resident, streamed;
  /// Whether a pair may lie outside its row's interval.
  Expr isEdge;
  /// See Item.
  Expr comparesIds;
  /// Whether the opaque terms may hide a pair; null if there are none.
  Expr isPartial = {};
  /// Those of the resident rows, if they have been read ahead.
  Interval rowIntervals = {};
  /// Finds `streamed.token` anew; null if that is cheap to keep.
  function_ref<Expr()> findToken = {};

private:
  Expr hideOutsideIntervals(Expr scores) const;
  Expr hideOtherSegments(Expr scores) const;
};

/// Which of a tile's steps an item takes. All are i32s.
struct Share {
  /// In place of a slot: the item has the whole tile, or nothing to do.
  static constexpr int64_t kWhole = -1, kIdle = -2;

  Expr isWhole() const { return slot.eq(kWhole); }
  Expr isPart() const { return slot >= 0; }

  /// One of so many even parts; `parts` is null if there is always one.
  Expr part, parts = {};
  /// Where a part's results go; null unless Splits.h made the parts.
  Expr slot = {};
};

/// One work item of a kernel that sweeps. It holds a tile of one axis, the
/// resident one, and steps over tiles of the other.
struct Item {
  using Step = function_ref<Values(const Pairs &, ValueRange)>;
  /// Gives the state of some steps from those of the earlier and the later
  /// ones.
  using Join = function_ref<Values(ValueRange, ValueRange)>;

  Rows rows;
  tile::ScheduleAttr schedule;
  /// Whether its products must keep what is not finite from hidden pairs; see
  /// Repairs.h.
  bool isCareful;
  /// The item's number, an i32.
  Expr position;
  Share share;
  /// An i32, not 0 if segment ids must be compared within the intervals.
  Expr comparesIds;
  /// Gives the intervals of its rows.
  function_ref<Interval()> getIntervals;
  /// Loops over its steps, carrying a state.
  function_ref<Values(ValueRange, Step)> loop;
  /// If not null, it stands in for `loop`, and may take the steps in chunks
  /// that each start from the initial state.
  function_ref<Values(ValueRange, Step, Join)> loopInChunks = {};
};

/// Whether any mask or function may hide a pair.
bool mayHidePairs(const Problem &problem);

/// The first and the count of a share of `steps`.
std::pair<Expr, Expr> takePart(Expr steps, const Share &share);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_PAIRS_H
