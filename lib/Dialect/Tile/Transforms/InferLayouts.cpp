//===- InferLayouts.cpp - A layout for every tile -------------------------===//

#include "Distribution.h"
#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "attn/Dialect/Tile/IR/PartOps.h"
#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"
#include "attn/Dialect/Tile/Transforms/Dataflow.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Dialect/Tile/Transforms/Products.h"
#include "attn/Dialect/Tile/Transforms/ThreadCode.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_INFERLAYOUTSPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

namespace {
/// Gives each user its own copy of a tile that is made from scalars and memory
/// alone, since making it twice is cheaper than changing its layout. CSE later
/// merges the copies that get the same layout.
class CheapTiles {
public:
  explicit CheapTiles(LaunchOp launch) : launch(launch) {}

  void separate();

private:
  /// One use's copies, by their source and the dimension that they lack.
  using Copies = DenseMap<std::pair<Value, int64_t>, Value>;

  bool isCheap(Operation *op);
  void rematerialize(OpOperand &use, int64_t dropped, Copies &copies);

  LaunchOp launch;
  DenseMap<Operation *, bool> known;
};
} // namespace

bool CheapTiles::isCheap(Operation *op) {
  if (!op || op->getNumResults() != 1 || !isTile(op->getResult(0)))
    return false;
  if (isa<LoadOp, CollectOp>(op))
    return cast<VectorType>(op->getResultTypes()[0]).getRank() == 1;
  if (auto found = known.find(op); found != known.end())
    return found->second;
  bool cheap = isPure(op) && op->getNumRegions() == 0 &&
               llvm::all_of(op->getOperands(), [&](Value operand) {
                 return !isTile(operand) || isCheap(operand.getDefiningOp());
               });
  return known[op] = cheap;
}

void CheapTiles::rematerialize(OpOperand &use, int64_t dropped,
                               Copies &copies) {
  Operation *source = use.get().getDefiningOp();
  if (!isCheap(source))
    return;
  std::pair key(use.get(), dropped);
  if (Value copy = copies.lookup(key))
    return use.set(copy);
  OpBuilder b(source);
  bool isInside = launch->isAncestor(source);
  if (!isInside)
    b.setInsertionPoint(use.getOwner());
  Operation *copy = b.clone(*source);
  use.set(copy->getResult(0));
  // Only a copy that stands where its source does comes before every user.
  if (isInside)
    copies[key] = copy->getResult(0);
  if (auto broadcast = dyn_cast<tile::BroadcastOp>(copy))
    dropped = static_cast<int64_t>(broadcast.getAlong());
  else if (isa<InRangeOp>(copy))
    dropped = 1;
  for (OpOperand &operand : copy->getOpOperands())
    rematerialize(operand, dropped, copies);
}

void CheapTiles::separate() {
  SmallVector<Operation *> cheap, users;
  launch.getBody()->walk(
      [&](Operation *op) { (isCheap(op) ? cheap : users).push_back(op); });
  for (Operation *user : users)
    for (OpOperand &use : user->getOpOperands()) {
      Copies copies;
      rematerialize(use, /*dropped=*/-1, copies);
    }
  for (Operation *op : llvm::reverse(cheap))
    op->erase();
}

/// Up to `lanes` lanes take runs of a row side by side.
static Layout getRunLayout(const Target &target, int64_t groups,
                           ArrayRef<int64_t> shape, int64_t run,
                           int64_t lanes) {
  using enum Unit;
  run = std::gcd(shape[1], run);
  int64_t across = std::gcd(shape[1] / run, lanes), perRow = shape[1] / across;
  int64_t down = std::gcd(shape[0], target.lanesPerWarp / across);
  int64_t warps = std::gcd(shape[0] / down, groups * target.warpsPerGroup);
  int64_t rows = shape[0] / down / warps;
  return Layout(
      {{{rows, Register, perRow}, {warps, Warp, 1}, {down, Lane, across}},
       {{perRow / run, Register, run}, {across, Lane, 1}, {run, Register, 1}}});
}

Layout tile::getCoalescedLayout(const Target &target, int64_t groups,
                                ArrayRef<int64_t> shape, int64_t run) {
  if (shape.size() == 1)
    return getCoalescedLayout(target, groups, {shape[0], 1}).drop(1);
  return getRunLayout(target, groups, shape, run, /*lanes=*/8);
}

