//===- Numbers.h - Arithmetic that all GPUs do alike ------------*- C++ -*-===//

#ifndef ATTN_TEST_EMULATOR_NUMBERS_H
#define ATTN_TEST_EMULATOR_NUMBERS_H

#include "Block.h"
#include "llvm/ADT/APFloat.h"

#include <bit>
#include <cmath>

namespace emulator {

inline float widenBF16(uint16_t bits) {
  return std::bit_cast<float>(uint32_t{bits} << 16);
}

template <const llvm::fltSemantics &(*format)()>
float widenByTable(uint16_t bits) {
  static const std::vector<float> table = [] {
    unsigned width = llvm::APFloat::getSizeInBits(format());
    std::vector<float> values;
    for (uint32_t i = 0; i < 1U << width; ++i)
      values.push_back(
          llvm::APFloat(format(), llvm::APInt(width, i)).convertToFloat());
    return values;
  }();
  return table[bits];
}

inline float widenF16(uint16_t bits) {
  return widenByTable<llvm::APFloat::IEEEhalf>(bits);
}

/// The transcendental unit flushes denormals.
template <float (*function)(float)>
void approximate(const Site &site, Lane &lane, Frame &frame) {
  if (site.resultBytes != sizeof(float))
    lane.block.fail("unknown overload " + site.name);
  auto flush = [](float x) {
    return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
  };
  frame.set(flush(function(flush(frame.get<float>(0)))));
}

} // namespace emulator

#endif // ATTN_TEST_EMULATOR_NUMBERS_H
