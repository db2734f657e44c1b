//===- Hopper.h - What Hopper's asynchronous units share --------*- C++ -*-===//

#ifndef ATTN_TEST_EMULATOR_HOPPER_H
#define ATTN_TEST_EMULATOR_HOPPER_H

#include "Block.h"

namespace emulator {

constexpr uint32_t kChunkBytes = 16;

/// Where a byte lies among rows of 32, 64 or 128 bytes, or of 16 for no
/// swizzle.
inline uint32_t swizzle(uint32_t address, uint32_t rowBytes) {
  return address ^ (address >> 3 & (rowBytes - kChunkBytes));
}

/// An engine may read at any time until it is awaited, so a chunk counts as
/// read at both ends.
const char *startRead(const Lane &lane, PendingReads &reads, uint32_t offset);

/// A warp's quarter of a wgmma.
void multiplyAsynchronously(const Site &site, llvm::ArrayRef<Lane> lanes);

} // namespace emulator

#endif // ATTN_TEST_EMULATOR_HOPPER_H
