//===- QuerySums.h - dQ, summed across work items ---------------*- C++ -*-===//
//
// A sweep of the keys can add its share of dQ to f32 sums in memory. Clearing
// and rounding those costs the same for every query, and a sweep of the queries
// costs two more products for every pair. So where queries see few keys, the
// sums lose. A program then holds both methods, and chooses when it runs.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_QUERYSUMS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_QUERYSUMS_H

#include "Sweep.h"

namespace mlir::attn {

class QuerySums {
public:
  /// For the sweep of the keys that has this schedule. With a `least_reach`, it
  /// needs the intervals of the queries, and may launch a planner's kernel.
  QuerySums(TileBuilder &b, const Problem &problem, const Sweep &sweep,
            tile::ScheduleAttr schedule,
            const std::optional<Intervals> &ofQueries, bool hasDefects);

  // In the program.

  Condition areUsed() const { return used; }
  Condition areUnused() const { return unused; }
  void clear(Value queryGrad) const;
  /// Launches `body` on each tile of the sums.
  void launch(StringRef kernel, Value queryGrad,
              function_ref<void(const Rows &)> body) const;

  // In a kernel.

  /// The columns of a tile, which may be padded beyond those of the sums.
  int64_t getDepth() const { return depth; }
  /// `rowDefects` is null if there are none.
  void add(Expr tile, Expr rowDefects, const Rows &rows) const;
  Expr collect(const Rows &rows) const;
  Expr collectDefects(const Rows &rows) const;

private:
  void choose(const Intervals &ofQueries, Expr batches, Expr least,
              int64_t mostKeys);
  Values getPlace(const Rows &rows) const;

  TileBuilder &b;
  tile::ScheduleAttr schedule;
  int64_t heads, tokens, depth;
  bool clearsItself, hasNarrowShares;
  Condition used, unused;
  /// What each term is multiplied by, to fit the sums.
  double factor = 1;
  /// [batch, tile of heads, row], and a column in `grads`. The rows go tile by
  /// tile.
  Value grads, defects;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_QUERYSUMS_H
