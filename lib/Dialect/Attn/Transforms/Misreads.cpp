//===- Misreads.cpp - Reads out of range, made to show --------------------===//
//
// A read always takes some element, so that it is safe for hidden pairs and for
// a tile's filler. Beside each value that follows from one, a copy of the
// function computes whether the value is *unknown*. That spreads to every
// result, except through the side of a select that is not taken, and through
// an "and" or an "or" that its other operand settles.
//
//===----------------------------------------------------------------------===//

#include "attn/Dialect/Attn/Transforms/Functions.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

static bool isLogic(Operation *op) {
  return isa_and_present<arith::AndIOp, arith::OrIOp>(op) &&
         op->getResult(0).getType().isInteger(1);
}

namespace {
/// Adds to a copy of a function. A null condition is one that never holds.
class Guard {
public:
  Guard(Block *function, bool hasOffsets);

  Block *getBody() const { return body; }
  ArrayRef<Functions::RangeCheck> getChecks() const { return checks; }
  Value getUnknownResult() const { return unknown.lookup(getYielded(body)); }

  /// Makes a score function yield NaN where its result is unknown.
  void yieldNaN();
  /// Makes a mask function yield true there.
  void yieldTrue();

private:
  Value checkIndex(ReadOp read, int64_t dim);
  Value findUnknown(Operation *op);
  Value mayBeTrue(Value condition);
  Value either(Value lhs, Value rhs) {
    return lhs && rhs ? Expr(b, lhs) | rhs : lhs ? lhs : rhs;
  }

  ImplicitLocOpBuilder b;
  Block *body;
  bool hasOffsets;
  DenseMap<Value, Value> unknown, possible;
  SmallVector<Functions::RangeCheck> checks;
};
} // namespace

Guard::Guard(Block *function, bool hasOffsets)
    : b(function->getParentOp()->getLoc(), function->getParentOp()),
      body(&b.clone(*function->getParentOp())->getRegion(0).front()),
      hasOffsets(hasOffsets) {
  for (Operation &op : llvm::make_early_inc_range(body->without_terminator())) {
    b.setInsertionPointAfter(&op);
    Value isUnknown = findUnknown(&op);
    unknown[op.getResult(0)] = isUnknown;
  }
  b.setInsertionPoint(body->getTerminator());
}

Value Guard::checkIndex(ReadOp read, int64_t dim) {
  Expr index(b, read.getIndices()[dim]);
  ConstantIntRanges range = getRange(index, hasOffsets);
  int64_t size = read.getTensor().getType().getDimSize(dim);
  // No tensor is empty.
  int64_t least = ShapedType::isStatic(size) ? size : 1;
  if (size == 1 || (range.smin().sge(-least) && range.smax().slt(least)))
    return {};
  Expr count = Expr(b, tensor::DimOp::create(b, read.getTensor(), dim)).toI32();
  // As unsigned numbers, the negative ones are the greatest.
  Value wrapped = range.smin().isNegative()
                      ? arith::MinUIOp::create(b, index, index + count)
                      : Value(index);
  Value isOutside =
      arith::CmpIOp::create(b, arith::CmpIPredicate::uge, wrapped, count);
  checks.push_back({index, isOutside});
  return isOutside;
}

Value Guard::findUnknown(Operation *op) {
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    Value no = Expr(b, b.getI1Type(), 0);
    Value first = unknown.lookup(select.getTrueValue());
    Value second = unknown.lookup(select.getFalseValue());
    Value taken;
    if (first || second)
      taken = Expr(b, select.getCondition())
                  .select(first ? first : no, second ? second : no);
    return either(unknown.lookup(select.getCondition()), taken);
  }

  Value any;
  for (Value operand : op->getOperands())
    any = either(any, unknown.lookup(operand));
  if (auto read = dyn_cast<ReadOp>(op); read && !read.getClamped())
    for (int64_t dim : llvm::seq(std::ssize(read.getIndices())))
      any = either(any, checkIndex(read, dim));
  if (!any || !isLogic(op))
    return any;
  for (Value operand : op->getOperands()) {
    Value leavesOpen = isa<arith::AndIOp>(op) ? operand : Expr(b, operand) ^ 1;
    any = Expr(b, any) & either(leavesOpen, unknown.lookup(operand));
  }
  return any;
}

/// Any value that reaches the result through plain arithmetic can carry the
/// NaN. One that does not follow from the score may be the same for a whole row
/// or column, and then costs a pair nothing.
void Guard::yieldNaN() {
  Value score = body->getArgument(0), isUnknown = getUnknownResult();
  OpOperand *carrier = &body->getTerminator()->getOpOperand(0);
  Operation *op = carrier->get().getDefiningOp();
  if (isa_and_present<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op))
    for (OpOperand &operand : op->getOpOperands())
      if (!dependsOn(operand.get(), score) && op->hasOneUse())
        carrier = &operand;
  // The conditions may stand after the op, which only the terminator uses.
  if (carrier->getOwner() == op) {
    op->moveBefore(body->getTerminator());
    b.setInsertionPoint(op);
  }
  Expr value(b, carrier->get());
  carrier->set(value + Expr(b, isUnknown).select(NAN, value.like(-0.0)));
}

/// Keeps the shape of the "and"s and "or"s, by which masks are solved.
Value Guard::mayBeTrue(Value condition) {
  Value isUnknown = unknown.lookup(condition);
  Operation *op = condition.getDefiningOp();
  if (!isUnknown || !isLogic(op))
    return either(condition, isUnknown);
  if (Value known = possible.lookup(condition))
    return known;
  Expr lhs(b, mayBeTrue(op->getOperand(0)));
  Value rhs = mayBeTrue(op->getOperand(1));
  return possible[condition] = isa<arith::AndIOp>(op) ? lhs & rhs : lhs | rhs;
}

void Guard::yieldTrue() {
  body->getTerminator()->setOperand(0, mayBeTrue(getYielded(body)));
}

void Functions::guardReads(AttentionOpInterface op) {
  bool hasOffsets = op && (op.getQPosition() || op.getFirstBatch());
  auto guard = [&](Block *&function, function_ref<void(Guard &)> finish) {
    if (!function)
      return;
    Guard copy(function, hasOffsets);
    if (!copy.getUnknownResult())
      return;
    finish(copy);
    function = copy.getBody();
  };
  auto record = [&](Guard &copy) {
    misreads.push_back(copy.getUnknownResult());
    llvm::append_range(rangeChecks, copy.getChecks());
  };
  guard(score, [](Guard &copy) { copy.yieldNaN(); });
  guard(keep, record);
  for (Block *&mask : masks)
    guard(mask, [&](Guard &copy) {
      record(copy);
      copy.yieldTrue();
    });
}
