//===- Distribution.h - One thread's share of each op -----------*- C++ -*-===//
//
// Each function builds what one thread does for an op. The op's operands are
// already the thread's shares, and `layout` is that of its widest tile.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_DIALECT_TILE_TRANSFORMS_DISTRIBUTION_H
#define ATTN_LIB_DIALECT_TILE_TRANSFORMS_DISTRIBUTION_H

#include "Elements.h"
#include "attn/Dialect/Tile/IR/IndexedOps.h"
#include "attn/Dialect/Tile/IR/PartOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::attn::tile {

/// On a distributed product of a synchronous launch: the layout of its left
/// operand, if that is in registers.
inline constexpr StringLiteral kLhsLayoutAttr = "tile.lhs_layout";

// InferLayouts.cpp

/// A layout for tiles that no product touches. Each thread takes runs of up to
/// `run` elements, and a row stays within a warp.
Layout getCoalescedLayout(const Target &target, int64_t groups,
                          ArrayRef<int64_t> shape, int64_t run = 8);

// DistributeMemory.cpp

/// Bytes to which the start of each of a buffer's rows is known to be aligned.
int64_t getRowAlignment(Value buffer, const Target &target);

Value distribute(ThreadBuilder &b, LoadOp op, const Layout &layout);
Value distribute(ThreadBuilder &b, LoadRowsOp op, const Layout &layout);
void distribute(ThreadBuilder &b, StoreOp op, const Layout &layout);
Value distribute(ThreadBuilder &b, GatherOp op, const Layout &layout,
                 Elements &scalars);
void distribute(ThreadBuilder &b, ScatterAddOp op, const Layout &layout,
                Elements &scalars);

// DistributeSums.cpp

/// Whether the copy engine adds to the launch's shared sums.
bool addsInBulk(LaunchOp launch, const Target &target);

Value distribute(ThreadBuilder &b, CollectOp op, const Layout &layout);
void distribute(ThreadBuilder &b, AccumulateOp op, const Layout &layout);
/// Adds `term` to one element of the 1-D tile that `op` adds to.
void addToSum(ThreadBuilder &b, AccumulateOp op, Expr element, Value term);

// DistributeVectors.cpp. Null is a failure that has been reported.

Value distribute(ThreadBuilder &b, IotaOp op, const Layout &layout);
Value distribute(ThreadBuilder &b, BroadcastOp op, const Layout &layout);
Value distribute(ThreadBuilder &b, arith::SelectOp op, const Layout &layout,
                 Elements &scalars);
Value distribute(ThreadBuilder &b, InRangeOp op, const Layout &layout);

// DistributeReductions.cpp

/// The result of the loop around `op`, if each step only adds to it. The
/// threads of a row can then keep their own parts until the loop ends.
OpResult findRunningTotal(vector::MultiDimReductionOp op);
/// Combines those parts after the loop, for all users of `total`.
Value completeTotal(ThreadBuilder b, vector::MultiDimReductionOp op,
                    const Layout &layout, OpResult total);
/// The addition to a shared sum that is all that uses `op`, or null. Each warp
/// can then add its own part.
AccumulateOp findSharedTotal(vector::MultiDimReductionOp op);
void distribute(ThreadBuilder &b, vector::MultiDimReductionOp op,
                const Layout &layout, AccumulateOp total);
/// Null is a failure that has been reported.
Value distribute(ThreadBuilder &b, vector::MultiDimReductionOp op,
                 const Layout &layout, bool staysInParts);
Value distribute(ThreadBuilder &b, PartSumsOp op, const Layout &layout);
Value distribute(ThreadBuilder &b, TotalOp op, const Layout &layout);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_DIALECT_TILE_TRANSFORMS_DISTRIBUTION_H
