//===- AssignRoles.cpp - Planning, loading, issuing and computing ---------===//

#include "Slice.h"
#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_ASSIGNROLESPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// The i32 values at the top of the body that follow from the item alone.
static DenseSet<Value> findItemScalars(LaunchOp launch) {
  DenseSet<Value> fromItem = {launch.getItem()}, fromTiles;
  for (Operation &op : *launch.getBody()) {
    bool usesItem = false, usesTiles = false;
    op.walk([&](Operation *inner) {
      usesTiles |=
          isa<TileDialect>(inner->getDialect()) ||
          hasEffect<MemoryEffects::Write>(inner) ||
          llvm::any_of(inner->getResultTypes(), llvm::IsaPred<VectorType>);
      for (Value operand : inner->getOperands()) {
        usesItem |= fromItem.contains(operand);
        usesTiles |= fromTiles.contains(operand);
      }
    });
    if (usesTiles || usesItem)
      (usesTiles ? fromTiles : fromItem).insert_range(op.getResults());
  }
  DenseSet<Value> scalars;
  for (Value value : fromItem)
    if (value.getType().isInteger(32))
      scalars.insert(value);
  return scalars;
}

/// Whether any slot of the channel has a user of this kind.
template <typename Op>
static bool feeds(Value channel) {
  return llvm::any_of(channel.getUsers(), [](Operation *receive) {
    return llvm::any_of(receive->getUsers(), llvm::IsaPred<Op>);
  });
}

/// Whether `op`, which has an effect, is for the issuer or else for the warps.
/// Both may receive from one channel.
static bool isFor(Operation *op, bool isIssuer) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<FetchOp, LimitOp, scf::YieldOp>([](auto) { return false; })
      .Case([&](MultiplyOp) { return isIssuer; })
      .Case<HandOverOp, TakeOverOp>(
          [&](auto handover) { return handover.getIssuer() == isIssuer; })
      .Case([&](ReleaseOp release) {
        return isFor(release.getSlot().getDefiningOp(), isIssuer);
      })
      .Case([&](ReceiveOp receive) {
        return feeds<MultiplyOp>(receive.getChannel()) == isIssuer ||
               (!isIssuer && feeds<ReadOp>(receive.getChannel()));
      })
      .Default(!isIssuer);
}

static LogicalResult verifyScalar(RoleOp role) {
  WalkResult tiles = role.walk([&](Operation *op) {
    if (llvm::none_of(op->getResultTypes(), llvm::IsaPred<VectorType>))
      return WalkResult::advance();
    return WalkResult(op->emitOpError("makes a tile on which a ")
                      << role.getLabel() << " depends");
  });
  return failure(tiles.wasInterrupted());
}

static void startRole(ImplicitLocOpBuilder &b, LaunchOp launch, StringRef label,
                      int64_t groups, int64_t slabs = 1) {
  b.setInsertionPointToEnd(launch.getBody());
  b.createBlock(&RoleOp::create(b, label, groups, slabs).getBodyRegion());
}

static LogicalResult assignRoles(LaunchOp launch, const Target &target) {
  Block &body = *launch.getBody();
  if (!target.hasSplitBarriers || !body.getOps<RoleOp>().empty())
    return success();
  auto isShared = [](Value value) {
    return isa<ChannelType, AreaType>(value.getType());
  };
  auto original = llvm::to_vector(llvm::make_pointer_range(body));

  DenseSet<Value> itemScalars = findItemScalars(launch);
  auto isGiven = [&](Value value) {
    return isShared(value) || itemScalars.contains(value);
  };
  Slice load(body, isGiven), issue(body, isGiven), compute(body, isGiven);
  for (FetchOp op : collectOps<FetchOp>(launch))
    load.add(op.getOperation());
  body.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<scf::ForOp, scf::IfOp>(op))
      return WalkResult::advance();
    for (bool isIssuer : {false, true})
      if (!wouldOpBeTriviallyDead(op) && isFor(op, isIssuer))
        (isIssuer ? issue : compute).add(op);
    return WalkResult::skip();
  });
  SetVector<Value> inputs(llvm::from_range, compute.getInputs());
  inputs.insert_range(issue.getInputs());
  inputs.insert_range(load.getInputs());
  SmallVector<Value> posted =
      llvm::filter_to_vector(inputs, std::not_fn(isShared));
  ValueRange postedRange(posted);

  auto b = ImplicitLocOpBuilder::atBlockEnd(launch.getLoc(), &body);
  Value mail;
  if (!posted.empty())
    mail = ChannelOp::create(
        b, ChannelType::get(b.getContext(), 2,
                            b.getTupleType(postedRange.getTypes())));

  startRole(b, launch, "plan", 0);
  IRMapping planner;
  Slice describe(body, isShared);
  for (Value value : posted)
    describe.add(value);
  for (LimitOp op : body.getOps<LimitOp>())
    describe.add(op.getOperation());
  describe.clone(b, planner);
  if (mail)
    PostOp::create(b, mail, llvm::map_to_vector(posted, [&](Value value) {
                     return planner.lookupOrDefault(value);
                   }));

  auto follow = [&](const Slice &slice) {
    IRMapping mapping;
    if (mail)
      mapping.map(posted,
                  TakeOp::create(b, postedRange.getTypes(), mail).getResults());
    slice.clone(b, mapping);
  };
  startRole(b, launch, "load", 0);
  follow(load);
  if (auto areas = body.getOps<AreaOp>(); !areas.empty()) {
    startRole(b, launch, "product", 0, (*areas.begin()).countSlabs());
    follow(issue);
  }
  startRole(b, launch, "compute", launch.getScheduleAttr().getGroups());
  follow(compute);

  for (Operation *op : llvm::reverse(original))
    if (!isa<ChannelOp, AreaOp>(op))
      op->erase();
  return success(llvm::all_of(body.getOps<RoleOp>(), [](RoleOp role) {
    return role.getGroups() != 0 || succeeded(verifyScalar(role));
  }));
}

namespace {
struct AssignRolesPass : tile::impl::AssignRolesPassBase<AssignRolesPass> {
  void runOnOperation() override {
    if (failed(forEachProductLaunch(getOperation(), assignRoles)))
      signalPassFailure();
  }
};
} // namespace
