//===- Runs.h - Shares of a tile that are runs of its rows ------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_RUNS_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_RUNS_H

#include "attn/Dialect/Tile/Transforms/ThreadCode.h"

namespace mlir::attn::tile {

/// Whether each thread holds a matrix in runs that one access can move.
bool hasRuns(const Layout &layout);

/// This thread's share of the tile at `offset` of shared memory, whose panels
/// have full rows.
Value loadRuns(ThreadBuilder &b, const Layout &layout, Type element,
               Expr offset);
void storeRuns(ThreadBuilder &b, Value share, const Layout &layout,
               Expr offset);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_RUNS_H
