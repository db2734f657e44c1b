//===- Passes.h - From programs to runtime calls ----------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_TILETORUNTIME_PASSES_H
#define ATTN_CONVERSION_TILETORUNTIME_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::attn::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "attn/Conversion/TileToRuntime/Passes.h.inc"

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETORUNTIME_PASSES_H