/// A layout for `columns` columns of these rows, in which the lanes that share
/// a row take runs of it side by side. Null if those are not the lowest lanes.
static Layout addColumns(const Target &target, const Layout &rows,
                         int64_t columns) {
  using enum Unit;
  int64_t across = target.lanesPerWarp / rows.count(Lane);
  int64_t perRow = columns / across, run = std::gcd(perRow, 8);
  Layout::Digits down(rows.getDigits(0));
  for (Digit &digit : down) {
    if (columns % across != 0 || (digit.unit == Lane && digit.stride < across))
      return {};
    if (digit.unit == Register)
      digit.stride *= perRow;
  }
  return Layout(
      {down,
       {{perRow / run, Register, run}, {across, Lane, 1}, {run, Register, 1}}});
}

namespace {
class Inference {
public:
  Inference(LaunchOp launch, const Target &target)
      : launch(launch), target(target),
        groups(launch.getScheduleAttr().getGroups()) {}

  LogicalResult run();

private:
  /// A tile with the layout of another, less the dimension `dropped` if any.
  struct Link {
    Value tile;
    std::optional<int64_t> dropped;
  };

  void tie(ValueRange values);
  LogicalResult addLinks(Operation *op);
  LogicalResult assign(Value tile, const Layout &layout);
  LogicalResult assignProductLayout(Value value, VectorType type);
  LogicalResult assignLhsLayout(ProductOp product);
  LogicalResult assignIfPassing(Value sent);
  LogicalResult assignBesideProducts(ArrayRef<Value> tiles);
  Layout chooseFreely(Value tile);

  LaunchOp launch;
  const Target &target;
  int64_t groups;
  DenseMap<Value, SmallVector<Link>> links;
  DenseMap<Value, Layout> layouts;
};
} // namespace

void Inference::tie(ValueRange values) {
  SmallVector<Value> tiles = llvm::filter_to_vector(values, [](Value value) {
    return value && isa<VectorType, FutureType>(value.getType());
  });
  for (auto [first, second] :
       llvm::zip(tiles, llvm::drop_begin(tiles, !tiles.empty()))) {
    links[first].push_back({second, {}});
    links[second].push_back({first, {}});
  }
}

LogicalResult Inference::addLinks(Operation *op) {
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    for (auto [init, argument, next, result] :
         llvm::zip_equal(loop.getInitArgs(), loop.getRegionIterArgs(),
                         loop.getYieldedValues(), loop.getResults()))
      tie({init, argument, next, result});
  } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
    for (auto [i, result] : llvm::enumerate(op->getResults()))
      tie({result, branch.thenYield().getOperand(i),
           branch.elseYield().getOperand(i)});
  } else if (auto broadcast = dyn_cast<tile::BroadcastOp>(op)) {
    links[broadcast].push_back({broadcast.getSource(), broadcast.getAlong()});
  } else if (auto load = dyn_cast<LoadRowsOp>(op)) {
    links[load].push_back({load.getRows(), 1});
  } else if (auto sums = dyn_cast<LhsSumsOp>(op)) {
    links[sums.getProduct()].push_back({sums, 1});
  } else if (auto parts = dyn_cast<PartSumsOp>(op)) {
    links[parts.getTile()].push_back({parts, 1});
  } else if (auto mask = dyn_cast<InRangeOp>(op)) {
    links[mask].append({{mask.getBegin(), 1}, {mask.getEnd(), 1}});
  } else if (auto reduction = dyn_cast<vector::MultiDimReductionOp>(op);
             reduction && isTile(reduction) &&
             reduction.getReductionDims().size() == 1) {
    links[reduction.getSource()].push_back(
        {reduction, reduction.getReductionDims()[0]});
    tie({reduction, reduction.getAcc()});
  } else if (auto product = dyn_cast<ProductOp>(op)) {
    tie({product, product.getAcc()});
  } else if (isa<AwaitOp, ScatterAddOp, TotalOp>(op) ||
             OpTrait::hasElementwiseMappableTraits(op)) {
    tie(llvm::to_vector(
        llvm::concat<Value>(op->getOperands(), op->getResults())));
  } else if (llvm::any_of(op->getOperands(), isTile) &&
             !isa<scf::YieldOp>(op) && !isa<TileDialect>(op->getDialect())) {
    return op->emitOpError("has no rule for the layouts of its tiles");
  }
  return success();
}

