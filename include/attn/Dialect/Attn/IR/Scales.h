//===- Scales.h - The scales and amaxes of FP8 attention --------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_SCALES_H
#define ATTN_DIALECT_ATTN_IR_SCALES_H

#include <cstdint>

namespace mlir::attn {

/// The elements of `scales`, by cuDNN's names. Its S is the softmax's weights,
/// and its dP the gradient of `q . k`.
enum class Scale : uint8_t {
  DescaleQ,
  DescaleK,
  DescaleV,
  DescaleS,
  ScaleS,
  ScaleO,
  DescaleO,
  DescaleDO,
  DescaleDP,
  ScaleDQ,
  ScaleDK,
  ScaleDV,
  ScaleDP,
};
constexpr int64_t kForwardScales = 6, kScales = 13;

/// The elements of the forward's `amaxes`, and of the backward's.
enum class Amax : uint8_t { S = 0, O = 1, DQ = 0, DK = 1, DV = 2, DP = 3 };
constexpr int64_t kForwardAmaxes = 2, kBackwardAmaxes = 4;

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_IR_SCALES_H
