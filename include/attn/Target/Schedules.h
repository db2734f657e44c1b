//===- Schedules.h - Default schedules --------------------------*- C++ -*-===//

#ifndef ATTN_TARGET_SCHEDULES_H
#define ATTN_TARGET_SCHEDULES_H

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "attn/Target/Target.h"

namespace mlir::attn {

/// The properties of a kernel on which its default schedule depends.
struct KernelTraits {
  StringRef name;
  /// The widest of its operands' last dimensions.
  int64_t depth;
  /// Whether items' ranges come from data, and so may well be short.
  bool ragged;
  /// The width of its operands' elements.
  int64_t bits = 16;
  /// The lengths that rows and columns cover; negative unless they are static.
  int64_t residentLength = -1, streamedLength = -1;
  /// Whether it adds to sums in memory, beside those that it holds.
  bool accumulates = false;
  /// Whether each score takes more work than a softmax's, and more registers.
  bool modified = false;
};

bool hasDefaultSchedule(const Target &target, const KernelTraits &kernel);

/// Null if the target has no schedule for such a kernel.
tile::ScheduleAttr getDefaultSchedule(MLIRContext *context,
                                      const Target &target,
                                      const KernelTraits &kernel);

} // namespace mlir::attn

#endif // ATTN_TARGET_SCHEDULES_H
