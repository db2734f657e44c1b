//===- ReleaseSlots.cpp - Free each slot after its last use ---------------===//

#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_RELEASESLOTSPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

static void release(ReceiveOp receive) {
  Operation *last = receive;
  auto extendTo = [&](Operation *op) {
    op = receive->getBlock()->findAncestorOpInBlock(*op);
    if (last->isBeforeInBlock(op))
      last = op;
  };
  for (Operation *user : receive->getUsers()) {
    if (isa<ReleaseOp>(user))
      return;
    extendTo(user);
    // A product reads until it has been awaited.
    if (isa<ProductOp>(user))
      llvm::for_each(user->getUsers(), extendTo);
  }
  OpBuilder b(receive.getContext());
  b.setInsertionPointAfter(last);
  ReleaseOp::create(b, receive.getLoc(), receive);
}

static LogicalResult releaseSlots(LaunchOp launch, const Target &) {
  llvm::for_each(collectOps<ReceiveOp>(launch), release);
  return success();
}

namespace {
struct ReleaseSlotsPass : tile::impl::ReleaseSlotsPassBase<ReleaseSlotsPass> {
  void runOnOperation() override {
    if (failed(forEachProductLaunch(getOperation(), releaseSlots)))
      signalPassFailure();
  }
};
} // namespace
