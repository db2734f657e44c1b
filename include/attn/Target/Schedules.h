//===- Schedules.h - Default schedules --------------------------*- C++ -*-===//

#ifndef ATTN_TARGET_SCHEDULES_H
#define ATTN_TARGET_SCHEDULES_H

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "attn/Target/Target.h"

namespace mlir::attn {

/// The kernels that have a schedule of their own.
enum class Kernel : uint8_t {
  Forward,
  ForwardSplit,
  Backward,
  BackwardQ,
  /// These stand in for a `Backward` and a `Forward` whose queries fall short
  /// of its `least_reach`.
  BackwardKV,
  ForwardShort,
  /// One pass over rows, with no products.
  Prepare,
  /// The careful sweeps that redo tiles whose results are not finite.
  Repair,
  /// The forward over a paged cache, and the same with few queries a request.
  Paged,
  PagedSplit,
  /// Forward mode, the sweeps of the second derivative, and the repairs of
  /// both.
  Jvp,
  Hvp,
  TangentRepair,
  /// Sums and stores one tile of the gradient of a function's tensor.
  ReadGradient,
  /// The `Repair` that holds keys, and so two sums.
  BackwardRepair
};

/// What `tile.schedules` calls each kernel, in the order of the enum.
ArrayRef<StringLiteral> getKernelNames();
StringRef stringifyKernel(Kernel kernel);

/// The properties of a kernel on which its schedule depends.
struct KernelTraits {
  Kernel kernel;
  /// The widest of its operands' last dimensions.
  int64_t depth;
  /// Whether items' ranges come from data, and so may well be short.
  bool ragged = false;
  /// The width of its operands' elements.
  int64_t bits = 16;
  /// The lengths that rows and columns cover; negative unless they are static.
  int64_t residentLength = -1, streamedLength = -1;
  /// The elements in one row of all the resident operands of its products, and
  /// of all the streamed ones.
  int64_t residentWidth = 0, streamedWidth = 0;
  /// Whether it adds to sums in memory, beside those that it holds.
  bool accumulates = false;
  /// Whether each score takes more work than a softmax's, and more registers.
  bool modified = false;
  /// The bits for each pair that its functions load in tiles.
  int64_t tableBits = 0;
  /// Whether it is `modified` only by masks, which most steps skip.
  bool onlyMasked = false;
  /// The ops in its score function.
  int64_t scoreOps = 0;
  /// Whether items' ranges end on a diagonal.
  bool diagonal = false;
  /// The narrowest of its operands' last dimensions.
  int64_t leastDepth = 0;
  /// Whether its keys come through a page table.
  bool paged = false;
};

/// The fields of a `#tile.schedule`, as a constant.
struct Schedule {
  tile::ScheduleAttr getAttr(MLIRContext *context) const;

  int64_t rows, columns;
  int64_t depthMultiple = 16;
  bool reverse = false;
  int64_t setKib = 8192;
  bool synchronous = false;
  int64_t groups = 1, stages = 2, exchangeStages = 2;
  int64_t prefetched = 0, inRegisters = 0, rotate = 0;
  bool turns = false;
  int64_t storePanels = 0;
  bool bulkSums = false, guess = false;
  int64_t lead = 0, loaderRegisters = 24, leastReach = 0, unbuffered = 0;
  int64_t blocks = 1;
  bool folds = false;
};

constexpr int64_t kAnyBits = 0;

struct ScheduleRow {
  Kernel kernel;
  int64_t maxDepth;
  /// The traits that a kernel must have. It may have others too.
  struct {
    int64_t bits = 16;
    bool ragged = false, accumulates = false, modified = false;
    /// Not `modified`.
    bool plain = false;
    /// Of the resident operands.
    int64_t mostWidth = INT64_MAX;
    int64_t leastTableBits = 0;
    bool onlyMasked = false;
    int64_t leastScoreOps = 0;
    bool diagonal = false;
    int64_t leastDepth = 0;
    /// Not `paged`.
    bool contiguous = false;
  } needs;
  Schedule schedule;
};

/// The first row that fits a kernel gives its schedule.
struct ScheduleTable {
  ArrayRef<ScheduleRow> rows;
  /// For the kernels that no row fits.
  const ScheduleTable *fallback = nullptr;
};

extern const ScheduleTable kHostSchedules, kCDNA2Schedules, kCDNA4Schedules,
    kAmpereSchedules, kMmaSyncSchedules, kHopperSchedules, kBlackwellSchedules;

bool hasDefaultSchedule(const Target &target, const KernelTraits &traits);

/// Null if the target has no schedule for such a kernel.
tile::ScheduleAttr getDefaultSchedule(MLIRContext *context,
                                      const Target &target,
                                      const KernelTraits &traits);

/// Refuses a schedule that the target cannot run, or whose operands' buffers
/// alone overrun its shared memory. The back end, which lays out the padding
/// and the smaller buffers too, checks the exact sum.
LogicalResult verifySchedule(Location loc, const Target &target,
                             const KernelTraits &traits,
                             tile::ScheduleAttr schedule);

} // namespace mlir::attn

#endif // ATTN_TARGET_SCHEDULES_H
