//===- TakeTurns.cpp - Groups issue products in turn ----------------------===//

#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Support/Float8.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_TAKETURNSPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// Whether `op` may stand within a run of products: it does no vector work, and
/// waits for no product.
static bool continuesRun(Operation &op) {
  return !isa<SendOp, AccumulateOp, StoreOp>(op) && op.getNumRegions() == 0 &&
         !op.hasTrait<OpTrait::IsTerminator>() &&
         llvm::none_of(op.getResultTypes(), llvm::IsaPred<VectorType>);
}

static void markRuns(scf::ForOp loop) {
  ImplicitLocOpBuilder b(loop.getLoc(), loop.getContext());
  Operation *last = nullptr;
  for (Operation &op : *loop.getBody()) {
    if (isa<ProductOp>(op)) {
      b.setInsertionPoint(&op);
      if (!last)
        TakeTurnOp::create(b);
      last = &op;
    } else if (last && !continuesRun(op)) {
      b.setInsertionPointAfter(last);
      PassTurnOp::create(b);
      // Later runs of FP8 are too short to be worth the wait for a turn.
      if (isFloat8(cast<ProductOp>(last).getRhs().getType().getTile()))
        return;
      last = nullptr;
    }
  }
}

static LogicalResult takeTurns(LaunchOp launch, const Target &target) {
  ScheduleAttr schedule = launch.getScheduleAttr();
  if (target.isAsynchronous && schedule.getTurns() && schedule.getGroups() > 1)
    llvm::for_each(collectOps<scf::ForOp>(launch), markRuns);
  return success();
}

namespace {
struct TakeTurnsPass : tile::impl::TakeTurnsPassBase<TakeTurnsPass> {
  void runOnOperation() override {
    if (failed(forEachProductLaunch(getOperation(), takeTurns)))
      signalPassFailure();
  }
};
} // namespace
