//===- StageBoxes.h - When and where warps copy their boxes -----*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_STAGEBOXES_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_STAGEBOXES_H

#include "SharedMemory.h"

namespace mlir::attn::tile {

/// Lowers a distributed launch's unaligned accesses. They pass through `memory`
/// as long as that stays within `limit` bytes, and a loop's loads then start
/// one step ahead. The others go straight between registers and their buffers.
void lowerUnalignedAccesses(LaunchOp launch, const Target &target,
                            SharedMemory &memory, int64_t limit);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_STAGEBOXES_H
