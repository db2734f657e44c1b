//===- Distribute.cpp - From tiles to one thread's code -------------------===//

#include "Distribution.h"
#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Dialect/Tile/Transforms/Products.h"
#include "attn/Dialect/Tile/Transforms/UnalignedBoxes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_DISTRIBUTEPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// Gives each item of a scalar launch a thread.
static void distributeItems(LaunchOp launch, const Target &target) {
  int64_t threads = target.getThreadsPerGroup();
  ThreadBuilder b(launch, target);
  Value items = launch.getItems();
  launch.getItemsMutable().assign(b(items).ceilDiv(threads));
  launch.setThreads(threads);

  auto ops = llvm::to_vector(llvm::make_pointer_range(*launch.getBody()));
  auto uses =
      llvm::to_vector(llvm::make_pointer_range(launch.getItem().getUses()));
  b.setInsertionPointToStart(launch.getBody());
  Expr first = b(launch.getItem()) * threads, thread = b.getThread();
  Value item = first + thread;
  buildWhen(b, thread < b(items) - first, [&] {
    for (Operation *op : ops)
      op->moveBefore(b.getInsertionBlock()->getTerminator());
  });
  for (OpOperand *use : uses)
    use->set(item);
}

static Type getShareType(Type type, const Layout &layout) {
  if (auto future = dyn_cast<FutureType>(type))
    return FutureType::get(type.getContext(), cast<VectorType>(getShareType(
                                                  future.getValue(), layout)));
  return VectorType::get(layout.count(Unit::Register),
                         cast<VectorType>(type).getElementType());
}

namespace {
class TileDistribution {
public:
  TileDistribution(LaunchOp launch, const Target &target)
      : launch(launch), schedule(launch.getScheduleAttr()), target(target) {}

  LogicalResult run();

private:
  LogicalResult recordLayouts(Operation *op);
  LogicalResult rewrite(Operation *op);
  bool usesCopyEngine(StoreOp store, const Layout &layout) const;

  LaunchOp launch;
  ScheduleAttr schedule;
  const Target &target;
  DenseMap<Value, Layout> layouts;
  DenseMap<Block *, Elements> elements;
  /// Ops whose work another has done, each before those that it uses.
  SmallVector<Operation *> replaced;
};
} // namespace

LogicalResult TileDistribution::recordLayouts(Operation *op) {
  SmallVector<Layout> given = takeResultLayouts(op);
  given.resize(op->getNumResults());
  for (auto [result, layout] : llvm::zip_equal(op->getResults(), given)) {
    auto future = dyn_cast<FutureType>(result.getType());
    auto type =
        future ? future.getValue() : dyn_cast<VectorType>(result.getType());
    if (!type)
      continue;
    if (!layout || type.getShape() != ArrayRef<int64_t>(layout.getShape()))
      return op->emitOpError("needs a layout for its result of ") << type;
    layouts[result] = layout;
    if (auto loop = dyn_cast<scf::ForOp>(op))
      layouts[loop.getTiedLoopRegionIterArg(loop.getTiedLoopInit(result))] =
          layout;
  }
  return success();
}

/// Whether a store goes through on-chip panels. Each warp then stores the 16
/// rows that it holds of a product's result, which must lie side by side.
bool TileDistribution::usesCopyEngine(StoreOp store,
                                      const Layout &layout) const {
  // The host describes a buffer to the engine, so it must know the buffer.
  return target.hasCopyEngine && schedule.getStorePanels() > 0 &&
         !launch->isAncestor(
             store.getBuffer().getParentBlock()->getParentOp()) &&
         layout.getRank() == 2 &&
         store.getBuffer().getType().getElementTypeBitWidth() <= 16 &&
         store.getBox().drop_back().back() % 16 == 0 &&
         layout ==
             getProductLayout(target, schedule.getGroups(), layout.getShape());
}

