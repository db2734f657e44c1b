//===- RotateLoops.cpp - Delay a loop's last product ----------------------===//

#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Dialect/Tile/Transforms/Products.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_ROTATELOOPSPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

namespace {
/// A loop's body, cut into the ops that stay and those that are delayed.
class Rotation {
public:
  /// The delayed ops will follow `anchor`.
  Rotation(scf::ForOp loop, vector::ContractionOp last, Operation *anchor);

  LogicalResult verify();
  void apply();

private:
  /// What passes from one step to the next: the loop's own values, null for
  /// those that delayed ops give, and the delayed ops' inputs.
  struct State {
    Values carried, inputs;
  };

  bool isDelayed(Value value) {
    return delayed.contains(value.getDefiningOp());
  }
  void delayOperand(OpOperand &operand);
  State emitStep(OpBuilder &b, Value step, State state, bool isFirst);
  void emitDelayed(OpBuilder &b, State &state);
  Values flatten(const State &state);
  State unflatten(ValueRange values);

  scf::ForOp loop;
  Operation *anchor;
  DenseSet<Operation *> delayed;
  SetVector<Value> inputs;
};
} // namespace

Rotation::Rotation(scf::ForOp loop, vector::ContractionOp last,
                   Operation *anchor)
    : loop(loop), anchor(anchor), delayed{last} {
  delayOperand(last.getLhsMutable());
  delayOperand(last.getRhsMutable());
  if (vector::MultiDimReductionOp sums = findLhsSums(last))
    delayed.insert(sums.getSource().getDefiningOp());
  for (Operation &op : loop.getBody()->without_terminator()) {
    SetVector<Value> used(op.operand_begin(), op.operand_end());
    getUsedValuesDefinedAbove(op.getRegions(), used);
    if (llvm::any_of(used, [&](Value value) { return isDelayed(value); }))
      delayed.insert(&op);
    if (!delayed.contains(&op))
      continue;
    for (Value value : used) {
      // The source of a broadcast takes fewer registers to carry.
      if (auto broadcast = value.getDefiningOp<tile::BroadcastOp>();
          broadcast && broadcast->getParentOp() == loop && value.hasOneUse()) {
        delayed.insert(broadcast);
        value = broadcast.getSource();
      }
      if (value.getParentBlock() == loop.getBody() && !isDelayed(value))
        inputs.insert(value);
    }
  }
}

/// A slot is received when the product needs it, not a step before. Its fetch
/// moves too, so that fetches stay in the order of their use.
void Rotation::delayOperand(OpOperand &operand) {
  // A widening is part of the product.
  OpOperand &factor = getFactor(operand);
  delayed.insert(factor.getOwner());
  auto read = factor.get().getDefiningOp<ReadOp>();
  auto receive = read ? read.getSlot().getDefiningOp<ReceiveOp>() : nullptr;
  if (!receive)
    return;
  if (receive->getParentOp() != loop) {
    if (read->getParentOp() == loop)
      delayed.insert(read);
    return;
  }
  delayed.insert(receive);
  for (Operation *user : receive.getChannel().getUsers())
    if (isa<FetchOp>(user))
      delayed.insert(user);
}

LogicalResult Rotation::verify() {
  auto refuse = [&] { return loop.emitOpError("cannot be rotated: "); };
  if (llvm::count_if(delayed, llvm::IsaPred<vector::ContractionOp>) > 1)
    return refuse() << "its last product shares a slot with another";
  for (auto [argument, next] :
       llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues()))
    for (Operation *user : argument.getUsers()) {
      user = loop.getBody()->findAncestorOpInBlock(*user);
      if (isDelayed(next) && !anchor->isBeforeInBlock(user))
        return refuse() << "a step needs its last product's result too early";
    }
  return success();
}

void Rotation::emitDelayed(OpBuilder &b, State &state) {
  IRMapping mapping;
  mapping.map(inputs, state.inputs);
  for (Operation &op : loop.getBody()->without_terminator())
    if (delayed.contains(&op))
      b.clone(op, mapping);
  for (auto [value, next] :
       llvm::zip_equal(state.carried, loop.getYieldedValues()))
    if (isDelayed(next))
      value = mapping.lookup(next);
}

Rotation::State Rotation::emitStep(OpBuilder &b, Value step, State state,
                                   bool isFirst) {
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), step);
  mapping.map(loop.getRegionIterArgs(), state.carried);
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (!delayed.contains(&op))
      b.clone(op, mapping);
    if (&op == anchor && !isFirst) {
      emitDelayed(b, state);
      mapping.map(loop.getRegionIterArgs(), state.carried);
    }
  }
  State next;
  for (Value value : loop.getYieldedValues())
    next.carried.push_back(isDelayed(value) ? Value()
                                            : mapping.lookupOrDefault(value));
  for (Value value : inputs)
    next.inputs.push_back(mapping.lookup(value));
  return next;
}

Values Rotation::flatten(const State &state) {
  Values values = llvm::filter_to_vector<6>(
      state.carried, [](Value value) { return static_cast<bool>(value); });
  llvm::append_range(values, state.inputs);
  return values;
}

Rotation::State Rotation::unflatten(ValueRange values) {
  State state;
  auto value = values.begin();
  for (Value next : loop.getYieldedValues())
    state.carried.push_back(isDelayed(next) ? Value() : *value++);
  state.inputs.assign(value, values.end());
  return state;
}

void Rotation::apply() {
  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Expr begin(b, loop.getLowerBound());
  auto emitRotated = [&] {
    State first =
        emitStep(b, begin, {loop.getInitArgs(), {}}, /*isFirst=*/true);
    auto rest = scf::ForOp::create(
        b, begin + loop.getStep(), loop.getUpperBound(), loop.getStep(),
        flatten(first),
        [&](OpBuilder &body, Location loc, Value step, ValueRange values) {
          State next =
              emitStep(body, step, unflatten(values), /*isFirst=*/false);
          scf::YieldOp::create(body, loc, flatten(next));
        });
    State last = unflatten(rest.getResults());
    emitDelayed(b, last);
    return last.carried;
  };
  loop.replaceAllUsesWith(buildIf(b, begin < loop.getUpperBound(), emitRotated,
                                  loop.getInitArgs()));
  loop.erase();
}

static LogicalResult rotateLoops(LaunchOp launch, const Target &) {
  size_t position = launch.getScheduleAttr().getRotate();
  SmallVector<scf::ForOp> loops = collectOps<scf::ForOp>(launch);
  for (scf::ForOp loop : llvm::reverse(loops)) {
    auto products = llvm::to_vector(loop.getOps<vector::ContractionOp>());
    if (position == 0 || products.size() < 2)
      continue;
    Rotation rotation(loop, products.back(),
                      products[std::min(position, products.size() - 1) - 1]);
    if (failed(rotation.verify()))
      return failure();
    rotation.apply();
  }
  return success();
}

namespace {
struct RotateLoopsPass : tile::impl::RotateLoopsPassBase<RotateLoopsPass> {
  void runOnOperation() override {
    if (failed(forEachProductLaunch(getOperation(), rotateLoops)))
      signalPassFailure();
  }
};
} // namespace
