//===- Dependences.cpp - What launches share ------------------------------===//

#include "Dependences.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

static bool onlyReads(Operation *user) {
  // Upstream's copies take a tensor map through a cast.
  if (isa<UnrealizedConversionCastOp>(user))
    return llvm::all_of(user->getUsers(), onlyReads);
  return isa<memref::LoadOp, vector::LoadOp, memref::DimOp,
             nvgpu::TmaAsyncLoadOp>(user);
}

/// Adds the arguments and workspaces of which `value` may be a view or a map.
static void addRoots(Value value, bool writes, DenseMap<Value, bool> &buffers) {
  if (!isa<BaseMemRefType, TensorMapType>(value.getType()))
    return;
  Operation *source = value.getDefiningOp();
  if (!source || isa<WorkspaceOp>(source)) {
    buffers[value] |= writes;
    return;
  }
  for (Value operand : source->getOperands())
    addRoots(operand, writes, buffers);
}

DenseMap<Value, bool> tile::findBuffers(LaunchOp launch) {
  DenseMap<Value, bool> buffers;
  if (Value guard = launch.getGuard())
    addRoots(guard, /*writes=*/false, buffers);
  visitUsedValuesDefinedAbove(launch.getBodyRegion(), [&](OpOperand *use) {
    addRoots(use->get(), !onlyReads(use->getOwner()), buffers);
  });
  return buffers;
}
