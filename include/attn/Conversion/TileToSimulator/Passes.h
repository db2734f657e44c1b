//===- Passes.h - Scheduled kernels on a CPU --------------------*- C++ -*-===//
//
// Private to the compiler: anything here may change in any release.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_TILETOSIMULATOR_PASSES_H
#define ATTN_CONVERSION_TILETOSIMULATOR_PASSES_H

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "mlir/Pass/Pass.h"

namespace mlir::attn::tile {

#define GEN_PASS_DECL
#include "attn/Conversion/TileToSimulator/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "attn/Conversion/TileToSimulator/Passes.h.inc"

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETOSIMULATOR_PASSES_H
