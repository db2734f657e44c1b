//===- Ampere.cpp - The warp instructions of sm_80 and later --------------===//

#include "attn/Target/Instructions.h"

using namespace mlir;
using namespace mlir::attn;
using tile::Layout;
using enum tile::Unit;

const WarpInstructions &mlir::attn::getAmpereInstructions() {
  // Four lanes share a row, and each holds two neighbours in eight.
  constexpr tile::Digit row{8, Lane, 4}, quad{4, Lane, 1}, pair{2, Register, 1};
  static const Layout result({{{2, Register, 2}, row}, {quad, pair}});
  static const WarpInstructions instructions{
      .products =
          {{16, result,
            Layout({{{2, Register, 2}, row}, {{2, Register, 4}, quad, pair}}),
            Layout({{row}, {{2, Register, 2}, quad, pair}})},
           // The order of a sum's terms is free, so the depth is counted here
           // as a result's columns are, not as the manual does.
           {32, result,
            Layout({{{2, Register, 1}, row}, {quad, {2, Register, 2}}}),
            Layout({{row}, {quad, pair}})}},
      .loads = {{16, false, Layout({{{4, Register, 2}, row}, {quad, pair}})},
                {16, true, Layout({{{4, Register, 2}, quad, pair}, {row}})}},
      .hasAsyncCopies = true};
  return instructions;
}
