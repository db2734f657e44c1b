//===- ChainLaunches.cpp - Several small launches as one ------------------===//

#include "Dependences.h"
#include "SharedMemory.h"
#include "attn/Conversion/TileToNVGPU/Passes.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/ThreadCode.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_CHAINLAUNCHESPASS
#include "attn/Conversion/TileToNVGPU/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;
using LLVM::AtomicOrdering;

static constexpr StringLiteral kScope = "device";

static Value getPointer(ThreadBuilder &b, Value counter) {
  Expr address = b(memref::ExtractAlignedPointerAsIndexOp::create(b, counter));
  return LLVM::IntToPtrOp::create(
      b,
      b.getType<LLVM::LLVMPointerType>(
          static_cast<unsigned>(NVVM::NVVMMemorySpace::Global)),
      address.to(b.getI64Type()));
}

/// Holds the block until so many others have finished.
static void waitForBlocks(ThreadBuilder &b, Value finished, Value count) {
  buildWhen(b, b.getThread().eq(0), [&] {
    // An acquiring load would clear the cache under the blocks still at work.
    auto isEarly = [&](ValueRange) -> Value {
      auto load = LLVM::LoadOp::create(
          b, b.getI32Type(), getPointer(b, finished), sizeof(int32_t));
      load.setOrdering(AtomicOrdering::monotonic);
      load.setSyncscope(kScope);
      return b(load) < count;
    };
    buildWhile(b, {}, isEarly, [](ValueRange) { return Values(); });
    LLVM::FenceOp::create(b, AtomicOrdering::acquire, kScope);
  });
  NVVM::BarrierOp::create(b);
}

static void finishBlock(ThreadBuilder &b, Value finished) {
  NVVM::BarrierOp::create(b);
  buildWhen(b, b.getThread().eq(0), [&] {
    LLVM::FenceOp::create(b, AtomicOrdering::release, kScope);
    LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add,
                              getPointer(b, finished), b.i32(1),
                              AtomicOrdering::monotonic, kScope);
  });
}

/// Numbers the blocks in the order in which they start, which the hardware does
/// not promise of its own numbers. A block then waits only for running ones.
static Expr takeTicket(ThreadBuilder &b, LaunchOp launch, Value tickets) {
  launch.setSharedBytes(sizeof(int32_t));
  Value cell = SharedMemory::view(b, b.i32(0), {}, b.getI32Type());
  buildWhen(b, b.getThread().eq(0), [&] {
    Value ticket = LLVM::AtomicRMWOp::create(b, LLVM::AtomicBinOp::add,
                                             getPointer(b, tickets), b.i32(1),
                                             AtomicOrdering::monotonic, kScope);
    memref::StoreOp::create(b, ticket, cell);
  });
  NVVM::BarrierOp::create(b);
  return b(memref::LoadOp::create(b, cell));
}

/// Puts each link in the first wave after all those that it depends on.
static SmallVector<SmallVector<LaunchOp>> formWaves(ArrayRef<LaunchOp> links) {
  // For each buffer, the first wave that may read it, and that may write it.
  struct Earliest {
    size_t read = 0, write = 0;
  };
  DenseMap<Value, Earliest> earliest;
  SmallVector<SmallVector<LaunchOp>> waves;
  for (LaunchOp link : links) {
    DenseMap<Value, bool> buffers = findBuffers(link);
    size_t wave = 0;
    for (auto [buffer, writes] : buffers)
      wave = std::max(wave,
                      writes ? earliest[buffer].write : earliest[buffer].read);
    for (auto [buffer, writes] : buffers) {
      Earliest &next = earliest[buffer];
      next.write = std::max(next.write, wave + 1);
      if (writes)
        next.read = wave + 1;
    }
    waves.resize(std::max(waves.size(), wave + 1));
    waves[wave].push_back(link);
  }
  return waves;
}

static void chain(ArrayRef<LaunchOp> links, const Target &target) {
  LaunchOp first = links.front(), last = links.back();
  SmallVector<SmallVector<LaunchOp>> waves = formWaves(links);
  ThreadBuilder b(last, target);
  auto makeCounter = [&]() -> Value {
    return WorkspaceOp::create(b, MemRefType::get({1}, b.getI32Type()),
                               ValueRange(), /*zeroed=*/true);
  };
  Value tickets = makeCounter(), finished = makeCounter();
  SmallVector<Expr> starts = {b.i32(0)};
  for (ArrayRef<LaunchOp> wave : waves)
    for (LaunchOp link : wave)
      starts.push_back(starts.back() + link.getItems());
  auto launch = LaunchOp::create(
      b, (first.getKernel() + "_to_" + last.getKernel()).str(), starts.back());
  launch.setThreads(first.getThreads());

  b.setInsertionPointToStart(launch.getBody());
  Expr block = takeTicket(b, launch, tickets);
  const Expr *start = starts.begin();
  for (auto [number, wave] : llvm::enumerate(waves)) {
    Expr earlier = *start;
    bool isFirst = number == 0, isLast = number + 1 == waves.size();
    for (LaunchOp link : wave) {
      buildWhen(b, (block >= start[0]) & (block < start[1]), [&] {
        if (!isFirst)
          waitForBlocks(b, finished, earlier);
        link.getItem().replaceAllUsesWith(block - *start);
        b.getInsertionBlock()->getOperations().splice(
            b.getInsertionPoint(), link.getBody()->getOperations());
        if (!isLast)
          finishBlock(b, finished);
      });
      ++start;
    }
  }
  for (LaunchOp link : links)
    link.erase();
}

/// Scalar code on a workspace is bookkeeping, which is brief. A copy between
/// views of buffers need not be.
static bool isBookkeeping(LaunchOp launch) {
  SetVector<Value> inputs;
  getUsedValuesDefinedAbove(launch.getBodyRegion(), inputs);
  return !launch.getSchedule() && !launch.getGuard() && launch.getThreads() &&
         !launch.getSharedBytes() && llvm::any_of(inputs, [](Value input) {
           return input.getDefiningOp<WorkspaceOp>();
         });
}

namespace {
struct ChainLaunchesPass
    : tile::impl::ChainLaunchesPassBase<ChainLaunchesPass> {
  void runOnOperation() override {
    SmallVector<SmallVector<LaunchOp>> runs(1);
    const Target *device = nullptr;
    auto collect = [&](LaunchOp launch, const Target &target) {
      device = &target;
      bool links = isBookkeeping(launch);
      if (!links || (!runs.back().empty() &&
                     runs.back().back().getThreads() != launch.getThreads()))
        runs.emplace_back();
      if (links)
        runs.back().push_back(launch);
      return success();
    };
    if (failed(forEachLaunch(getOperation(), collect)))
      return signalPassFailure();
    for (ArrayRef<LaunchOp> run : runs)
      if (run.size() > 1)
        chain(run, *device);
  }
};
} // namespace
