//===- Sharding.h - Attention on a grid of devices --------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_SHARDING_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_SHARDING_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::attn {

/// Lets the `shard` dialect's propagation and partitioning handle our ops.
void registerShardingInterfaceExternalModels(DialectRegistry &registry);

/// Removes the module's sharding annotations, which leaves what it computes on
/// one device. Returns whether there were any.
bool dropShardings(ModuleOp module);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_SHARDING_H
