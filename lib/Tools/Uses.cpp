//===- Uses.cpp - The attention that a function runs ----------------------===//

#include "Uses.h"

#include "attn/Dialect/Attn/Transforms/MaskSummary.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::attn;

namespace {
class UseFinder {
public:
  void visit(func::FuncOp function);

  SmallVector<Use> uses;

private:
  void visit(AttentionOpInterface op);
  void visit(func::CallOp call);
  void link(ValueRange values, ValueRange sources);

  IRMapping origins;
  /// Calls are followed only so often, since they may recur or multiply.
  int64_t callsLeft = 256;
};
} // namespace

void UseFinder::link(ValueRange values, ValueRange sources) {
  for (auto [value, source] : llvm::zip(values, sources))
    if (isa<RankedTensorType>(source.getType()) &&
        succeeded(verifyCompatibleShape(value.getType(), source.getType())))
      origins.map(value, origins.lookupOrDefault(source));
}

void UseFinder::visit(AttentionOpInterface op) {
  SmallVector<NamedTensor> tensors = op.getInputTensors();
  if (FailureOr<MaskSummary> mask = MaskSummary::compute(op); succeeded(mask))
    tensors.append(mask->getTensors());
  tensors.append(op.getResultTensors());
  for (NamedTensor &tensor : tensors)
    tensor.value = origins.lookupOrDefault(tensor.value);
  uses.push_back({op, std::move(tensors)});
}

void UseFinder::visit(func::CallOp call) {
  auto callee = dyn_cast_or_null<func::FuncOp>(call.resolveCallable());
  if (!callee || callee.isExternal() || --callsLeft < 0)
    return;
  link(callee.getArguments(), call.getOperands());
  visit(callee);
  for (auto exit : callee.getOps<func::ReturnOp>())
    link(call.getResults(), exit.getOperands());
}

void UseFinder::visit(func::FuncOp function) {
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto attention = dyn_cast<AttentionOpInterface>(op)) {
      visit(attention);
    } else if (auto call = dyn_cast<func::CallOp>(op)) {
      visit(call);
    } else if (auto loop = dyn_cast<LoopLikeOpInterface>(op)) {
      link(loop.getRegionIterArgs(), loop.getInits());
      link(op->getResults(), loop.getInits());
    } else if (auto condition = dyn_cast<scf::ConditionOp>(op)) {
      link(condition.getParentOp().getAfterArguments(), condition.getArgs());
      link(condition->getParentOp()->getResults(), condition.getArgs());
    } else if (isa<tensor::CastOp>(op)) {
      link(op->getResults(), op->getOperands());
    }
  });
}

SmallVector<Use> mlir::attn::findUses(func::FuncOp function) {
  UseFinder finder;
  finder.visit(function);
  return std::move(finder.uses);
}

StringRef mlir::attn::getRole(ArrayRef<Use> uses, Value value) {
  for (const Use &use : uses)
    for (const NamedTensor &tensor : use.tensors)
      if (tensor.value == value)
        return tensor.name;
  return {};
}
