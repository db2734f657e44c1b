//===- OverlapLaunches.cpp - Launches that wait by themselves -------------===//

#include "Dependences.h"
#include "attn/Conversion/TileToNVGPU/Passes.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/ThreadCode.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_OVERLAPLAUNCHESPASS
#include "attn/Conversion/TileToNVGPU/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;
using NVVM::GridDepActionKind;

static bool areIndependent(LaunchOp first, LaunchOp second) {
  DenseMap<Value, bool> others = findBuffers(first);
  return llvm::none_of(findBuffers(second), [&](const auto &use) {
    auto other = others.find(use.first);
    return other != others.end() && (use.second || other->second);
  });
}

/// A launch lets the next one start only after its own wait, so no more than
/// two are under way. `beside` is the last launch, if this one runs beside it.
static void overlap(LaunchOp launch, LaunchOp beside, const Target &target) {
  applyGuard(launch);
  // Allocations must come before any branch, to become registers.
  Block *body = launch.getBody();
  for (auto cell : llvm::to_vector(body->getOps<memref::AllocaOp>()))
    cell->moveBefore(body, body->begin());
  ThreadBuilder b(launch, target);
  b.setInsertionPoint(
      body, llvm::find_if_not(*body, llvm::IsaPred<memref::AllocaOp>));
  auto wait = [&] {
    NVVM::GriddepcontrolOp::create(b, GridDepActionKind::wait);
  };
  if (beside) {
    // The runtime skips a launch without items. And through one block's wait,
    // the next launch waits for both.
    Expr isLast = (b(launch.getItem()) + 1).eq(launch.getItems());
    buildWhen(b, b(beside.getItems()).eq(0) | isLast, wait);
  } else {
    wait();
  }
  NVVM::GriddepcontrolOp::create(b, GridDepActionKind::launch_dependents);
}

namespace {
struct OverlapLaunchesPass
    : tile::impl::OverlapLaunchesPassBase<OverlapLaunchesPass> {
  void runOnOperation() override {
    // A synchronous launch sees less of the target, but must wait all the same.
    const Target *device = lookupTarget(getOperation().getTarget());
    if (!device || !device->hasSplitBarriers)
      return;
    LaunchOp last;
    for (LaunchOp launch : getOperation().getOps<LaunchOp>()) {
      bool runsBeside = last && areIndependent(last, launch);
      overlap(launch, runsBeside ? last : nullptr, *device);
      last = runsBeside ? nullptr : launch;
    }
  }
};
} // namespace
