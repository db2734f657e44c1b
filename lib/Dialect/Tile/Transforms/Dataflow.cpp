//===- Dataflow.cpp - How tiles flow between ops --------------------------===//

#include "attn/Dialect/Tile/Transforms/Dataflow.h"

#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::attn;

bool tile::touchesTiles(Operation *op) {
  return llvm::any_of(op->getOperands(), isTile) ||
         llvm::any_of(op->getResults(), isTile);
}

SmallVector<Value, 2> tile::getForwardedValues(OpOperand &use) {
  Operation *user = use.getOwner();
  Operation *op =
      isa<scf::YieldOp, scf::ConditionOp>(user) ? user->getParentOp() : user;
  unsigned number = use.getOperandNumber();
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    unsigned first = op == user ? loop.getNumControlOperands() : 0;
    if (number < first)
      return {};
    return {loop.getRegionIterArg(number - first),
            loop.getResult(number - first)};
  }
  if (auto loop = dyn_cast<scf::WhileOp>(op)) {
    if (!isa<scf::ConditionOp>(user))
      return {loop.getBeforeArguments()[number]};
    if (number == 0)
      return {};
    return {loop.getAfterArguments()[number - 1], loop.getResult(number - 1)};
  }
  if (isa<scf::IfOp>(op) && op != user)
    return {op->getResult(number)};
  return {};
}

bool tile::isPointwise(OpOperand &use) {
  Operation *user = use.getOwner();
  if (auto product = dyn_cast<vector::ContractionOp>(user))
    return &use == &product.getAccMutable();
  if (auto reduction = dyn_cast<vector::MultiDimReductionOp>(user))
    return &use == &reduction.getSourceMutable();
  return user->hasTrait<OpTrait::Elementwise>() && isTile(use.get());
}

bool tile::isFree(Operation *op) {
  return isa_and_present<arith::ConstantOp, vector::BroadcastOp,
                         vector::ShapeCastOp, BroadcastOp, IotaOp>(op) &&
         isTile(op->getResult(0));
}

static void cloneFreeOperands(Operation *user) {
  for (OpOperand &use : user->getOpOperands()) {
    Operation *producer = use.get().getDefiningOp();
    if (!tile::isFree(producer))
      continue;
    Operation *copy = OpBuilder(user).clone(*producer);
    use.set(copy->getResult(0));
    cloneFreeOperands(copy);
  }
}

void tile::cloneFreeTiles(LaunchOp launch) {
  SmallVector<Operation *> originals;
  launch.walk([&](Operation *op) {
    if (isFree(op))
      originals.push_back(op);
    else
      cloneFreeOperands(op);
  });
  for (Operation *op : llvm::reverse(originals))
    op->erase();
}

void tile::expandInRange(InRangeOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  VectorType type = op.getType().clone(b.getI32Type());
  int64_t size = type.getDimSize(1);
  Expr row(b, IotaOp::create(b, VectorType::get(size, b.getI32Type())));
  if (auto period = static_cast<int64_t>(op.getPeriod()); period != size)
    row = row % period;
  auto spread = [&](Value source, int64_t along) {
    return Expr(b, BroadcastOp::create(b, type, source, along));
  };
  Expr afterBegin = spread(row, 0) >= spread(op.getBegin(), 1);
  op.replaceAllUsesWith(afterBegin & (spread(row, 0) < spread(op.getEnd(), 1)));
  op.erase();
}
