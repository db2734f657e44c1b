//===- Simulator.h - A GPU block's roles as CPU threads ---------*- C++ -*-===//

#ifndef ATTN_LIB_RUNTIME_SIMULATOR_H
#define ATTN_LIB_RUNTIME_SIMULATOR_H

#include "ThreadPool.h"

#include <string_view>

namespace mlir::attn::runtime {

/// Runs `blocks` blocks, one after another, of `threads` threads each. Fails if
/// they deadlock, or misuse a channel or a turn.
AttnStatus simulateBlocks(std::string_view name, HostKernel kernel,
                          const int64_t *words, int64_t blocks,
                          size_t scratchBytes, uint32_t threads);

/// The address of the function that a `tile.hook` imports as `symbol`, or 0.
uint64_t findHook(std::string_view symbol);

} // namespace mlir::attn::runtime

#endif // ATTN_LIB_RUNTIME_SIMULATOR_H
