//===- Passes.h - From tiles to a TPU's kernels -----------------*- C++ -*-===//
//
// Private to the compiler: anything here may change in any release.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_TILETOMOSAIC_PASSES_H
#define ATTN_CONVERSION_TILETOMOSAIC_PASSES_H

#include "attn/Dialect/TPU/IR/TPUDialect.h"
#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "mlir/Pass/Pass.h"

namespace mlir::attn::tile {

#define GEN_PASS_DECL
#include "attn/Conversion/TileToMosaic/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "attn/Conversion/TileToMosaic/Passes.h.inc"

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETOMOSAIC_PASSES_H
