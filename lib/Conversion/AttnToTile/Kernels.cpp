//===- Kernels.cpp - Schedules, and the sizes that follow from them -------===//

#include "Kernels.h"

#include "Repairs.h"
#include "TableTiles.h"
#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;
using tile::ScheduleAttr;

int64_t mlir::attn::getDepth(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape().back();
}

bool mlir::attn::accumulatesQueryGrad(const Problem &problem) {
  const Target &target = *problem.target;
  // Deeper sums leave a tile so few keys that atomic additions would cost more
  // than two further products do.
  constexpr int64_t kDeepestAsyncSum = 128;
  bool isAsync =
      target.hasAsyncProducts() && !getElementTypeOrSelf(problem.q).isF32();
  // With tensor memory, dQ's product needs steps as tall as the tile, and those
  // leave no shared memory for a table.
  if (isAsync && target.tensorMemoryColumns && countTableBits(problem) > 0)
    return false;
  return problem.grads.q && (problem.grads.k || problem.grads.v) &&
         !problem.grads.deterministic && target.accumulatesAcrossItems &&
         std::max(getDepth(problem.k), getDepth(problem.v)) <=
             (isAsync ? kDeepestAsyncSum : getWidestSum(problem));
}

static bool holdsKeys(Kernel kernel) {
  return kernel == Kernel::Backward || kernel == Kernel::BackwardKV;
}

static KernelTraits getTraits(const Problem &problem, Kernel kernel) {
  int64_t qkDepth = getDepth(problem.q), vDepth = getDepth(problem.v);
  KernelTraits traits{kernel, std::max(qkDepth, vDepth),
                      problem.masks.querySegments ||
                          problem.masks.queryOffsets};
  traits.bits = getElementTypeOrSelf(problem.k).getIntOrFloatBitWidth();
  traits.residentLength = cast<ShapedType>(problem.q.getType()).getDimSize(1);
  traits.streamedLength = cast<ShapedType>(problem.k.getType()).getDimSize(1);
  traits.accumulates = kernel == Kernel::Backward
                           ? accumulatesQueryGrad(problem)
                           : problem.isInvariant;
  bool changesScores = problem.functions.score || problem.functions.keep;
  traits.onlyMasked = !changesScores && !problem.masks.opaqueTerms.empty();
  traits.modified = changesScores || traits.onlyMasked;
  if (Block *score = problem.functions.score)
    traits.scoreOps = static_cast<int64_t>(score->getOperations().size());
  traits.diagonal = problem.masks.band.right.has_value();
  traits.leastDepth = std::min(qkDepth, vDepth);
  traits.paged = static_cast<bool>(problem.cache.lengths);
  traits.tableBits = countTableBits(problem);
  if (holdsKeys(kernel))
    std::swap(traits.residentLength, traits.streamedLength);
  if (kernel != Kernel::Prepare) {
    bool holdsTwo = kernel == Kernel::BackwardQ ||
                    kernel == Kernel::ReadGradient ||
                    (kernel == Kernel::Repair && problem.grads.out) ||
                    (holdsKeys(kernel) && problem.grads.k);
    traits.residentWidth = qkDepth + (holdsTwo ? vDepth : 0);
    traits.streamedWidth = qkDepth + std::min(vDepth, getWidestSum(problem));
  }
  // On a fixed grid, an item of a paged cache has all the heads.
  if (problem.cache.lengths && problem.target->hasFixedGrid) {
    auto getWidth = [&](Value buffer) {
      return cast<ShapedType>(buffer.getType()).getDimSize(2) * traits.depth;
    };
    traits.residentWidth = getWidth(problem.q);
    traits.streamedWidth = getWidth(problem.k);
  }
  return traits;
}

/// Each group of warps keeps its share of the rows, and so its registers.
static FailureOr<ScheduleAttr> resize(Location loc, const Problem &problem,
                                      Kernel kernel, ScheduleAttr old) {
  int64_t rows = problem.hints.tileSizes[holdsKeys(kernel) ? 1 : 0];
  int64_t columns = problem.hints.tileSizes[holdsKeys(kernel) ? 0 : 1];
  int64_t groups = old.getGroups();
  if (const Target &target = *problem.target; target.lanesPerWarp) {
    int64_t least = old.getSynchronous() ? 16 : target.rowsPerGroup;
    int64_t step = std::max(old.getRows() / groups, least);
    int64_t stepGroups = groups * step / old.getRows();
    int64_t most = (old.getSynchronous() ? 8 : 3) / stepGroups * step;
    if (rows % step != 0 || rows > most)
      return emitError(loc, "a tile of ")
             << rows << (holdsKeys(kernel) ? " keys" : " queries")
             << " does not suit '" << stringifyKernel(kernel) << "' on "
             << target.name << ", which takes a multiple of " << step
             << " up to " << most;
    groups = rows / step * stepGroups;
  }
  // Narrow steps have more stages, for which wide ones have no room.
  int64_t stages = std::clamp(
      old.getStages() * old.getColumns() / std::max<int64_t>(columns, 1),
      std::min<int64_t>(old.getStages(), 2), old.getStages());
  return ScheduleAttr::get(
      loc.getContext(), rows, columns, old.getDepthMultiple(), old.getReverse(),
      old.getSetKib(), old.getSynchronous(), groups, stages,
      old.getExchangeStages(), old.getPrefetched(), old.getInRegisters(),
      old.getRotate(), old.getTurns(), old.getStorePanels(), old.getBulkSums(),
      old.getGuess(), old.getLead(), old.getLoaderRegisters(),
      old.getLeastReach(), old.getUnbuffered(), /*blocks=*/1,
      /*folds=*/false);
}

