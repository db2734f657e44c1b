//===- HostPasses.h - Passes over programs and launches ---------*- C++ -*-===//
//
// Private to the compiler: anything here may change in any release.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_HOSTPASSES_H
#define ATTN_DIALECT_TILE_TRANSFORMS_HOSTPASSES_H

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "mlir/Pass/Pass.h"

namespace mlir::attn::tile {

/// On an outlined kernel: the `threads` and `shared_bytes` of its launch.
inline constexpr StringLiteral kThreadsAttr = "tile.threads";
inline constexpr StringLiteral kSharedBytesAttr = "tile.shared_bytes";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "attn/Dialect/Tile/Transforms/HostPasses.h.inc"

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_HOSTPASSES_H
