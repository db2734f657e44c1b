//===- Partition.h - From annotations to a device's program -----*- C++ -*-===//

#ifndef ATTN_LIB_DIALECT_ATTN_TRANSFORMS_PARTITION_H
#define ATTN_LIB_DIALECT_ATTN_TRANSFORMS_PARTITION_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Shard/IR/ShardOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::attn {

/// How a partitioned function's arguments and results make up the whole ones.
struct Boundary {
  shard::GridOp grid;
  FunctionType wholeType;
  std::vector<shard::Sharding> arguments{}, results{};
};

SmallVector<func::FuncOp> getAnnotatedFunctions(ModuleOp module);

/// Turns an annotated function into the program of one device. `runPipeline` is
/// the calling pass's.
FailureOr<Boundary>
partition(func::FuncOp function,
          function_ref<LogicalResult(OpPassManager &)> runPipeline);

/// Adds the dialects that `partition` may create ops of.
void getPartitionDialects(DialectRegistry &registry);

void eraseUnusedGrids(ModuleOp module);

} // namespace mlir::attn

#endif // ATTN_LIB_DIALECT_ATTN_TRANSFORMS_PARTITION_H
