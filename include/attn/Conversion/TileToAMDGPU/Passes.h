//===- Passes.h - Lowering for AMD GPUs -------------------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_TILETOAMDGPU_PASSES_H
#define ATTN_CONVERSION_TILETOAMDGPU_PASSES_H

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace mlir::attn::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "attn/Conversion/TileToAMDGPU/Passes.h.inc"

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETOAMDGPU_PASSES_H
