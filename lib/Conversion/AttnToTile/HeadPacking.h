//===- HeadPacking.h - Query heads that share a tile ------------*- C++ -*-===//
//
// Query heads that share a KV head can share a tile too, which then spans fewer
// tokens and so follows the masks more closely.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_HEADPACKING_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_HEADPACKING_H

#include "Intervals.h"

namespace mlir::attn {

/// Of every `period` query heads, a tile takes `count` from `first` on.
struct HeadPacking {
  /// For a sweep that holds the axis `resident`.
  static HeadPacking choose(const Problem &problem, Sequence resident,
                            tile::ScheduleAttr schedule);

  /// The heads that are left for another sweep; there may be none.
  HeadPacking getRest() const {
    return {period, first + count, period - first - count};
  }

  int64_t period = 1, first = 0, count = 1;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_HEADPACKING_H
