//===- Accuracy.cpp - The accuracy rule -----------------------------------===//

#include "Accuracy.h"

#include "Uses.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();
/// Long sums in f32 do no better than this.
static constexpr double kFinestStep = 1e-5;
/// Nor do those of FP8 products, which may keep only 14 bits, better than this.
static constexpr double kFloat8SumStep = 0x1p-11;
/// An amax is that of a single, rounded element.
static constexpr double kAmaxTolerance = 0.1;

static double getLargestError(const Array &got, const Array &exact) {
  if (got.getType() != exact.getType())
    return kInfinity;
  double largest = 0;
  for (int64_t i = 0, count = got.size(); i < count; ++i) {
    double x = got.get(i), y = exact.get(i);
    if (x == y || (std::isnan(x) && std::isnan(y)))
      continue;
    largest =
        std::max(largest, std::isnan(x - y) ? kInfinity : std::abs(x - y));
  }
  return largest;
}

/// Relative to the L2 norm of `exact`, or with `byElement` to each element.
static double getRelativeError(const Array &got, const Array &exact,
                               bool byElement) {
  if (std::isinf(getLargestError(got, exact)))
    return kInfinity;
  double errors = 0, sizes = 0, largest = 0;
  for (int64_t i = 0, count = got.size(); i < count; ++i) {
    double x = got.get(i), y = exact.get(i);
    if (!std::isfinite(y))
      continue;
    errors += (x - y) * (x - y);
    sizes += y * y;
    if (x != y)
      largest = std::max(largest, std::abs((x - y) / y));
  }
  return byElement || errors == 0 ? largest : std::sqrt(errors / sizes);
}

static Accuracy measureFloat8(Value result, const Array &got,
                              const Array &exact, const Array &unfused) {
  auto op = result.getDefiningOp<AttentionOpInterface>();
  if (op && result == op.getAmaxes())
    return {getRelativeError(got, exact, /*byElement=*/true), kAmaxTolerance};
  double usual = getRelativeError(unfused, exact, /*byElement=*/false);
  return {getRelativeError(got, exact, /*byElement=*/false),
          std::max(std::isfinite(usual) ? 1.5 * usual : 0, kFloat8SumStep)};
}

static double getEpsilon(Value value) {
  auto type = cast<FloatType>(getElementTypeOrSelf(value));
  return std::ldexp(1.0, 1 - static_cast<int>(type.getFPMantissaWidth()));
}

static double getRoundingStep(MutableArrayRef<Use> uses, Value result,
                              const Array &exact) {
  double epsilon = std::max(getEpsilon(result), kFinestStep);
  double size = 0;
  auto forward = result.getDefiningOp<ForwardOp>();
  // Any other result may carry the rounding of attention's own.
  if (!forward)
    for (Use &use : uses) {
      epsilon = std::max(epsilon, getEpsilon(use.op.getQ()));
      // A gradient of zero is a difference of terms of about this size.
      if (isa<BackwardOp>(use.op))
        size = 1;
    }
  for (int64_t i = 0, count = exact.size(); i < count; ++i)
    if (double x = exact.get(i); std::isfinite(x))
      size = std::max(size, std::abs(x));
  return epsilon * size;
}

Accuracy mlir::attn::measureAccuracy(func::FuncOp function, Value result,
                                     const Array &got, const Array &exact,
                                     const Array &unfused) {
  Accuracy accuracy{getLargestError(got, exact)};
  if (!got.holdsFloats())
    return accuracy;
  SmallVector<Use> uses = findUses(function);
  if (llvm::any_of(uses, [](Use &use) { return !!use.op.getScales(); }))
    return measureFloat8(result, got, exact, unfused);
  accuracy.allowed = 2 * getRoundingStep(uses, result, exact);
  // An overflow in the unfused result must not excuse everything.
  if (double usual = getLargestError(unfused, exact); std::isfinite(usual))
    accuracy.allowed += 3 * usual;
  return accuracy;
}
