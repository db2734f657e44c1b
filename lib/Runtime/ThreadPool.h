//===- ThreadPool.h - Shares work items among CPU threads -------*- C++ -*-===//

#ifndef ATTN_LIB_RUNTIME_THREADPOOL_H
#define ATTN_LIB_RUNTIME_THREADPOOL_H

#include "attn-c/Runtime.h"

namespace mlir::attn::runtime {

/// The entry point of a host kernel: one word for each of its parameters, and
/// page-aligned memory that no other thread uses meanwhile.
using HostKernel = void (*)(int32_t item, const int64_t *words, void *scratch);

/// The number of cores that the calling thread may run on.
int64_t getCoreCount();

/// Runs `items` items on at most `threads` threads, the caller's among them.
/// Items start in order, so one may wait for an earlier one.
AttnStatus runItems(HostKernel kernel, const int64_t *words, int64_t items,
                    size_t scratchBytes, int64_t threads);

} // namespace mlir::attn::runtime

#endif // ATTN_LIB_RUNTIME_THREADPOOL_H
