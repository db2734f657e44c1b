//===- Passes.h - Passes of the tpu dialect ---------------------*- C++ -*-===//
//
// Private to the compiler: anything here may change in any release.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TPU_TRANSFORMS_PASSES_H
#define ATTN_DIALECT_TPU_TRANSFORMS_PASSES_H

#include "attn/Dialect/TPU/IR/TPUDialect.h"
#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "mlir/Pass/Pass.h"

namespace mlir::attn::tpu {

/// What `tpu-verify-calls` does.
LogicalResult verifyCalls(tile::ProgramOp program);

#define GEN_PASS_DECL
#include "attn/Dialect/TPU/Transforms/Passes.h.inc"

#define GEN_PASS_REGISTRATION
#include "attn/Dialect/TPU/Transforms/Passes.h.inc"

} // namespace mlir::attn::tpu

#endif // ATTN_DIALECT_TPU_TRANSFORMS_PASSES_H
