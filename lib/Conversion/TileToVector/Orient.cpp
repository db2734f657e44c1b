//===- Orient.cpp - Which dimension lies along the lanes ------------------===//

#include "attn/Conversion/TileToVector/Passes.h"
#include "attn/Dialect/Tile/Transforms/Dataflow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_ORIENTPASS
#include "attn/Conversion/TileToVector/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

static bool isMatrix(Value value) {
  return isTile(value) && getTileType(value).getRank() == 2;
}

static VectorType getTransposedType(Value matrix) {
  VectorType type = getTileType(matrix);
  return VectorType::get({type.getDimSize(1), type.getDimSize(0)},
                         type.getElementType());
}

static int64_t getLoopDepth(Value value) {
  int64_t depth = 0;
  for (Operation *op = value.getParentBlock()->getParentOp(); op;
       op = op->getParentOp())
    depth += isa<LoopLikeOpInterface>(op);
  return depth;
}

namespace {
/// Decides which matrices of a launch to transpose, and transposes them.
class Orientation {
public:
  explicit Orientation(LaunchOp launch) : launch(launch) {
    launch.walk([&](Operation *op) { tie(op); });
    launch.walk([&](vector::ContractionOp product) { choose(product); });
  }

  void apply();

private:
  void tie(Operation *op);
  void choose(vector::ContractionOp product);
  int64_t getCostOfLanesAlong(vector::ContractionOp product, AffineExpr dim);
  void adapt(Operation *op);
  void transposeAround(Operation *op);

  bool isFlipped(Value value) const {
    return matrices.contains(value) &&
           flipped.lookup(matrices.getLeaderValue(value));
  }

  LaunchOp launch;
  /// The matrices of one class must have the same orientation.
  llvm::EquivalenceClasses<Value> matrices;
  /// By leader; classes that hold no product are absent and stay as they are.
  DenseMap<Value, bool> flipped;
};
} // namespace

void Orientation::tie(Operation *op) {
  for (OpOperand &use : op->getOpOperands()) {
    if (!isMatrix(use.get()))
      continue;
    matrices.insert(use.get());
    for (Value target : getForwardedValues(use))
      matrices.unionSets(use.get(), target);
    if (isPointwise(use))
      for (Value result : llvm::make_filter_range(op->getResults(), isMatrix))
        matrices.unionSets(use.get(), result);
  }
}

/// Zero if the operand that has `dim` already ends in it. Otherwise that
/// operand must be transposed, which costs more the deeper it is defined.
int64_t Orientation::getCostOfLanesAlong(vector::ContractionOp product,
                                         AffineExpr dim) {
  SmallVector<AffineMap> maps = product.getIndexingMapsArray();
  unsigned side = maps[0].getResultPosition(dim) ? 0 : 1;
  Value operand = product.getOperand(side);
  bool endsInDim = maps[side].getResults().back() == dim;
  return endsInDim != isFlipped(operand) ? 0 : 1 + getLoopDepth(operand);
}

void Orientation::choose(vector::ContractionOp product) {
  if (!llvm::all_of(product.getOperands(), isMatrix))
    return;
  AffineMap result = product.getIndexingMapsArray().back();
  auto getCost = [&](unsigned dim) {
    // Of two equal choices, the longer dimension fills more registers.
    return std::pair(getCostOfLanesAlong(product, result.getResult(dim)),
                     -getTileType(product).getDimSize(dim));
  };
  flipped.try_emplace(matrices.getLeaderValue(product),
                      getCost(0) < getCost(1));
}

/// Lets an op that has a fixed orientation see its tiles as they were.
void Orientation::transposeAround(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  const int64_t swap[] = {1, 0};
  for (OpOperand &use : op->getOpOperands())
    if (isFlipped(use.get()))
      use.set(vector::TransposeOp::create(b, use.get(), swap));
  b.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    if (!isFlipped(result))
      continue;
    result.setType(getTransposedType(result));
    auto transposed = vector::TransposeOp::create(b, result, swap);
    result.replaceAllUsesExcept(transposed, transposed);
    matrices.unionSets(result, transposed);
  }
}

/// Makes `op` valid again after the types of its tiles have changed.
void Orientation::adapt(Operation *op) {
  if (auto product = dyn_cast<vector::ContractionOp>(op)) {
    SmallVector<AffineMap> maps = product.getIndexingMapsArray();
    for (auto [map, operand] : llvm::zip(maps, product.getOperands()))
      if (isFlipped(operand))
        map = map.getSubMap({1, 0});
    product.setIndexingMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
  } else if (auto reduction = dyn_cast<vector::MultiDimReductionOp>(op)) {
    if (isFlipped(reduction.getSource()))
      reduction.setReductionDims(llvm::map_to_vector(
          reduction.getReductionDims(), [](int64_t dim) { return 1 - dim; }));
  } else if (auto broadcast = dyn_cast<BroadcastOp>(op)) {
    if (isFlipped(broadcast))
      broadcast.setAlong(1 - broadcast.getAlong());
  } else if (auto constant = dyn_cast<arith::ConstantOp>(op);
             constant && isa<SplatElementsAttr>(constant.getValue())) {
    constant.setValueAttr(cast<SplatElementsAttr>(constant.getValue())
                              .resizeSplat(getTileType(constant)));
  } else {
    bool isSplat = isa<vector::BroadcastOp>(op) && !isTile(op->getOperand(0));
    if (!isSplat && !op->hasTrait<OpTrait::Elementwise>() &&
        !isa<RegionBranchOpInterface, RegionBranchTerminatorOpInterface>(op))
      transposeAround(op);
  }
}

void Orientation::apply() {
  for (auto [leader, isTransposed] : flipped)
    if (isTransposed)
      for (Value matrix : matrices.members(leader))
        matrix.setType(getTransposedType(matrix));
  SmallVector<Operation *> ops;
  launch.walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops)
    adapt(op);
}

namespace {
struct Orient : attn::tile::impl::OrientPassBase<Orient> {
  void runOnOperation() override {
    for (LaunchOp launch : getOperation().getOps<LaunchOp>()) {
      launch.walk(expandInRange);
      // A shared splat would tie unrelated products together.
      cloneFreeTiles(launch);
      Orientation(launch).apply();
    }
  }
};
} // namespace
