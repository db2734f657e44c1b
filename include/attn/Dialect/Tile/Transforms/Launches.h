//===- Launches.h - Visiting a program's launches ---------------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_LAUNCHES_H
#define ATTN_DIALECT_TILE_TRANSFORMS_LAUNCHES_H

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "attn/Target/Target.h"

namespace mlir::attn::tile {

/// Calls `visit` on each launch, up to the first failure. It is an error if the
/// program's target is not one with warps.
LogicalResult
forEachLaunch(ProgramOp program,
              function_ref<LogicalResult(LaunchOp, const Target &)> visit);

/// The same, for launches that have a schedule and hold products.
LogicalResult forEachProductLaunch(
    ProgramOp program,
    function_ref<LogicalResult(LaunchOp, const Target &)> visit);

/// The ops of type `T` within `root`, in program order.
template <typename T>
SmallVector<T> collectOps(Operation *root) {
  SmallVector<T> ops;
  root->walk<WalkOrder::PreOrder>([&](T op) { ops.push_back(op); });
  return ops;
}

/// Makes a channel, after those that the launch already has.
Value createChannel(LaunchOp launch, Location loc, int64_t stages,
                    Type payload);

/// Turns a launch's guard, if it has one, into a branch around its body.
void applyGuard(LaunchOp launch);

/// The first op of `value`'s block that uses it, or holds an op that does.
Operation *getFirstUser(Value value);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_LAUNCHES_H
