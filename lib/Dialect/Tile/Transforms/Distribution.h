//===- Distribution.h - One thread's share of each op -----------*- C++ -*-===//
//
// Each function builds what one thread does for an op. The op's operands are
// already the thread's shares, and `layout` is that of its widest tile.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_DIALECT_TILE_TRANSFORMS_DISTRIBUTION_H
#define ATTN_LIB_DIALECT_TILE_TRANSFORMS_DISTRIBUTION_H

#include "attn/Dialect/Tile/Transforms/ThreadCode.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::attn::tile {

// DistributeMemory.cpp

Value distribute(ThreadBuilder &b, LoadOp op, const Layout &layout);
void distribute(ThreadBuilder &b, StoreOp op, const Layout &layout);
Value distribute(ThreadBuilder &b, CollectOp op, const Layout &layout);
void distribute(ThreadBuilder &b, AccumulateOp op, const Layout &layout);

// DistributeVectors.cpp. Null is a failure that has been reported.

Value distribute(ThreadBuilder &b, IotaOp op, const Layout &layout);
Value distribute(ThreadBuilder &b, BroadcastOp op, const Layout &layout);
Value distribute(ThreadBuilder &b, arith::SelectOp op, const Layout &layout);
Value distribute(ThreadBuilder &b, InRangeOp op, const Layout &layout);
Value distribute(ThreadBuilder &b, vector::MultiDimReductionOp op,
                 const Layout &layout);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_DIALECT_TILE_TRANSFORMS_DISTRIBUTION_H
