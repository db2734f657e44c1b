//===- Pullback.cpp - The derivative of a score function ------------------===//
//
// Reverse mode, on straight-line scalar code. All gradients are f32. At a kink
// the rules are PyTorch's: tied operands share equally, and |x| is flat at 0.
//
// A rule multiplies a scalar by a derivative, so it serves forward mode too.
//
//===----------------------------------------------------------------------===//

#include "attn/Dialect/Attn/Transforms/Pushforward.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

using namespace mlir;
using namespace mlir::attn;
using std::numbers::ln2;

/// The gradient of an operand of `op`, whose result has the gradient `g`. Null
/// if it is zero.
static Value pullBack(ImplicitLocOpBuilder &b, Operation *op, unsigned operand,
                      Expr g) {
  using namespace arith;
  using namespace math;
  Expr x(b, op->getOperand(operand)), y(b, op->getResult(0));
  Expr other(b, op->getOperand(operand == 0 ? op->getNumOperands() - 1 : 0));
  bool isFirst = operand == 0;
  auto negated = [&](Value value) { return Expr(b, NegFOp::create(b, value)); };
  auto expOf = [&](Value value) { return Expr(b, ExpOp::create(b, value)); };
  return TypeSwitch<Operation *, Value>(op)
      .Case<AddFOp, ExtFOp, TruncFOp>([&](auto) { return g; })
      .Case([&](NegFOp) { return negated(g); })
      .Case([&](SubFOp) { return isFirst ? g : negated(g); })
      .Case([&](MulFOp) { return g * other; })
      .Case([&](FmaOp) {
        return operand == 2 ? g : g * op->getOperand(1 - operand);
      })
      .Case([&](DivFOp) { return isFirst ? g / other : negated(g) * y / x; })
      .Case([&](SelectOp) {
        return operand == 1 ? other.select(g, 0) : other.select(0, g);
      })
      .Case<MinimumFOp, MaximumFOp, MinNumFOp, MaxNumFOp>([&](auto) {
        return x.eq(other).select(g * 0.5, x.eq(y).select(g, 0));
      })
      .Case([&](AbsFOp) {
        return (x < 0).select(negated(g), (x > 0).select(g, 0));
      })
      .Case([&](SqrtOp) { return g * 0.5 / y; })
      .Case([&](RsqrtOp) { return g * -0.5 * y * y * y; })
      .Case([&](ExpOp) { return g * y; })
      .Case([&](Exp2Op) { return g * y * ln2; })
      .Case([&](ExpM1Op) { return g * (y + 1); })
      .Case([&](LogOp) { return g / x; })
      .Case([&](Log2Op) { return g / (x * ln2); })
      .Case([&](Log1pOp) { return g / (x + 1); })
      .Case([&](PowFOp) {
        if (isFirst)
          return other.eq(0).select(
              0, g * other * PowFOp::create(b, x, other - 1).getResult());
        return other.eq(0).select(0,
                                  g * y * LogOp::create(b, other).getResult());
      })
      .Case([&](TanhOp) {
        return g * FmaOp::create(b, negated(y), y, y.like(1)).getResult();
      })
      .Case([&](SinOp) { return g * CosOp::create(b, x).getResult(); })
      .Case([&](CosOp) { return negated(g) * SinOp::create(b, x).getResult(); })
      .Case([&](AtanOp) { return g / (x * x + 1); })
      .Case([&](ErfOp) {
        return g * expOf(negated(x) * x) * (2 * std::numbers::inv_sqrtpi);
      })
      .Default([](Operation *) { return Value(); });
}

/// The floats that vary with the score or with a wanted tensor.
static DenseSet<Value> findActive(Block &body, ValueRange wanted) {
  DenseSet<Value> active(wanted.begin(), wanted.end());
  active.insert(body.getArgument(0));
  for (Operation &op : body.without_terminator())
    if (isa<FloatType>(op.getResult(0).getType()) &&
        llvm::any_of(op.getOperands(),
                     [&](Value operand) { return active.contains(operand); }))
      active.insert(op.getResult(0));
  return active;
}

