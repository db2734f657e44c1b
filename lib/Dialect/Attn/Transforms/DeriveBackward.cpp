//===- DeriveBackward.cpp - Derives attn.bwd from attn.fwd ----------------===//

#include "attn/Dialect/Attn/IR/AttnDialect.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

namespace mlir::attn {
#define GEN_PASS_DEF_DERIVEBACKWARDPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"
} // namespace mlir::attn

using namespace mlir;
using namespace mlir::attn;

static LogicalResult checkDifferentiable(func::FuncOp function,
                                         ForwardOp forward) {
  auto refuse = [&] {
    return forward.emitOpError("cannot be differentiated: ");
  };
  if (!function.getBody().hasOneBlock() || forward->getParentOp() != function)
    return refuse() << "it is under control flow";
  for (const NamedTensor &input : forward.getInputTensors())
    if (!isa<BlockArgument>(input.value))
      return refuse() << input.name << " is not an argument of the function";
  ValueRange results = function.front().getTerminator()->getOperands();
  if (results.empty() || llvm::any_of(results, [&](Value result) {
        return result.getDefiningOp() != forward;
      }))
    return refuse() << "the function must return its results, and no others";
  return success();
}

static Value buildZerosLike(ImplicitLocOpBuilder &b, Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  Value zero =
      arith::ConstantOp::create(b, b.getZeroAttr(type.getElementType()));
  return tensor::SplatOp::create(
      b, zero, type, tensor::createDynamicDimValues(b, b.getLoc(), tensor));
}

/// Turns a copy of a differentiable function into its gradient function.
static void differentiate(func::FuncOp function, bool deterministic) {
  Block &body = function.front();
  Operation *terminator = body.getTerminator();
  auto forward = terminator->getOperand(0).getDefiningOp<ForwardOp>();
  ImplicitLocOpBuilder b(forward.getLoc(), terminator);

  DenseMap<Value, Value> gradients;
  auto accumulate = [&](Value primal, Value gradient) {
    Value &sum = gradients[primal];
    sum = sum ? arith::AddFOp::create(b, sum, gradient) : gradient;
  };
  for (Value result : terminator->getOperands()) {
    unsigned last = function.getNumArguments();
    (void)function.insertArgument(last, result.getType(), {}, result.getLoc());
    accumulate(result, function.getArgument(last));
  }

  Value dout = gradients.lookup(forward.getOut());
  if (!dout)
    dout = buildZerosLike(b, forward.getOut());
  auto backward =
      BackwardOp::create(b, forward, dout, gradients.lookup(forward.getLse()));
  backward.setDeterministic(deterministic);
  accumulate(forward.getQ(), backward.getDq());
  accumulate(forward.getK(), backward.getDk());
  accumulate(forward.getV(), backward.getDv());

  SmallVector<Value> results;
  for (Value argument : body.getArguments())
    if (Value gradient = gradients.lookup(argument))
      results.push_back(gradient);
  terminator->setOperands(results);
  function.removeResAttrsAttr();
  function.setFunctionType(
      b.getFunctionType(body.getArgumentTypes(), TypeRange(results)));
}

namespace {
struct DeriveBackward : attn::impl::DeriveBackwardPassBase<DeriveBackward> {
  using Base::Base;

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (auto function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      SmallVector<ForwardOp> forwards;
      function.walk([&](ForwardOp op) { forwards.push_back(op); });
      if (forwards.empty())
        continue;
      for (ForwardOp forward : forwards)
        if (failed(checkDifferentiable(function, forward)))
          return signalPassFailure();

      std::string name = (function.getName() + "_bwd").str();
      if (symbols.lookup(name)) {
        function.emitError() << "the name '" << name << "' is already taken";
        return signalPassFailure();
      }
      func::FuncOp derived = function.clone();
      derived.setName(name);
      symbols.insert(derived, std::next(function->getIterator()));
      differentiate(derived, deterministic);
    }
  }
};
} // namespace
