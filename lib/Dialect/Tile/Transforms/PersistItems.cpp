//===- PersistItems.cpp - Blocks that last for many items -----------------===//

#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_PERSISTITEMSPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// Wraps the body of `role` in a loop over items below `items`. `next` builds
/// the code that gives each item, from the `state` that `finish` gave at the
/// end of the one before.
static void loopOverItems(ImplicitLocOpBuilder &b, RoleOp role, Value item,
                          Value items, ValueRange state,
                          function_ref<Value(ValueRange)> next,
                          function_ref<Values()> finish) {
  auto ops = llvm::to_vector(llvm::make_pointer_range(*role.getBody()));
  b.setInsertionPointToEnd(role.getBody());
  scf::WhileOp::create(
      b, item.getType(), state,
      [&](OpBuilder &, Location, ValueRange old) {
        Expr current(b, next(old));
        scf::ConditionOp::create(b, current < items, current);
      },
      [&](OpBuilder &, Location, ValueRange current) {
        Block *body = b.getInsertionBlock();
        for (Operation *op : ops)
          op->moveBefore(body, body->end());
        replaceAllUsesInRegionWith(item, current[0], *body->getParent());
        scf::YieldOp::create(b, finish());
      });
}

/// Calls `signal` once on each way through `block`, a few steps before its
/// fetches end.
static void signalNearEnd(ImplicitLocOpBuilder &b, Block &block,
                          function_ref<void()> signal) {
  constexpr int64_t kStepsAhead = 3;
  auto ops = llvm::reverse(block);
  auto last = llvm::find_if(ops, [](Operation &op) {
    return op.getNumRegions() && !collectOps<FetchOp>(&op).empty();
  });
  if (last == ops.end()) {
    b.setInsertionPointToStart(&block);
    return signal();
  }
  if (auto branch = dyn_cast<scf::IfOp>(*last); branch && branch.elseBlock()) {
    signalNearEnd(b, *branch.thenBlock(), signal);
    return signalNearEnd(b, *branch.elseBlock(), signal);
  }
  auto loop = dyn_cast<scf::ForOp>(*last);
  if (!loop || loop.getConstantStep() != 1) {
    b.setInsertionPointAfter(&*last);
    return signal();
  }
  b.setInsertionPoint(loop);
  Expr moment = Expr(b, loop.getUpperBound()) - (kStepsAhead + 1);
  buildWhen(b, moment < loop.getLowerBound(), signal);
  b.setInsertionPoint(loop.getBody()->getTerminator());
  buildWhen(b, moment.eq(loop.getInductionVar()), signal);
}

static LogicalResult persistItems(LaunchOp launch, const Target &) {
  auto roles = llvm::to_vector(launch.getBody()->getOps<RoleOp>());
  if (roles.size() < 2 || roles.front().getGroups() != 0)
    return success();
  for (Operation *user : launch.getItem().getUsers())
    if (!user->getParentOfType<RoleOp>())
      return user->emitOpError("uses the item outside the launch's roles");

  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  Type i32 = b.getI32Type();
  Value items = launch.getItems();
  Expr processors(b, ProcessorCountOp::create(b, i32));
  Expr blocks = (processors * launch.getScheduleAttr().getBlocks()).min(items);
  launch.getItemsMutable().assign(blocks);
  Value counter =
      WorkspaceOp::create(b, MemRefType::get({1}, i32), ValueRange(),
                          /*zeroed=*/true);

  b.setInsertionPoint(roles.front());
  Value mail = ChannelOp::create(
      b, ChannelType::get(b.getContext(), 2, b.getTupleType(i32)));
  // The next item should be ready when the loader is, but a block that claimed
  // it long before would spoil the balance.
  Value pace;
  if (RoleOp loader = roles[1]; !collectOps<FetchOp>(loader).empty()) {
    pace = ChannelOp::create(
        b, ChannelType::get(b.getContext(), 1, b.getTupleType(i32)));
    signalNearEnd(b, *loader.getBody(),
                  [&] { PostOp::create(b, pace, Expr::i32(b, 0)); });
  }
  SmallVector<LimitOp> limits = collectOps<LimitOp>(roles.front());
  // The first item is claimed too, since a block may start late.
  auto claim = [&](ValueRange counts) {
    Expr item(b, memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::addi,
                                             Expr::i32(b, 1), counter,
                                             Expr::index(b, 0)));
    for (Value count : counts)
      item = (item < count).select(item, items);
    PostOp::create(b, mail, item);
    return item;
  };
  auto finish = [&] {
    if (pace)
      TakeOp::create(b, i32, pace);
    return llvm::map_to_vector<6>(
        limits, [](LimitOp limit) -> Value { return limit.getCount(); });
  };
  loopOverItems(b, roles.front(), launch.getItem(), items,
                Values(limits.size(), items), claim, finish);
  for (LimitOp limit : limits)
    limit.erase();
  for (RoleOp role : llvm::drop_begin(roles))
    loopOverItems(
        b, role, launch.getItem(), items, {},
        [&](ValueRange) { return TakeOp::create(b, i32, mail).getResult(0); },
        [] { return Values(); });
  return success();
}

namespace {
struct PersistItemsPass : tile::impl::PersistItemsPassBase<PersistItemsPass> {
  void runOnOperation() override {
    if (failed(forEachProductLaunch(getOperation(), persistItems)))
      signalPassFailure();
  }
};
} // namespace