LogicalResult Inference::assign(Value tile, const Layout &layout) {
  SmallVector<std::pair<Value, Layout>> pending = {{tile, layout}};
  while (!pending.empty()) {
    auto [value, wanted] = pending.pop_back_val();
    auto [known, isNew] = layouts.try_emplace(value, wanted);
    if (known->second != wanted)
      return emitError(value.getLoc(), "this tile is needed in two layouts, ")
             << LayoutAttr::get(launch.getContext(), known->second) << " and "
             << LayoutAttr::get(launch.getContext(), wanted);
    if (isNew)
      for (const Link &link : links.lookup(value))
        pending.emplace_back(
            link.tile, link.dropped ? wanted.drop(*link.dropped) : wanted);
  }
  return success();
}

/// `value` is a matrix of `type`, or has one element for each of its rows.
LogicalResult Inference::assignProductLayout(Value value, VectorType type) {
  Layout layout = getProductLayout(target, groups, type.getShape());
  if (!layout)
    return emitError(value.getLoc())
           << groups << " groups of warps cannot share a product of " << type;
  auto tile = dyn_cast<VectorType>(value.getType());
  return assign(value, tile && tile.getRank() == 1 ? layout.drop(1) : layout);
}

/// An operand that comes straight from memory can lie as suits the instruction.
/// Any other lies as a result does.
LogicalResult Inference::assignLhsLayout(ProductOp product) {
  Value lhs = product.getLhs();
  auto type = dyn_cast<VectorType>(lhs.getType());
  if (!type)
    return success();
  if (!target.hasAsyncProducts() && lhs.getDefiningOp<LoadOp>() &&
      !links.contains(lhs)) {
    int64_t depth = type.getDimSize(1);
    auto choices = findInstructions(target, type.getElementType(), depth);
    if (!choices.empty())
      return assign(lhs,
                    getLhsLayout(*choices.front(), layouts.at(product), depth));
  }
  return assignProductLayout(lhs, type);
}

/// A tile that the warps only pass on, perhaps widened, moves in whole lines of
/// shared memory.
LogicalResult Inference::assignIfPassing(Value sent) {
  auto widening = sent.getDefiningOp<arith::ExtFOp>();
  Value source = widening ? widening.getIn() : sent;
  auto load = source.getDefiningOp<LoadOp>();
  bool passes = load ? !!load.getBuffer().getDefiningOp<PagedOp>()
                     : widening && source.getDefiningOp<ReadOp>();
  if (!passes || !target.hasAsyncProducts() || layouts.contains(sent))
    return success();
  return assign(sent, getRunLayout(target, groups,
                                   cast<VectorType>(sent.getType()).getShape(),
                                   /*run=*/8, /*lanes=*/16));
}

/// A matrix may owe nothing to any product, as a constant does, and yet share
/// its rows with one, or be sent to one that is asynchronous. It then lies as a
/// result does, but a loaded one has longer runs of columns.
LogicalResult Inference::assignBesideProducts(ArrayRef<Value> tiles) {
  llvm::EquivalenceClasses<Value> related;
  Value mark = launch.getItem();
  related.insert(mark);
  for (const auto &[tile, others] : links)
    for (const Link &link : others)
      related.unionSets(tile, link.tile);
  for (Value tile : layouts.keys())
    related.unionSets(mark, tile);
  if (target.hasAsyncProducts())
    for (SendOp send : collectOps<SendOp>(launch))
      related.unionSets(mark, send.getTile());

  for (Value tile : tiles) {
    auto type = cast<VectorType>(tile.getType());
    if (type.getRank() != 2 || layouts.contains(tile) ||
        !related.isEquivalent(mark, tile))
      continue;
    Layout layout = getProductLayout(target, groups, type.getShape());
    if (layout && tile.getDefiningOp<LoadOp>())
      if (Layout wide = addColumns(target, layout.drop(1), type.getDimSize(1)))
        layout = wide;
    if (layout && failed(assign(tile, layout)))
      return failure();
  }
  return success();
}

