//===- FunctionOps.cpp - Score and mask functions -------------------------===//

#include "attn/Dialect/Attn/IR/AttnDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::attn;

#define GET_OP_CLASSES
#include "attn/Dialect/Attn/IR/FunctionOps.cpp.inc"

/// `leading` are the types of the arguments before the four indices.
static LogicalResult verifyFunction(Operation *function, TypeRange leading,
                                    Type result) {
  Block &body = function->getRegion(0).front();
  SmallVector<Type> expected(leading);
  expected.append(4, IntegerType::get(function->getContext(), 32));
  if (!llvm::equal(body.getArgumentTypes(), expected))
    return function->emitOpError("must take arguments of ") << expected;
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || yield.getValue().getType() != result)
    return function->emitOpError("must end in an 'attn.yield' of ") << result;

  for (Operation &op : body)
    for (Value operand : op.getOperands())
      if (operand.getParentBlock() != &body &&
          !isa<TensorType>(operand.getType()) &&
          !matchPattern(operand, m_Constant()))
        return op.emitOpError("uses a scalar from outside its function that "
                              "is not a constant; read it from a tensor");
  return success();
}

LogicalResult ScoreOp::verifyRegions() {
  Type real = Float32Type::get(getContext());
  return verifyFunction(*this, real, real);
}

LogicalResult FunctionMaskOp::verifyRegions() {
  return verifyFunction(*this, {}, IntegerType::get(getContext(), 1));
}

LogicalResult ReadOp::verify() {
  RankedTensorType type = getTensor().getType();
  if (std::ssize(getIndices()) != type.getRank())
    return emitOpError("needs an index for each of the ")
           << type.getRank() << " dimensions of its tensor";
  if (llvm::is_contained(type.getShape(), 0))
    return emitOpError("reads an empty tensor");
  return success();
}
