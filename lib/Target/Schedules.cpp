//===- Schedules.cpp - Choosing and checking a schedule -------------------===//

#include "attn/Target/Schedules.h"

#include "attn/Target/Instructions.h"
#include "attn/Target/TPU.h"

using namespace mlir;
using namespace mlir::attn;
using tile::ScheduleAttr;

ArrayRef<StringLiteral> mlir::attn::getKernelNames() {
  static constexpr StringLiteral kNames[] = {
      "forward",        "forward_split", "backward",
      "backward_q",     "backward_kv",   "forward_short",
      "prepare",        "repair",        "paged",
      "paged_split",    "jvp",           "hvp",
      "tangent_repair", "read_gradient", "backward_repair"};
  return kNames;
}

StringRef mlir::attn::stringifyKernel(Kernel kernel) {
  return getKernelNames()[llvm::to_underlying(kernel)];
}

ScheduleAttr Schedule::getAttr(MLIRContext *context) const {
  return ScheduleAttr::get(context, rows, columns, depthMultiple, reverse,
                           setKib, synchronous, groups, stages, exchangeStages,
                           prefetched, inRegisters, rotate, turns, storePanels,
                           bulkSums, guess, lead, loaderRegisters, leastReach,
                           unbuffered, blocks, folds);
}

static bool fits(const ScheduleRow &row, const KernelTraits &traits) {
  return row.kernel == traits.kernel && traits.depth <= row.maxDepth &&
         (row.needs.bits == kAnyBits || row.needs.bits == traits.bits) &&
         (traits.ragged || !row.needs.ragged) &&
         (traits.accumulates || !row.needs.accumulates) &&
         (traits.modified || !row.needs.modified) &&
         (!traits.modified || !row.needs.plain) &&
         (traits.onlyMasked || !row.needs.onlyMasked) &&
         (traits.diagonal || !row.needs.diagonal) &&
         (!traits.paged || !row.needs.contiguous) &&
         traits.leastDepth >= row.needs.leastDepth &&
         traits.scoreOps >= row.needs.leastScoreOps &&
         traits.tableBits >= row.needs.leastTableBits &&
         traits.residentWidth <= row.needs.mostWidth;
}

static std::optional<Schedule> findSchedule(const Target &target,
                                            const KernelTraits &traits) {
  if (target.backend == Backend::TPU)
    return TPU::lookup(target.name)->getSchedule(traits);
  for (const ScheduleTable *table = target.schedules; table;
       table = table->fallback)
    for (const ScheduleRow &row : table->rows)
      if (fits(row, traits))
        return row.schedule;
  return std::nullopt;
}

bool mlir::attn::hasDefaultSchedule(const Target &target,
                                    const KernelTraits &traits) {
  return findSchedule(target, traits).has_value();
}

ScheduleAttr mlir::attn::getDefaultSchedule(MLIRContext *context,
                                            const Target &target,
                                            const KernelTraits &traits) {
  std::optional<Schedule> schedule = findSchedule(target, traits);
  return schedule ? schedule->getAttr(context) : ScheduleAttr();
}

static int64_t countOperandBytes(const Target &target,
                                 const KernelTraits &traits,
                                 ScheduleAttr schedule) {
  int64_t stages = schedule.getStages();
  int64_t residentRows = schedule.getRows();
  if (schedule.getSynchronous()) {
    // Registers may then stand in for the resident tiles, and for one stage.
    if (schedule.getInRegisters())
      residentRows = 0;
    if (stages > 1 && !target.getWarpInstructions().hasAsyncCopies)
      --stages;
  }
  if (schedule.getUnbuffered())
    stages = 1;
  return (residentRows * traits.residentWidth +
          stages * schedule.getColumns() * traits.streamedWidth) *
         traits.bits / 8;
}

LogicalResult mlir::attn::verifySchedule(Location loc, const Target &target,
                                         const KernelTraits &traits,
                                         ScheduleAttr schedule) {
  if (!target.sharedBytes)
    return success();
  auto refuse = [&] {
    return emitError(loc, "the schedule of '")
           << stringifyKernel(traits.kernel) << "' ";
  };
  if (!schedule.getSynchronous() && !target.runsAsyncSchedules())
    return refuse() << "must be synchronous on " << target.name;
  int64_t bytes = countOperandBytes(target, traits, schedule);
  if (bytes > target.sharedBytes)
    return refuse() << "needs at least " << bytes
                    << " bytes of shared memory at head size " << traits.depth
                    << ", but " << target.name << " has " << target.sharedBytes;
  return success();
}