LogicalResult TileDistribution::rewrite(Operation *op) {
  ThreadBuilder b(op, target);
  Elements &scalars = elements[op->getBlock()];
  auto replace = [&](Value share) {
    if (!share)
      return failure();
    Layout layout = layouts.lookup(op->getResult(0));
    layouts.erase(op->getResult(0));
    layouts[share] = layout;
    op->getResult(0).replaceAllUsesWith(share);
    op->erase();
    return success();
  };
  auto annotate = [&](auto kept, Value tile) {
    kept.setLayoutAttr(b.getAttr<LayoutAttr>(layouts.lookup(tile)));
    return success();
  };
  auto expand = [&](auto write, auto &...more) {
    distribute(b, write, layouts.lookup(write->getOperand(0)), more...);
    write.erase();
    return success();
  };
  // Most ops treat elements alike, and need only their new types.
  auto retype = [&](ValueRange values) {
    for (Value value : values)
      if (Layout layout = layouts.lookup(value))
        value.setType(getShareType(value.getType(), layout));
  };

  if (auto product = dyn_cast<ProductOp>(op);
      product && !target.hasAsyncProducts())
    if (Layout lhs = layouts.lookup(product.getLhs()))
      op->setDiscardableAttr(kLhsLayoutAttr, b.getAttr<LayoutAttr>(lhs));
  if (auto select = dyn_cast<arith::SelectOp>(op);
      select && isa<VectorType>(select.getCondition().getType()))
    return replace(distribute(b, select, layouts.lookup(select), scalars));
  bool hasAsyncCopies = target.getWarpInstructions().hasAsyncCopies;
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<LoadOp, LoadRowsOp, CollectOp, IotaOp, tile::BroadcastOp, InRangeOp,
            TotalOp>([&](auto maker) {
        return replace(distribute(b, maker, layouts.lookup(maker)));
      })
      .Case([&](PartSumsOp sums) {
        return replace(distribute(b, sums, layouts.lookup(sums.getTile())));
      })
      .Case([&](vector::MultiDimReductionOp reduction) {
        Layout layout = layouts.lookup(reduction.getSource());
        if (AccumulateOp shared = findSharedTotal(reduction)) {
          distribute(b, reduction, layout, shared);
          replaced.append({shared, op});
          return success();
        }
        OpResult total = findRunningTotal(reduction);
        if (total)
          layouts.insert({completeTotal(b, reduction, layout, total),
                          layouts.lookup(total)});
        return replace(distribute(b, reduction, layout, total != nullptr));
      })
      .Case([&](arith::ConstantOp constant) -> LogicalResult {
        Layout layout = layouts.lookup(constant);
        if (!layout)
          return success();
        auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
        if (!splat)
          return constant.emitOpError("is a tile of differing elements");
        auto type = cast<ShapedType>(getShareType(splat.getType(), layout));
        return replace(arith::ConstantOp::create(b, splat.resizeSplat(type)));
      })
      .Case([&](AccumulateOp accumulate) {
        return addsInBulk(launch, target) &&
                       layouts.lookup(accumulate.getTile()).getRank() == 2
                   ? annotate(accumulate, accumulate.getTile())
                   : expand(accumulate);
      })
      .Case([&](GatherOp gather) {
        return replace(distribute(b, gather, layouts.lookup(gather), scalars));
      })
      .Case([&](ScatterAddOp scatter) { return expand(scatter, scalars); })
      .Case([&](LoadClampedOp load) {
        if (!hasAsyncCopies)
          return replace(loadDirectly(b, load, layouts.lookup(load)));
        retype(op->getResults());
        return annotate(load, load);
      })
      .Case([&](StoreOp store) {
        Layout layout = layouts.lookup(store.getTile());
        bool isUnaligned = layout.getRank() == 2 && hasUnknownRows(store);
        return (isUnaligned ? hasAsyncCopies : usesCopyEngine(store, layout))
                   ? annotate(store, store.getTile())
                   : expand(store);
      })
      .Case<SendOp, PutOp>(
          [&](auto kept) { return annotate(kept, kept.getTile()); })
      .Case([&](ScaleRowsOp scale) {
        scale.setLayoutAttr(b.getAttr<LayoutAttr>(
            getProductLayout(target, schedule.getGroups(),
                             scale.getArea().getType().getTile().getShape())));
        return success();
      })
      .Case<ReadOp, ProductOp, GetOp>([&](auto kept) {
        retype(op->getResults());
        return annotate(kept, kept);
      })
      .Default([&](Operation *) {
        retype(op->getResults());
        if (auto loop = dyn_cast<scf::ForOp>(op))
          retype(loop.getRegionIterArgs());
        return success();
      });
}

LogicalResult TileDistribution::run() {
  SmallVector<Operation *> ops = collectOps<Operation *>(launch);
  for (Operation *op : ops)
    if (!llvm::is_contained(replaced, op) &&
        (failed(recordLayouts(op)) || failed(rewrite(op))))
      return failure();
  llvm::for_each(replaced, std::mem_fn(&Operation::erase));

  // The roles of one thread share one more group.
  int64_t groups =
      schedule.getGroups() +
      llvm::any_of(launch.getBody()->getOps<RoleOp>(),
                   [](RoleOp role) { return role.getGroups() == 0; });
  launch.setThreads(groups * target.getThreadsPerGroup());
  return success();
}

static LogicalResult distributeLaunch(LaunchOp launch, const Target &target) {
  if (launch.getThreads())
    return success();
  if (launch.getSchedule())
    return TileDistribution(launch, target).run();
  distributeItems(launch, target);
  return success();
}

namespace {
struct DistributePass : tile::impl::DistributePassBase<DistributePass> {
  void runOnOperation() override {
    if (failed(forEachLaunch(getOperation(), distributeLaunch)))
      signalPassFailure();
  }
};
} // namespace
