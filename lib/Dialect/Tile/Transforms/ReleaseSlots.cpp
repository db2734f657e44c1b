//===- ReleaseSlots.cpp - Free each slot after its last use ---------------===//

#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Dialect/Tile/Transforms/Products.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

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
    for (auto product = dyn_cast<ProductOp>(user); product;
         product = product.getLater())
      llvm::for_each(product->getUsers(), extendTo);
  }
  OpBuilder b(receive.getContext());
  b.setInsertionPointAfter(last);
  ReleaseOp::create(b, receive.getLoc(), receive);
}

/// Holds a step's first fetched slot for as long as any of its others, so that
/// one pair of barriers can serve them all. That takes a stage to spare.
static void encloseSlots(Block *block) {
  constexpr int64_t kFewestStages = 3;
  ReleaseOp first, last;
  for (Operation &next : *block) {
    // The steps of a loop need the slots of one that was peeled from it.
    if (first && isa<LoopLikeOpInterface>(next))
      break;
    auto op = dyn_cast<ReleaseOp>(next);
    if (!op)
      continue;
    auto receive = op.getSlot().getDefiningOp<ReceiveOp>();
    TypedValue<ChannelType> channel = receive.getChannel();
    if (channel.getType().getStages() < kFewestStages ||
        llvm::none_of(channel.getUsers(), llvm::IsaPred<FetchOp>))
      continue;
    if (!first || receive->isBeforeInBlock(first.getSlot().getDefiningOp()))
      first = op;
    last = op;
  }
  if (first != last)
    first->moveAfter(last);
}

static LogicalResult releaseSlots(LaunchOp launch, const Target &target) {
  llvm::for_each(collectOps<ReceiveOp>(launch), release);
  // Beside FP8's short products, the waits are much of a step.
  if (target.hasAsyncProducts() && hasFloat8Products(launch))
    launch.walk(encloseSlots);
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
