//===- Float8.cpp - Floats of eight bits ----------------------------------===//

#include "attn/Support/Float8.h"

#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

static constexpr int kF32Fraction = 23, kF32Bias = 127, kSign = 0x80;

double mlir::attn::getLargest(FloatType type) {
  return APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
}

namespace {
/// Converts by way of f32.
class Converter {
public:
  Converter(Operation *op, Type narrow)
      : b(op->getLoc(), op),
        type(cast<FloatType>(getElementTypeOrSelf(narrow))),
        fraction(static_cast<int>(type.getFPMantissaWidth()) - 1),
        least(APFloat::semanticsMinExponent(type.getFloatSemantics())),
        rebias((kF32Bias - 1 + least) << kF32Fraction) {}

  Value widen(Value narrow, Type element);
  Value narrow(Value wide);

private:
  Expr bitcast(Value value, Type element) {
    auto shaped = dyn_cast<ShapedType>(value.getType());
    return {b, arith::BitcastOp::create(
                   b, shaped ? shaped.clone(element) : element, value)};
  }
  int64_t getBits(APFloat (*make)(const llvm::fltSemantics &, bool)) {
    return make(type.getFloatSemantics(), false)
        .bitcastToAPInt()
        .getSExtValue();
  }
  /// The FNUZ formats have their NaN in its place.
  bool hasNegativeZero() {
    return APFloat::getZero(type.getFloatSemantics(), true).isNegative();
  }
  /// Added to a subnormal number, it leaves that number's bits at its own end.
  double getShifter() const {
    return std::ldexp(1, kF32Fraction + least - fraction);
  }

  ImplicitLocOpBuilder b;
  FloatType type;
  /// The fraction's bits, and the exponent of the least normal number.
  int fraction, least;
  int rebias;
};
} // namespace

Value Converter::widen(Value narrow, Type element) {
  Type i32 = b.getI32Type(), f32 = b.getF32Type();
  Expr bits = bitcast(narrow, b.getI8Type()).to(i32), size = bits & (kSign - 1);
  Expr normal = bitcast((size << (kF32Fraction - fraction)) + rebias, f32);
  Expr shifter = normal.like(getShifter());
  Expr subnormal = bitcast(bitcast(shifter, i32) + size, f32) - shifter;
  Expr x = (size < (1 << fraction)).select(subnormal, normal);

  int64_t largest = getBits(APFloat::getLargest);
  x = (hasNegativeZero() ? size > largest : bits.eq(-kSign)).select(NAN, x);
  if (APFloat::semanticsHasInf(type.getFloatSemantics()))
    x = size.eq(largest + 1).select(INFINITY, x);
  return bitcast(bitcast(x, i32) | ((bits & kSign) << 24), f32).to(element);
}

Value Converter::narrow(Value wide) {
  Type i32 = b.getI32Type();
  Expr x = Expr(b, wide).to(b.getF32Type());
  Expr size(b, math::AbsFOp::create(b, x));
  size = (size > getLargest(type)).select(getLargest(type), size);

  // Ties go to even.
  int dropped = kF32Fraction - fraction;
  Expr bits = bitcast(size, i32) - rebias;
  Expr normal =
      (bits + ((bits >> dropped) & 1) + ((1 << (dropped - 1)) - 1)) >> dropped;
  Expr subnormal = bitcast(size + getShifter(), i32) & (kSign - 1);
  bits = (size < std::ldexp(1, least)).select(subnormal, normal);

  Expr withSign = bits | ((bitcast(x, i32) >> 24) & kSign);
  bits = hasNegativeZero() ? withSign : bits.eq(0).select(bits, withSign);
  bits = x.eq(x).select(bits, hasNegativeZero() ? kSign - 1 : kSign);
  return bitcast(bits.to(b.getI8Type()), type);
}

void mlir::attn::expandFloat8Conversions(Operation *root) {
  root->walk([](Operation *op) {
    if (!isa<arith::ExtFOp, arith::TruncFOp>(op))
      return;
    Value source = op->getOperand(0), result = op->getResult(0);
    if (isFloat8(source.getType()))
      result.replaceAllUsesWith(
          Converter(op, source.getType())
              .widen(source, getElementTypeOrSelf(result)));
    else if (isFloat8(result.getType()))
      result.replaceAllUsesWith(Converter(op, result.getType()).narrow(source));
    else
      return;
    op->erase();
  });
}
