//===- Target.h - What the compiler knows about a device --------*- C++ -*-===//

#ifndef ATTN_TARGET_TARGET_H
#define ATTN_TARGET_TARGET_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <cstdint>
#include <string>

namespace mlir::attn {

struct WarpInstructions;

/// The family of conversions and emitters that serves a target.
enum class Backend : uint8_t { Host, TPU, NVGPU, AMDGPU };

/// The family of FP8 formats that a matrix unit reads.
enum class Float8 : uint8_t { None, OCP, FNUZ };

/// A device, as capabilities and limits. Passes ask about these, never about
/// the name.
struct Target {
  StringRef name;
  Backend backend;

  /// Bytes to which tile loads need a buffer's address and rows aligned.
  int64_t bufferAlignment = 1;
  /// Whether `tile.accumulate` is available.
  bool accumulatesAcrossItems = false;
  /// Whether products take f32 operands at full precision.
  bool hasF32Products = false;
  bool hasF16 = true;
  Float8 float8 = Float8::None;
  /// Whether the device moves blocks on a fixed grid, and has no other way to
  /// its memory. Shapes are then static. A box is one head's and starts at a
  /// multiple of its size, which follows from the item and the step alone. Only
  /// small tables, of i32, can be read by elements.
  bool movesOnlyBlocks = false;

  // The rest describes a GPU's multiprocessor.

  int64_t lanesPerWarp = 0;
  /// Warps that issue one matrix instruction together.
  int64_t warpsPerGroup = 0;
  /// Rows of that instruction's result.
  int64_t rowsPerGroup = 0;
  int64_t sharedBytes = 0;
  int64_t registersPerBlock = 0;
  /// Floats in one `tile.atomic_add`.
  int64_t atomicWidth = 1;
  /// Whether products and a copy engine work while the warps go on. If not,
  /// every schedule is synchronous.
  bool isAsynchronous = false;
  /// If not 0, the most bytes that one box of a buffer may span.
  int64_t boxBytes = 0;
  const WarpInstructions &(*getWarpInstructions)() = nullptr;

  int64_t getThreadsPerGroup() const { return lanesPerWarp * warpsPerGroup; }
};

ArrayRef<Target> getTargets();

/// Null if no target has this name.
const Target *lookupTarget(StringRef name);

/// The error message for a name that `lookupTarget` does not know.
std::string describeUnknownTarget(StringRef name);

} // namespace mlir::attn

#endif // ATTN_TARGET_TARGET_H
