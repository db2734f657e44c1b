//===- Elements.cpp - Single elements of a thread's share -----------------===//

#include "Elements.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

static std::pair<Value, int64_t> splitOffset(Value value) {
  if (auto sum = value.getDefiningOp<arith::AddIOp>())
    if (std::optional<int64_t> offset = getConstantIntValue(sum.getRhs()))
      return {sum.getLhs(), *offset};
  return {value, 0};
}

/// A sum or difference of i32, with the constants moved outside.
static Value addOffsetsLast(ThreadBuilder &b, Value lhs, Value rhs,
                            bool subtracts) {
  auto [x, first] = splitOffset(lhs);
  auto [y, second] = splitOffset(rhs);
  return (subtracts ? b(x) - y : b(x) + y) +
         static_cast<int32_t>(subtracts ? first - second : first + second);
}

Value Elements::get(ThreadBuilder &b, Value share, int64_t reg) {
  if (!isa<VectorType>(share.getType()))
    return share;
  if (Value element = known.lookup({share, reg}))
    return element;
  Value element = build(b, share, reg);
  return known[{share, reg}] = element;
}

Value Elements::build(ThreadBuilder &b, Value share, int64_t reg) {
  Operation *op = share.getDefiningOp();
  Type type = getElementTypeOrSelf(share);
  if (auto shuffle = dyn_cast_if_present<vector::ShuffleOp>(op);
      shuffle && shuffle.getV1() == shuffle.getV2())
    return get(b, shuffle.getV1(),
               shuffle.getMask()[reg] %
                   shuffle.getV1VectorType().getDimSize(0));
  if (!op || !type.isInteger() || op->getNumResults() != 1 ||
      !OpTrait::hasElementwiseMappableTraits(op))
    return b.createOrFold<vector::ExtractOp>(share, reg);

  Values operands = llvm::map_to_vector<6>(
      op->getOperands(), [&](Value operand) { return get(b, operand, reg); });
  if (isa<arith::AddIOp, arith::SubIOp>(op) && type.isInteger(32))
    return addOffsetsLast(b, operands[0], operands[1], isa<arith::SubIOp>(op));
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  copy->getResult(0).setType(type);
  return copy->getResult(0);
}
