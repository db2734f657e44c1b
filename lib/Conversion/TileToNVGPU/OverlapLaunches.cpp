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

namespace {
/// How a launch follows the earlier ones.
struct Start {
  LaunchOp launch;
  /// Those that may still be under way. With none, each of its blocks waits.
  SmallVector<LaunchOp> beside;
  /// Whether they must have ended before the next launch starts.
  bool outwaitsThem = false;
};
} // namespace

static bool areIndependent(LaunchOp first, LaunchOp second) {
  if (first.getTeam() && first.getTeam() == second.getTeam())
    return true;
  DenseMap<Value, bool> others = findBuffers(first);
  return llvm::none_of(findBuffers(second), [&](const auto &use) {
    auto other = others.find(use.first);
    return other != others.end() && (use.second || other->second);
  });
}

static SmallVector<Start> planStarts(ProgramOp program) {
  SmallVector<Start> starts;
  for (LaunchOp launch : program.getOps<LaunchOp>()) {
    auto mayJoin = [&](LaunchOp other) {
      return areIndependent(other, launch);
    };
    SmallVector<LaunchOp> beside;
    if (!starts.empty() && mayJoin(starts.back().launch)) {
      Start &last = starts.back();
      last.outwaitsThem = !llvm::all_of(last.beside, mayJoin);
      if (!last.outwaitsThem)
        beside = last.beside;
      beside.push_back(last.launch);
    }
    starts.push_back({launch, beside});
  }
  return starts;
}

static void overlap(const Start &start, const Target &target) {
  LaunchOp launch = start.launch;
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
  auto startNext = [&] {
    NVVM::GriddepcontrolOp::create(b, GridDepActionKind::launch_dependents);
  };
  if (start.beside.empty()) {
    wait();
    return startNext();
  }

  // The runtime skips a launch without items.
  Expr others = b.i32(0);
  for (LaunchOp other : start.beside)
    others = others | other.getItems();
  // Through one block's wait, whatever waits for this launch waits for all.
  Expr isLast = (b(launch.getItem()) + 1).eq(launch.getItems());
  buildWhen(b, start.outwaitsThem ? others.eq(0) | isLast : others.eq(0), wait);
  startNext();
  if (!start.outwaitsThem)
    buildWhen(b, isLast, wait);
}

namespace {
struct OverlapLaunchesPass
    : tile::impl::OverlapLaunchesPassBase<OverlapLaunchesPass> {
  void runOnOperation() override {
    // A synchronous launch sees less of the target, but must wait all the same.
    const Target *device = lookupTarget(getOperation().getTarget());
    if (!device || !device->hasSplitBarriers)
      return;
    for (const Start &start : planStarts(getOperation()))
      overlap(start, *device);
  }
};
} // namespace