/// A matrix that is made of rows which have a layout keeps to that. Any other
/// tile lies as suits memory.
Layout Inference::chooseFreely(Value tile) {
  auto type = cast<VectorType>(tile.getType());
  SetVector<Value> tied;
  tied.insert(tile);
  bool hasRows = false;
  for (size_t i = 0; i < tied.size(); ++i)
    for (const Link &link : links.lookup(tied[i])) {
      hasRows |= link.dropped == 1;
      if (!link.dropped)
        tied.insert(link.tile);
      else if (Layout rows = layouts.lookup(link.tile);
               rows && link.dropped == 1)
        if (Layout whole = addColumns(target, rows, type.getDimSize(1)))
          return whole;
    }
  // A run of a tile that is only stored is one access.
  int64_t run = !links.contains(tile) && type.getElementType().isF32() ? 4 : 8;
  // Each lane of a row repeats the work on its 1-D tiles, so fewer are better.
  int64_t threads = groups * target.getThreadsPerGroup();
  if (hasRows)
    return getRunLayout(
        target, groups, type.getShape(), run,
        std::clamp<int64_t>(threads / type.getDimSize(0), 4, 8));
  return getCoalescedLayout(target, groups, type.getShape(), run);
}

LogicalResult Inference::run() {
  CheapTiles(launch).separate();
  SmallVector<Value> tiles;
  SmallVector<std::pair<Value, VectorType>> anchors;
  WalkResult linking = launch.getBody()->walk([&](Operation *op) {
    llvm::append_range(tiles,
                       llvm::make_filter_range(op->getResults(), isTile));
    if (auto collect = dyn_cast<CollectOp>(op);
        collect && collect.getType().getRank() == 2)
      anchors.emplace_back(collect, collect.getType());
    if (auto accumulate = dyn_cast<AccumulateOp>(op);
        accumulate && accumulate.getTile().getType().getRank() == 2)
      anchors.emplace_back(accumulate.getTile(),
                           accumulate.getTile().getType());
    if (auto product = dyn_cast<ProductOp>(op))
      anchors.emplace_back(product, product.getType().getValue());
    if (auto get = dyn_cast<GetOp>(op))
      anchors.emplace_back(get, get.getType());
    if (auto put = dyn_cast<PutOp>(op))
      anchors.emplace_back(put.getTile(), put.getTile().getType());
    if (auto scale = dyn_cast<ScaleRowsOp>(op))
      anchors.emplace_back(scale.getFactors(),
                           scale.getArea().getType().getTile());
    return WalkResult(addLinks(op));
  });
  if (linking.wasInterrupted())
    return failure();

  for (auto [value, type] : anchors)
    if (failed(assignProductLayout(value, type)))
      return failure();
  for (ProductOp product : collectOps<ProductOp>(launch))
    if (failed(assignLhsLayout(product)))
      return failure();
  for (SendOp send : collectOps<SendOp>(launch))
    if (failed(assignIfPassing(send.getTile())))
      return failure();
  if (failed(assignBesideProducts(tiles)))
    return failure();
  // A 1-D tile follows from a 2-D one, but not the other way round.
  for (int64_t rank : {2, 1})
    for (Value tile : tiles)
      if (cast<VectorType>(tile.getType()).getRank() == rank &&
          !layouts.contains(tile) && failed(assign(tile, chooseFreely(tile))))
        return failure();

  launch.getBody()->walk([&](Operation *op) {
    setResultLayouts(op, llvm::map_to_vector(op->getResults(), [&](Value v) {
                       return layouts.lookup(v);
                     }));
  });
  return success();
}

static LogicalResult inferLayouts(LaunchOp launch, const Target &target) {
  if (!launch.getSchedule() || launch.getThreads())
    return success();
  return Inference(launch, target).run();
}

namespace {
struct InferLayoutsPass : tile::impl::InferLayoutsPassBase<InferLayoutsPass> {
  void runOnOperation() override {
    if (failed(forEachLaunch(getOperation(), inferLayouts)))
      signalPassFailure();
  }
};
} // namespace
