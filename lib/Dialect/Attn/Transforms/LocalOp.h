//===- LocalOp.h - One device's share of an op ------------------*- C++ -*-===//

#ifndef ATTN_LIB_DIALECT_ATTN_TRANSFORMS_LOCALOP_H
#define ATTN_LIB_DIALECT_ATTN_TRANSFORMS_LOCALOP_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::attn {

/// Reports why `op`, whose tensors are all annotated, cannot be split as they
/// say. Accepts any op that is not ours.
LogicalResult checkSplit(Operation *op);

/// Builds what one device does for `op`, with the collectives that it needs, or
/// fails as checkSplit does. `shards` maps each value to the device's part of
/// it, and gains the results.
LogicalResult buildLocalOp(OpBuilder &builder, Operation *op,
                           IRMapping &shards);

} // namespace mlir::attn

#endif // ATTN_LIB_DIALECT_ATTN_TRANSFORMS_LOCALOP_H
