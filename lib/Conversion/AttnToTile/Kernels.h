//===- Kernels.h - Schedules, and the sizes that follow from them -*- C++
//-*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_KERNELS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_KERNELS_H

#include "Problem.h"
#include "attn/Target/Schedules.h"

namespace mlir::attn {

/// The problem's schedule for a kernel, or the target's default. Reports a
/// missing one, and one that does not fit.
FailureOr<tile::ScheduleAttr> getSchedule(Location loc, const Problem &problem,
                                          Kernel kernel);

/// The schedule of the problem's repairs; null if the target uses none.
FailureOr<tile::ScheduleAttr> getRepairSchedule(Location loc,
                                                const Problem &problem);

/// The last size of `tensor`.
int64_t getDepth(Value tensor);
/// The same, padded as the schedule asks.
int64_t getPaddedDepth(Value tensor, tile::ScheduleAttr schedule);

/// Whether the sweep of the keys also adds to dQ, which otherwise has its own.
bool accumulatesQueryGrad(const Problem &problem);

/// Whether the groups of a sweep of the keys divide the columns of the product
/// by which it adds to dQ, and not its rows.
bool dividesColumns(const Problem &problem, tile::ScheduleAttr schedule);
/// The columns of that product.
int64_t getQueryGradDepth(const Problem &problem, tile::ScheduleAttr schedule);

/// The most columns of results that one sweep can sum in registers.
int64_t getWidestSum(const Problem &problem);

/// Whether one sweep can sum both dK and dV.
bool holdsBothSums(const Problem &problem, tile::ScheduleAttr schedule);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_KERNELS_H
