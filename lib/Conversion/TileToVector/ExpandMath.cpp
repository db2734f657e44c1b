//===- ExpandMath.cpp - Math without a library ----------------------------===//

#include "attn/Conversion/TileToVector/Passes.h"
#include "attn/Support/Expr.h"
#include "attn/Support/Float8.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_EXPANDMATHPASS
#include "attn/Conversion/TileToVector/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;

/// A minimax fit of 2^x on [-1/2, 1/2] that is exactly 1 at 0, highest power
/// first. Its relative error is below 1e-7.
static constexpr float kExp2Coefficients[] = {0.00132647273F, 0.00967151277F,
                                              0.0555073374F,  0.240222421F,
                                              0.693146978F,   1};

static Expr exp2OfFraction(ImplicitLocOpBuilder &b, Expr fraction) {
  Value sum = fraction.like(kExp2Coefficients[0]);
  for (float coefficient : ArrayRef(kExp2Coefficients).drop_front())
    sum = math::FmaOp::create(b, sum, fraction, fraction.like(coefficient));
  return {b, sum};
}

/// Builds the power of two in the exponent's bits. It is 0 up to -126.5, and
/// infinite from 127.5.
static Value expandExp2(ImplicitLocOpBuilder &b, Expr x) {
  x = (x < -127).select(-127, x);
  x = (x > 128).select(128, x);
  // Rounds to an integer, which lands in the low bits with the exponent's bias.
  constexpr double kShifter = 0x1.8p23 + 127;
  Expr shifted = x + kShifter;
  Expr power = exp2OfFraction(b, x - (shifted - kShifter));
  Type bitsType = b.getI32Type();
  if (auto shaped = dyn_cast<ShapedType>(x.getType()))
    bitsType = shaped.clone(bitsType);
  Expr bits(b, arith::BitcastOp::create(b, bitsType, shifted));
  return power * arith::BitcastOp::create(b, x.getType(), bits << 23).getOut();
}

namespace {
/// Gives exactly 0 at -inf and 1 at 0, keeps NaN, and flushes to zero, since
/// subnormal operands slow some CPUs' products a hundredfold.
struct ExpandExp2 : OpRewritePattern<math::Exp2Op> {
  using Base::Base;

  LogicalResult matchAndRewrite(math::Exp2Op op,
                                PatternRewriter &rewriter) const override {
    if (!getElementTypeOrSelf(op).isF32())
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    rewriter.replaceOp(op, expandExp2(b, Expr(b, op.getOperand())));
    return success();
  }
};

struct ExpandMath : attn::tile::impl::ExpandMathPassBase<ExpandMath> {
  using Base::Base;

  void runOnOperation() override {
    expandFloat8Conversions(getOperation());
    RewritePatternSet patterns(&getContext());
    patterns.add<ExpandExp2>(&getContext());
    populateMathPolynomialApproximationPatterns(patterns);
    arith::populateCeilFloorDivExpandOpsPatterns(patterns);
    if (!bf16Dot)
      arith::populateExpandBFloat16Patterns(patterns);
    // The program's own ops become the launch plan, and stay as they are.
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (op->getParentOfType<attn::tile::LaunchOp>() &&
          isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
        ops.push_back(op);
    });
    if (failed(applyOpPatternsGreedily(
            ops, std::move(patterns),
            GreedyRewriteConfig().setStrictness(
                GreedyRewriteStrictness::ExistingAndNewOps))))
      signalPassFailure();
  }
};
} // namespace
