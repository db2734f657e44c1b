//===- Sweep.h - The loop nest of an attention kernel -----------*- C++ -*-===//
//
// Forward and backward kernels have one shape. A work item holds a tile of one
// axis, the resident one, and steps over those tiles of the other axis that the
// masks let it meet.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_SWEEP_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_SWEEP_H

#include "HeadPacking.h"
#include "Pairs.h"
#include "Splits.h"

namespace mlir::attn {

class Sweep {
public:
  /// The resident axis is that of `intervals`. Launches the planner's kernels,
  /// where the masks need them.
  Sweep(TileBuilder &b, const Problem &problem, const Intervals &intervals,
        tile::ScheduleAttr schedule);
  /// For some of the query heads, and another sweep for the rest.
  Sweep(TileBuilder &b, const Problem &problem, const Intervals &intervals,
        tile::ScheduleAttr schedule, HeadPacking packing);

  int64_t getHeadsPerQueryTile() const { return packing.count; }
  /// Whether its tiles of queries may start at any multiple of 16 tokens.
  bool startsOffGrid() const;
  /// Whether its resident tiles follow the documents; see Tiling.h.
  bool mayCutTiles() const;
  /// The number of resident tiles if none is cut short, as an `index`.
  Expr countTiles() const { return workList.getUsualSize(); }
  /// An i1: whether it is likely to be faster than a sweep with fewer rows.
  Expr outruns(const Sweep &shorter) const;

  /// Lets several items share the steps of a long tile of keys; see Splits.h.
  /// Returns the number of slots.
  Expr split(bool hasCompany);

  /// Launches `body` on each work item. With `parts`, an i32, so many items
  /// share each tile's steps.
  void launch(StringRef kernel, function_ref<void(const Item &)> body,
              Expr parts = {}) const;

private:
  /// Takes the streamed rows of a step. With a list, they start at a position.
  using Visit = function_ref<Values(const Rows &, ValueRange)>;

  /// The first tokens of an item's steps.
  struct Steps {
    Expr start, stride, count;
    /// Null, unless it goes round its range.
    Expr wrapsAfter = {}, wrapsTo = {};
  };

  Steps planSteps(const WorkItem &item, const Share &share,
                  int64_t tokens) const;
  void launchOwnHeads(StringRef kernel, function_ref<void(const Item &)> body,
                      Expr parts) const;
  bool isPersistent() const;
  WorkList::Shape getWorkShape() const;
  /// With the filler, and those that idle processors have room for.
  Expr countOccupiedRows() const;
  std::pair<WorkItem, Share> findWork(Expr position, Expr parts) const;
  bool goesRound() const;
  Values loopOverRange(const WorkItem &item, const Share &share,
                       ValueRange state, Visit visit) const;

  TileBuilder &b;
  const Problem &problem;
  const Intervals &intervals;
  Sequence axis;
  tile::ScheduleAttr schedule;
  HeadPacking packing;
  /// Query tiles side by side in one KV head.
  Expr tilesPerGroup;
  WorkList workList;
  std::optional<BlockList> blockList;
  std::optional<Splits> splits;
  std::unique_ptr<Sweep> rest;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_SWEEP_H