Pullback::Pullback(Block *score, ValueRange wanted)
    : function(cast<ScoreOp>(score->getParentOp()->clone())) {
  Block &body = *getBody();
  DenseSet<Value> active = findActive(body, wanted);
  SmallVector<Operation *> ops(
      llvm::make_pointer_range(body.without_terminator()));

  ImplicitLocOpBuilder b(function->getLoc(), body.getTerminator());
  seed = UnrealizedConversionCastOp::create(b, b.getF32Type(), ValueRange());
  DenseMap<Value, Value> gradients = {{getYielded(&body), getSeed()}};
  for (Operation *op : llvm::reverse(ops)) {
    Value gradient = gradients.lookup(op->getResult(0));
    if (!gradient || !active.contains(op->getResult(0)))
      continue;
    if (auto read = dyn_cast<ReadOp>(op)) {
      reads.emplace_back(read, gradient);
      continue;
    }
    b.setLoc(op->getLoc());
    for (OpOperand &use : op->getOpOperands()) {
      if (!active.contains(use.get()))
        continue;
      Value term = pullBack(b, op, use.getOperandNumber(), {b, gradient});
      Value &sum = gradients[use.get()];
      if (term)
        sum = sum ? Expr(b, sum) + term : term;
    }
  }
  scoreGradient = gradients.lookup(body.getArgument(0));
  if (!scoreGradient)
    scoreGradient = Expr(b, b.getF32Type(), 0);
}

Pushforward::Pushforward(Block *score, ValueRange wanted, ValueRange varying,
                         ValueRange tangents)
    : Pullback(score, wanted) {
  Block &body = *getBody();
  SmallVector<Operation *> ops(
      llvm::make_pointer_range(body.without_terminator()));
  ImplicitLocOpBuilder b(body.getParentOp()->getLoc(), body.getTerminator());
  Type f32 = b.getF32Type();
  zero = Expr(b, f32, 0);
  for (Value source : {Value(body.getArgument(0)), getSeed()})
    found[source] =
        UnrealizedConversionCastOp::create(b, f32, ValueRange()).getResult(0);
  for (auto [tensor, tangent] : llvm::zip_equal(varying, tangents))
    found[tensor] = tangent;

  for (Operation *op : ops) {
    Value result = op->getResult(0), sum;
    b.setLoc(op->getLoc());
    for (OpOperand &use : op->getOpOperands()) {
      Value term = found.lookup(use.get());
      if (!term || !isa<FloatType>(result.getType()))
        continue;
      if (auto read = dyn_cast<ReadOp>(op))
        term = Expr(b, ReadOp::create(b, term, read.getIndices(),
                                      /*clamped=*/true))
                   .to(f32);
      else
        term = pullBack(b, op, use.getOperandNumber(), {b, term});
      if (term)
        sum = sum ? Expr(b, sum) + term : term;
    }
    if (sum)
      found[result] = sum;
  }
}

/// `value`, less a select that changes it only where `term` hides the pair.
static Value skipGuard(Value value, Value term) {
  auto select = value.getDefiningOp<arith::SelectOp>();
  auto test =
      select ? select.getCondition().getDefiningOp<arith::CmpFOp>() : nullptr;
  bool isGuard = test && test.getPredicate() == arith::CmpFPredicate::OEQ &&
                 test.getLhs() == term &&
                 matchPattern(test.getRhs(), m_NegInfFloat());
  return isGuard ? select.getFalseValue() : value;
}

static bool addsTo(Value value, Value score) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return value == score;
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    auto addsOrHides = [&](Value side) {
      FloatAttr number;
      if (matchPattern(side, m_Constant(&number)))
        return !number.getValue().isFinite();
      return addsTo(side, score);
    };
    return addsOrHides(select.getTrueValue()) &&
           addsOrHides(select.getFalseValue());
  }
  if (!isa<arith::AddFOp, arith::SubFOp>(op))
    return false;
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  if (!dependsOn(rhs, score))
    return addsTo(isa<arith::AddFOp>(op) ? skipGuard(lhs, rhs) : lhs, score);
  return isa<arith::AddFOp>(op) && !dependsOn(lhs, score) && addsTo(rhs, score);
}

bool Pullback::onlyAdds() const {
  return addsTo(getYielded(getBody()), getBody()->getArgument(0));
}
