//===- Slice.cpp - The part of a block that some ops need -----------------===//

#include "Slice.h"

#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::attn::tile;

void Slice::add(Operation *op) {
  if (op == root.getParentOp() || !ops.insert(op).second)
    return;
  add(op->getParentOp());
  auto loop = dyn_cast<scf::ForOp>(op);
  for (Value operand :
       op->getOperands().drop_back(loop ? loop.getNumResults() : 0))
    add(operand);
  if (!isa<scf::ForOp, scf::IfOp>(op))
    visitUsedValuesDefinedAbove(op->getRegions(),
                                [&](OpOperand *use) { add(use->get()); });
}

void Slice::add(Value value) {
  if (!root.getParent()->isAncestor(value.getParentRegion()) ||
      !values.insert(value).second)
    return;
  if (isGiven(value)) {
    inputs.insert(value);
    return;
  }
  if (auto argument = dyn_cast<BlockArgument>(value)) {
    auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
    if (loop && argument != loop.getInductionVar())
      add(loop.getTiedLoopResult(argument));
    return;
  }
  auto result = cast<OpResult>(value);
  Operation *op = result.getOwner();
  add(op);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    add(loop.getTiedLoopInit(result)->get());
  if (isa<scf::ForOp, scf::IfOp>(op))
    for (Region &region : op->getRegions())
      add(region.front().getTerminator()->getOperand(result.getResultNumber()));
}

SmallVector<Value> Slice::filter(Operation *op, ValueRange range) const {
  SmallVector<Value> kept;
  for (auto [result, value] : llvm::zip_equal(op->getResults(), range))
    if (values.contains(result) && !inputs.contains(result))
      kept.push_back(value);
  return kept;
}

void Slice::cloneBlock(OpBuilder &b, Block &block, IRMapping &mapping) const {
  for (Operation &op : block) {
    if (!ops.contains(&op))
      continue;
    if (isa<scf::ForOp, scf::IfOp>(op))
      cloneControlFlow(b, &op, mapping);
    else
      b.clone(op, mapping);
  }
}

void Slice::cloneControlFlow(OpBuilder &b, Operation *op,
                             IRMapping &mapping) const {
  auto lookUp = [&](ValueRange range) {
    return llvm::map_to_vector(
        range, [&](Value value) { return mapping.lookupOrDefault(value); });
  };
  auto loop = dyn_cast<scf::ForOp>(op);
  SmallVector<Value> results = filter(op, op->getResults());
  SmallVector<Value> operands =
      lookUp(op->getOperands().drop_back(loop ? loop.getNumResults() : 0));
  if (loop)
    operands.append(lookUp(filter(op, loop.getInitArgs())));

  OperationState state(op->getLoc(), op->getName(), operands,
                       ValueRange(results).getTypes(), op->getAttrs());
  for (Region &region : op->getRegions()) {
    Region *copy = state.addRegion();
    if (region.empty())
      continue;
    OpBuilder::InsertionGuard guard(b);
    Block *body = b.createBlock(copy);
    if (loop) {
      SmallVector<Value> arguments = filter(op, loop.getRegionIterArgs());
      arguments.insert(arguments.begin(), loop.getInductionVar());
      for (Value old : arguments)
        mapping.map(old, body->addArgument(old.getType(), old.getLoc()));
    }
    cloneBlock(b, region.front(), mapping);
    Operation *yield = region.front().getTerminator();
    scf::YieldOp::create(b, yield->getLoc(),
                         lookUp(filter(op, yield->getOperands())));
  }
  mapping.map(results, b.create(state)->getResults());
}
