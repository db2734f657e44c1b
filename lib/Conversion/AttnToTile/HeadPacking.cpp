//===- HeadPacking.cpp - Query heads that share a tile --------------------===//

#include "HeadPacking.h"

#include "Kernels.h"

#include <numeric>

using namespace mlir;
using namespace mlir::attn;

/// Whether documents' edges are worth a second kernel, and nothing else counts
/// on all tiles having one shape.
static bool maySplitGroup(const Problem &problem) {
  // Narrow heads come with few KV heads, so their sweep of the keys has a long
  // idle end. Only one kernel can run beside that.
  constexpr int64_t kNarrow = 64;
  if (problem.grads.out && getDepth(problem.q) <= kNarrow)
    return false;
  return (problem.masks.querySegments || problem.masks.queryOffsets) &&
         problem.masks.opaqueTerms.empty() && problem.target->lanesPerWarp &&
         !problem.hints.fewQueries && !problem.isInvariant;
}

HeadPacking HeadPacking::choose(const Problem &problem, Sequence resident,
                                tile::ScheduleAttr schedule) {
  // A tile of one head adds to fewer places of a captured tensor's gradient.
  if (problem.target->needsAlignedBoxes || !problem.grads.captures.empty())
    return {};
  // Each head keeps a multiple of 16 rows, the unit of matrix instructions, or
  // of 8 where there are few queries to fill them.
  bool holdsQueries = resident == Sequence::Queries;
  int64_t units = (holdsQueries ? schedule.getRows() : schedule.getColumns()) /
                  (problem.hints.fewQueries ? 8 : 16);
  int64_t group = problem.hints.groupSize, shared = std::gcd(group, units);
  // Seven heads go as four and three, and five as three and two.
  int64_t more = group - group / 2, fewer = group / 2;
  if (shared == 1 && fewer > 1 && units % more == 0 && units % fewer == 0 &&
      holdsQueries && maySplitGroup(problem))
    return {group, 0, more};
  return {shared, 0, shared};
}
