//===- StageOperands.cpp - Operands through channels ----------------------===//

#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Dialect/Tile/Transforms/Products.h"
#include "attn/Support/Float8.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_STAGEOPERANDSPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// Receives from `channel` just before `user`, and reads the slot.
static Value readBefore(Operation *user, Value channel, bool held = false) {
  ImplicitLocOpBuilder b(channel.getLoc(), user);
  auto slot = ReceiveOp::create(b, channel);
  return ReadOp::create(b, slot.getType().getTile(), slot, held, LayoutAttr());
}

static bool feedsProduct(Value tile) {
  return llvm::any_of(tile.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<arith::ExtFOp>(user) && isFloat8(use.get().getType()) &&
        getElementTypeOrSelf(user->getResult(0)).isF32())
      return feedsProduct(user->getResult(0));
    return isa<vector::ContractionOp>(user) && use.getOperandNumber() < 2;
  });
}

/// Whether a 1-D load is made at every step, from a buffer whose alignment is
/// the program's own affair.
static bool isStreamedWorkspace(LoadOp load) {
  return isa<scf::ForOp>(load->getParentOp()) && !load->use_empty() &&
         load.getBuffer().getDefiningOp<WorkspaceOp>() &&
         llvm::product_of(load.getBox()) == load.getType().getNumElements();
}

/// A copy engine also fetches a pool's tiles that warps must widen first, but
/// none whose rows are not contiguous.
static bool needsChannel(LoadOp load, const Target &target) {
  if (!target.hasCopyEngine || !load.getBuffer().getDefiningOp<PagedOp>())
    return feedsProduct(load) || isStreamedWorkspace(load);
  auto widensForProduct = [](Operation *user) {
    return isa<arith::ExtFOp>(user) && feedsProduct(user->getResult(0));
  };
  return load.getBuffer().getType().isLastDimUnitStride() &&
         (feedsProduct(load) ||
          llvm::any_of(load->getUsers(), widensForProduct));
}

/// Whether `use` is a left operand that is not transposed.
static bool isPlainLhs(OpOperand &use) {
  auto product = dyn_cast<vector::ContractionOp>(use.getOwner());
  return product && &use == &product.getLhsMutable() &&
         product.getIndexingMapsArray()[0].getDimPosition(0) == 0;
}

static int64_t countStreamedStages(LoadOp load, ScheduleAttr schedule,
                                   const Target &target) {
  if (target.hasCopyEngine)
    return schedule.getStages();
  // A 1-D tile is too small for its second stage to matter.
  return load.getType().getRank() == 1 ? 2 : schedule.getStages();
}

/// With no copy engine, a held operand goes straight to registers. Those that
/// then need no channel at all are the first to be held.
static SmallVector<LoadOp> chooseDirectLoads(LaunchOp launch) {
  ScheduleAttr schedule = launch.getScheduleAttr();
  SmallVector<LoadOp> whole, partial;
  for (LoadOp load : launch.getBody()->getOps<LoadOp>())
    if (llvm::any_of(load->getUses(), isPlainLhs))
      (llvm::all_of(load->getUses(), isPlainLhs) ? whole : partial)
          .push_back(load);
  for (LoadOp load : partial)
    if (std::ssize(whole) < schedule.getInRegisters()) {
      whole.push_back(cast<LoadOp>(OpBuilder(load).clone(*load)));
      load->replaceUsesWithIf(whole.back(), isPlainLhs);
    }
  whole.truncate(std::min(std::ssize(whole), schedule.getInRegisters()));
  return whole;
}

static void stageLoads(LaunchOp launch, const Target &target) {
  ScheduleAttr schedule = launch.getScheduleAttr();
  SmallVector<LoadOp> direct;
  if (!target.hasCopyEngine)
    direct = chooseDirectLoads(launch);
  SmallVector<LoadOp> loads = collectOps<LoadOp>(launch);
  auto unbuffered = llvm::filter_to_vector(llvm::reverse(loads), [](LoadOp op) {
    return op->getParentOfType<scf::ForOp>() && feedsProduct(op);
  });
  unbuffered.truncate(
      std::min(std::ssize(unbuffered), schedule.getUnbuffered()));
  int64_t residents = 0;
  for (LoadOp load : loads) {
    if (!needsChannel(load, target) || llvm::is_contained(direct, load))
      continue;
    int64_t stages = llvm::is_contained(unbuffered, load)
                         ? 1
                         : countStreamedStages(load, schedule, target);
    bool held = false;
    if (!load->getParentOfType<scf::ForOp>()) {
      stages = residents < schedule.getPrefetched() ? 2 : 1;
      held = residents++ < schedule.getInRegisters() && target.hasCopyEngine;
    }
    ImplicitLocOpBuilder b(load.getLoc(), load);
    Value channel =
        createChannel(launch, load.getLoc(), stages, load.getType());
    FetchOp::create(b, channel, load.getBuffer(), load.getIndices(),
                    load.getBox());
    load.replaceAllUsesWith(readBefore(getFirstUser(load), channel, held));
    load.erase();
  }
}

static LogicalResult stageOperands(LaunchOp launch, const Target &target) {
  for (auto product : collectOps<vector::ContractionOp>(launch))
    if (failed(matchProduct(product)))
      return failure();
  stageLoads(launch, target);

  ScheduleAttr schedule = launch.getScheduleAttr();
  DenseMap<std::pair<Value, Block *>, Value> exchanged;
  // Gives `operand` a tile that lies in a slot.
  auto moveToSlot = [&](OpOperand &operand) {
    Value tile = operand.get();
    Operation *user = operand.getOwner();
    if (auto read = tile.getDefiningOp<ReadOp>()) {
      if (read.getHeld()) {
        OpBuilder b(user);
        operand.set(ReadOp::create(b, read.getLoc(), read.getType(),
                                   read.getSlot(), false, LayoutAttr()));
      }
      return;
    }
    Value &shared = exchanged[{tile, user->getBlock()}];
    if (!shared) {
      Value channel = createChannel(
          launch, tile.getLoc(), schedule.getExchangeStages(), tile.getType());
      ImplicitLocOpBuilder b(tile.getLoc(), user);
      if (tile.getParentBlock() == user->getBlock())
        b.setInsertionPointAfterValue(tile);
      SendOp::create(b, channel, tile, LayoutAttr());
      shared = readBefore(user, channel);
    }
    operand.set(shared);
  };

  for (auto product : collectOps<vector::ContractionOp>(launch)) {
    // A load can give the same rows to several groups.
    bool fitsGroups = product.getLhs().getDefiningOp<LoadOp>() ||
                      splitsByRows(target, schedule.getGroups(),
                                   product.getLhsType().getDimSize(0));
    if (!isPlainLhs(product.getLhsMutable()) || !fitsGroups) {
      auto sums = findsLhsSums(target) ? findLhsSums(product) : nullptr;
      moveToSlot(getFactor(product.getLhsMutable()));
      // The sums stay with the product, wherever it is moved.
      if (sums) {
        Operation *widening = sums.getSource().getDefiningOp();
        widening->setOperand(0, product.getLhs());
        widening->moveBefore(product);
        sums->moveBefore(product);
      }
    }
    moveToSlot(getFactor(product.getRhsMutable()));
  }
  return success();
}

namespace {
struct StageOperandsPass
    : tile::impl::StageOperandsPassBase<StageOperandsPass> {
  void runOnOperation() override {
    if (failed(forEachProductLaunch(getOperation(), stageOperands)))
      signalPassFailure();
  }
};
} // namespace
