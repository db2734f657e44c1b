//===- TakeTurns.cpp - Groups use a unit in turn --------------------------===//

#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Dialect/Tile/Transforms/Products.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_TAKETURNSPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// Whether `op` follows from constants alone, and so is the same at every step.
static bool isFixed(Operation *op) {
  return op && isPure(op) && op->getNumRegions() == 0 &&
         llvm::all_of(op->getOperands(), [](Value operand) {
           return isFixed(operand.getDefiningOp());
         });
}

/// Whether `op` may stand within a run of products: it does no vector work, and
/// waits for no product.
static bool continuesRun(Operation &op) {
  return !isa<SendOp, AccumulateOp, StoreOp>(op) && op.getNumRegions() == 0 &&
         !op.hasTrait<OpTrait::IsTerminator>() &&
         (llvm::none_of(op.getResultTypes(), llvm::IsaPred<VectorType>) ||
          isFixed(&op));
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
      last = nullptr;
    }
  }
}

/// The turn lasts from a matrix's exponentials to the next product. Groups that
/// shared their unit would all be done late, and stay in step.
static void markExponentials(scf::ForOp loop) {
  for (auto op : loop.getOps<math::Exp2Op>()) {
    auto type = dyn_cast<VectorType>(op.getType());
    if (!type || type.getRank() != 2)
      continue;
    ImplicitLocOpBuilder b(loop.getLoc(), op);
    TakeTurnOp::create(b);
    b.setInsertionPoint(&*std::find_if(op->getIterator(), loop.getBody()->end(),
                                       llvm::IsaPred<ProductOp, scf::YieldOp>));
    PassTurnOp::create(b);
    return;
  }
}

/// The turn lasts from a step's first result in tensor memory to the operand
/// that is made of it. One slab's products then run during another's turn.
static void markVectorWork(scf::ForOp loop) {
  auto takes = loop.getOps<TakeOverOp>();
  auto first = llvm::find_if_not(takes, std::mem_fn(&TakeOverOp::getIssuer));
  if (first == takes.end())
    return;
  TakeOverOp take = *first;
  ImplicitLocOpBuilder b(loop.getLoc(), take->getNextNode());
  TakeTurnOp::create(b);
  b.setInsertionPoint(&*std::find_if(take->getIterator(), loop.getBody()->end(),
                                     llvm::IsaPred<PutOp, scf::YieldOp>));
  PassTurnOp::create(b);
}

static LogicalResult takeTurns(LaunchOp launch, const Target &target) {
  ScheduleAttr schedule = launch.getScheduleAttr();
  if (!target.hasAsyncProducts() || !schedule.getTurns() ||
      schedule.getGroups() == 1)
    return success();
  // FP8 products are too short to be what the groups contend for.
  llvm::for_each(collectOps<scf::ForOp>(launch),
                 target.tensorMemoryColumns  ? markVectorWork
                 : hasFloat8Products(launch) ? markExponentials
                                             : markRuns);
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
