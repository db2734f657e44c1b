//===- Fuse.cpp - Groups of ops that share a loop nest --------------------===//

#include "attn/Conversion/TileToVector/Passes.h"
#include "attn/Dialect/Tile/Transforms/Dataflow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/EquivalenceClasses.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_FUSEPASS
#include "attn/Conversion/TileToVector/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn::tile;

/// Whether `op` belongs in a nest, if only in one of its own.
static bool computesOnTiles(Operation *op) {
  return isFree(op) ||
         isa<vector::ContractionOp, vector::MultiDimReductionOp,
             vector::TransposeOp>(op) ||
         (op->hasTrait<OpTrait::Elementwise>() && touchesTiles(op));
}

/// Whether the producer and the user may stand in one nest.
static bool canStayInRegisters(OpOperand &use) {
  Operation *producer = use.get().getDefiningOp();
  if (isa<vector::ShapeCastOp>(producer))
    return isa<vector::ContractionOp, vector::TransposeOp>(use.getOwner());
  // A product's registers are all taken by its sums, so it ends its nest.
  return isPointwise(use) && computesOnTiles(producer) &&
         !isa<vector::ContractionOp, vector::MultiDimReductionOp,
              vector::TransposeOp>(producer);
}

/// Moves `ops` into an `scf.execute_region` at the builder's insertion point.
static void wrap(OpBuilder &b, ArrayRef<Operation *> ops) {
  auto isOutside = [&](Operation *user) {
    return !llvm::is_contained(ops, user);
  };
  SmallVector<Value> results;
  for (Operation *op : ops)
    for (Value result : op->getResults())
      if (llvm::any_of(result.getUsers(), isOutside))
        results.push_back(result);

  Location loc = ops.back()->getLoc();
  auto nest =
      scf::ExecuteRegionOp::create(b, loc, ValueRange(results).getTypes());
  for (auto [inner, outer] : llvm::zip(results, nest.getResults()))
    inner.replaceUsesWithIf(
        outer, [&](OpOperand &use) { return isOutside(use.getOwner()); });
  Block &body = nest.getRegion().emplaceBlock();
  for (Operation *op : ops)
    op->moveBefore(&body, body.end());
  OpBuilder inside = OpBuilder::atBlockEnd(&body);
  scf::YieldOp::create(inside, loc, results);
}

namespace {
/// Merges the ops of a block into groups, as long as the groups have an order.
class Fusion {
public:
  explicit Fusion(Block &block);

  /// Rebuilds the block with one op for each group.
  void apply();

private:
  Operation *getGroup(Operation *op) const { return groups.getLeaderValue(op); }
  bool reaches(Operation *from, Operation *to,
               DenseSet<Operation *> &visited) const;
  bool canMerge(Operation *producer, Operation *user) const;
  void place(Operation *group, OpBuilder &b, DenseSet<Operation *> &placed);

  Block &block;
  SmallVector<Operation *> ops;
  /// The ops of the block that must come before each one.
  DenseMap<Operation *, SetVector<Operation *>> dependencies;
  llvm::EquivalenceClasses<Operation *> groups;
};
} // namespace

Fusion::Fusion(Block &block) : block(block) {
  Operation *lastEffect = nullptr;
  for (Operation &op : block) {
    ops.push_back(&op);
    groups.insert(&op);
    SetVector<Operation *> &before = dependencies[&op];
    op.walk([&](Operation *nested) {
      for (Value operand : nested->getOperands())
        if (Operation *producer = operand.getDefiningOp();
            producer && producer->getBlock() == &block)
          before.insert(producer);
    });
    if (isMemoryEffectFree(&op))
      continue;
    if (lastEffect)
      before.insert(lastEffect);
    lastEffect = &op;
  }

  for (Operation *user : ops)
    for (OpOperand &use : user->getOpOperands())
      if (Operation *producer = use.get().getDefiningOp();
          groups.contains(producer) && canStayInRegisters(use) &&
          canMerge(getGroup(producer), getGroup(user)))
        groups.unionSets(producer, user);
}

/// Whether group `from` depends on group `to`, directly or not.
bool Fusion::reaches(Operation *from, Operation *to,
                     DenseSet<Operation *> &visited) const {
  if (from == to)
    return true;
  if (!visited.insert(from).second)
    return false;
  return llvm::any_of(groups.members(from), [&](Operation *op) {
    return llvm::any_of(dependencies.at(op), [&](Operation *before) {
      return reaches(getGroup(before), to, visited);
    });
  });
}

bool Fusion::canMerge(Operation *producer, Operation *user) const {
  auto count = [&](auto predicate) {
    return llvm::count_if(groups.members(producer), predicate) +
           llvm::count_if(groups.members(user), predicate);
  };
  if (count(llvm::IsaPred<vector::ContractionOp>) > 0 &&
      count(llvm::IsaPred<vector::ContractionOp, vector::MultiDimReductionOp>) >
          1)
    return false;

  DenseSet<Operation *> visited;
  for (Operation *op : groups.members(user)) {
    for (OpOperand &use : op->getOpOperands())
      if (Operation *source = use.get().getDefiningOp();
          groups.contains(source) && getGroup(source) == producer &&
          !canStayInRegisters(use))
        return false;
    for (Operation *before : dependencies.at(op))
      if (Operation *third = getGroup(before);
          third != user && third != producer &&
          reaches(third, producer, visited))
        return false;
  }
  return true;
}

void Fusion::place(Operation *group, OpBuilder &b,
                   DenseSet<Operation *> &placed) {
  if (!placed.insert(group).second)
    return;
  SmallVector<Operation *> members = llvm::filter_to_vector(
      ops, [&](Operation *op) { return getGroup(op) == group; });
  for (Operation *op : members)
    for (Operation *before : dependencies.at(op))
      place(getGroup(before), b, placed);
  if (computesOnTiles(group))
    wrap(b, members);
  else
    group->moveBefore(&block, block.end());
}

void Fusion::apply() {
  OpBuilder b = OpBuilder::atBlockEnd(&block);
  DenseSet<Operation *> placed;
  for (Operation *op : ops)
    place(getGroup(op), b, placed);
}

namespace {
struct Fuse : attn::tile::impl::FusePassBase<Fuse> {
  void runOnOperation() override {
    for (LaunchOp launch : getOperation().getOps<LaunchOp>()) {
      cloneFreeTiles(launch);
      SmallVector<Block *> blocks;
      launch.walk([&](Block *block) {
        if (llvm::any_of(llvm::make_pointer_range(*block), computesOnTiles))
          blocks.push_back(block);
      });
      for (Block *block : blocks)
        Fusion(*block).apply();
    }
    // The launches no longer use tiles of the program's body.
    for (Operation &op :
         llvm::make_early_inc_range(llvm::reverse(*getOperation().getBody())))
      if (isFree(&op) && op.use_empty())
        op.erase();
  }
};
} // namespace
