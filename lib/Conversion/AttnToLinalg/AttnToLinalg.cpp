//===- AttnToLinalg.cpp - The reference lowering --------------------------===//

#include "Merge.h"
#include "Pages.h"
#include "Reference.h"
#include "attn/Conversion/AttnToLinalg/Passes.h"
#include "attn/Dialect/Attn/IR/BlockOps.h"
#include "attn/Dialect/Attn/Transforms/Pairing.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::attn {
#define GEN_PASS_DEF_CONVERTATTNTOLINALGPASS
#include "attn/Conversion/AttnToLinalg/Passes.h.inc"
} // namespace mlir::attn

using namespace mlir;
using namespace mlir::attn;

/// The reference reads no plan, so its tables hold zeros.
static void lowerPlan(PlanOp op) {
  IRRewriter rewriter(op);
  ReifiedRankedShapedTypeDims shapes;
  (void)op.reifyResultShapes(rewriter, shapes);
  Value zero = arith::ConstantIntOp::create(rewriter, op.getLoc(), 0, 32);
  SmallVector<Value> tables;
  for (auto [type, shape] : llvm::zip_equal(op->getResultTypes(), shapes))
    tables.push_back(tensor::SplatOp::create(
        rewriter, op.getLoc(), zero, type, decomposeMixedValues(shape).second));
  rewriter.replaceOp(op, tables);
}

/// Nor does it read a forward's residues. It gives zeros, and -1 for the
/// anchors.
static void lowerResidues(ForwardOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  ReifiedRankedShapedTypeDims shapes;
  (void)op.reifyResultShapes(b, shapes);
  for (auto [residue, shape] :
       llvm::zip(op.getResidues(),
                 ArrayRef(shapes).take_back(op.getResidues().size()))) {
    Type element = getElementTypeOrSelf(residue);
    residue.replaceAllUsesWith(tensor::SplatOp::create(
        b, Expr(b, element, element.isInteger(32) ? -1 : 0), residue.getType(),
        decomposeMixedValues(shape).second));
  }
}

/// It evaluates every pair anyway, and may call any block partial.
static void lowerSurvey(SurveyOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  Value partial = Expr(b, b.getI8Type(), int{SurveyOp::Partial});
  op.replaceAllUsesWith(
      tensor::SplatOp::create(b, partial, op.getType(), op.getBlocks())
          .getResult());
  op.erase();
}

namespace {
struct ConvertAttnToLinalg
    : attn::impl::ConvertAttnToLinalgPassBase<ConvertAttnToLinalg> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(checkPairing(getOperation())))
      return signalPassFailure();
    WalkResult result = getOperation()->walk([&](AttentionOpInterface op) {
      FailureOr<MaskSummary> mask = MaskSummary::compute(op);
      if (failed(mask))
        return WalkResult::interrupt();
      FailureOr<Functions> functions = Functions::compute(op, *mask);
      if (failed(functions))
        return WalkResult::interrupt();
      functions->guardReads(op);
      if (isa<ForwardOp>(op) && !op.getResidues().empty())
        lowerResidues(cast<ForwardOp>(op));
      Reference reference(op, *mask, *functions, unfused);
      if (auto forward = dyn_cast<ForwardOp>(op.getOperation()))
        reference.lowerForward(forward);
      else if (auto paged = dyn_cast<PagedOp>(*op))
        reference.lowerPaged(paged);
      else if (auto sums = dyn_cast<RowSumsOp>(*op))
        reference.lowerRowSums(sums);
      else if (auto quantize = dyn_cast<QuantizeOp>(*op))
        reference.lowerQuantize(quantize);
      else if (auto ofDout = dyn_cast<QuantizeDoutOp>(*op))
        reference.lowerQuantizeDout(ofDout);
      else if (auto jvp = dyn_cast<JvpOp>(op.getOperation()))
        reference.lowerJvp(jvp);
      else if (auto hvp = dyn_cast<HvpOp>(op.getOperation()))
        reference.lowerHvp(hvp);
      else
        reference.lowerBackward(cast<BackwardOp>(op));
      reference.writeAmaxes();
      op.erase();
      return WalkResult::advance();
    });
    if (result.wasInterrupted())
      return signalPassFailure();
    getOperation()->walk(lowerPlan);
    getOperation()->walk(lowerSurvey);
    getOperation()->walk(lowerAppendToLoops);
    Builder b(&getContext());
    lowerMergesToLinalg(getOperation(),
                        unfused ? b.getF32Type() : b.getF64Type());
    eraseUnusedMasks(getOperation());
  }
};
} // namespace
