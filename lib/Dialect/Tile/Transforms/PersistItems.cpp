//===- PersistItems.cpp - One block for each processor --------------------===//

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

/// Wraps the body of `role` in a loop over items below `items`. `first` and
/// `next` build the code that gives each item.
static void loopOverItems(ImplicitLocOpBuilder &b, RoleOp role, Value item,
                          Value items, function_ref<Value()> first,
                          function_ref<Value()> next) {
  auto ops = llvm::to_vector(llvm::make_pointer_range(*role.getBody()));
  b.setInsertionPointToStart(role.getBody());
  buildWhile(
      b, first(),
      [&](ValueRange current) -> Value { return Expr(b, current[0]) < items; },
      [&](ValueRange current) -> Values {
        Block *body = b.getInsertionBlock();
        for (Operation *op : ops)
          op->moveBefore(body, body->end());
        replaceAllUsesInRegionWith(item, current[0], *body->getParent());
        return {next()};
      });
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
  Expr blocks = Expr(b, ProcessorCountOp::create(b, i32)).min(items);
  launch.getItemsMutable().assign(blocks);
  Value counter =
      WorkspaceOp::create(b, MemRefType::get({1}, i32), ValueRange(),
                          /*zeroed=*/true);

  b.setInsertionPoint(roles.front());
  Value mail = ChannelOp::create(
      b, ChannelType::get(b.getContext(), 2, b.getTupleType(i32)));
  auto post = [&](Value item) {
    PostOp::create(b, mail, item);
    return item;
  };
  // The first item is claimed too, since a block may start late.
  auto claim = [&] {
    return Expr(b, memref::AtomicRMWOp::create(b, arith::AtomicRMWKind::addi,
                                               Expr::i32(b, 1), counter,
                                               Expr::index(b, 0)));
  };
  SmallVector<LimitOp> limits = collectOps<LimitOp>(roles.front());
  auto claimNext = [&] {
    Expr item = claim();
    for (LimitOp limit : limits) {
      item = (item < limit.getCount()).select(item, items);
      limit.erase();
    }
    return post(item);
  };
  auto take = [&] { return TakeOp::create(b, i32, mail).getResult(0); };

  loopOverItems(
      b, roles.front(), launch.getItem(), items, [&] { return post(claim()); },
      claimNext);
  for (RoleOp role : llvm::drop_begin(roles))
    loopOverItems(b, role, launch.getItem(), items, take, take);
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