/// A copy engine cannot read the rows of a pool that are not aligned. An
/// invariant forward does without it too, since it must take the same steps.
static Target getUsableTarget(const Problem &problem, Kernel kernel) {
  Target target = *problem.target;
  auto isAligned = [&](Value pool) {
    return tile::getPoolAlignment(cast<ShapedType>(pool.getType()),
                                  target.bufferAlignment) ==
           target.bufferAlignment;
  };
  if (target.hasCopyEngine &&
      (kernel == Kernel::Paged || kernel == Kernel::PagedSplit) &&
      !(isAligned(problem.k) && isAligned(problem.v))) {
    target.hasCopyEngine = false;
    target.schedules = &kMmaSyncSchedules;
  }
  return target;
}

FailureOr<ScheduleAttr>
mlir::attn::getSchedule(Location loc, const Problem &problem, Kernel kernel) {
  Target target = getUsableTarget(problem, kernel);
  KernelTraits traits = getTraits(problem, kernel);
  StringRef name = stringifyKernel(kernel);
  ScheduleAttr schedule;
  if (problem.hints.schedules)
    schedule = problem.hints.schedules.getAs<ScheduleAttr>(name);
  bool isLikeRepair =
      kernel == Kernel::ReadGradient || kernel == Kernel::BackwardRepair;
  if (!schedule && isLikeRepair && !hasDefaultSchedule(target, traits))
    return getSchedule(loc, problem, Kernel::Repair);
  if (!schedule) {
    if ((kernel == Kernel::ForwardSplit || kernel == Kernel::ForwardShort) &&
        !hasDefaultSchedule(target, traits))
      traits.kernel = Kernel::Forward;
    if (kernel == Kernel::BackwardKV && !hasDefaultSchedule(target, traits))
      traits.kernel = Kernel::Backward;
    if (kernel == Kernel::PagedSplit && !hasDefaultSchedule(target, traits))
      traits.kernel = Kernel::Paged;
    schedule = getDefaultSchedule(loc.getContext(), target, traits);
  }
  if (!schedule)
    return emitError(loc, "target ")
           << target.name << " has no schedule for '" << name
           << "' at head size " << traits.depth;
  if (problem.hints.tileSizes && kernel != Kernel::Prepare &&
      kernel != Kernel::Repair && kernel != Kernel::TangentRepair &&
      !isLikeRepair) {
    FailureOr<ScheduleAttr> resized = resize(loc, problem, kernel, schedule);
    if (failed(resized))
      return failure();
    schedule = *resized;
  }
  if (failed(verifySchedule(loc, target, traits, schedule)))
    return failure();
  return schedule;
}

FailureOr<ScheduleAttr> mlir::attn::getRepairSchedule(Location loc,
                                                      const Problem &problem) {
  return usesRepairs(problem) ? getSchedule(loc, problem, Kernel::Repair)
                              : ScheduleAttr();
}

int64_t mlir::attn::getPaddedDepth(Value tensor, ScheduleAttr schedule) {
  int64_t multiple = schedule.getDepthMultiple();
  return llvm::divideCeilSigned(getDepth(tensor), multiple) * multiple;
}

bool mlir::attn::dividesColumns(const Problem &problem, ScheduleAttr schedule) {
  const Target &target = *problem.target;
  return !schedule.getSynchronous() && target.hasAsyncProducts() &&
         schedule.getColumns() % (schedule.getGroups() * target.rowsPerGroup) !=
             0;
}

int64_t mlir::attn::getQueryGradDepth(const Problem &problem,
                                      ScheduleAttr schedule) {
  const Target &target = *problem.target;
  int64_t depth = getPaddedDepth(problem.q, schedule);
  int64_t groups = schedule.getGroups();
  if (!dividesColumns(problem, schedule))
    return depth;
  // Groups that divide the columns each take a panel of shared memory, which in
  // 16 bits need not be full.
  constexpr int64_t kPanelColumns = 64, kBlockColumns = 16;
  bool needsWhole = target.tensorMemoryColumns || problem.scales ||
                    depth > groups * kPanelColumns;
  return llvm::alignTo(depth,
                       groups * (needsWhole ? kPanelColumns : kBlockColumns));
}

bool mlir::attn::holdsBothSums(const Problem &problem, ScheduleAttr schedule) {
  // Tensor memory holds a step's two other products beside them.
  if (int64_t room = problem.target->tensorMemoryColumns;
      room && !schedule.getSynchronous())
    return getPaddedDepth(problem.k, schedule) +
               getPaddedDepth(problem.v, schedule) +
               2 * schedule.getColumns() <=
           room;
  return std::max(getDepth(problem.k), getDepth(problem.v)) <=
         getWidestSum(problem);
}

int64_t mlir::attn::getWidestSum(const Problem &problem) {
  return problem.target->registersPerBlock
             ? 256
             : std::numeric_limits<int32_t>::max();
}
