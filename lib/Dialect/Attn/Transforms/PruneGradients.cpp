//===- PruneGradients.cpp - Drops unused gradients ------------------------===//

#include "attn/Dialect/Attn/IR/AttnDialect.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::attn {
#define GEN_PASS_DEF_PRUNEGRADIENTSPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"
} // namespace mlir::attn

using namespace mlir;
using namespace mlir::attn;

namespace {
struct PruneGradients : attn::impl::PruneGradientsPassBase<PruneGradients> {
  void runOnOperation() override {
    // An op with no uses at all stays, so that each op still gets its program.
    SmallVector<Operation *> ops;
    getOperation()->walk([&](BackwardOp op) {
      if (!op->use_empty())
        ops.push_back(op);
    });
    RewritePatternSet patterns(&getContext());
    BackwardOp::getCanonicalizationPatterns(patterns, &getContext());
    auto config = GreedyRewriteConfig().setStrictness(
        GreedyRewriteStrictness::ExistingAndNewOps);
    if (failed(applyOpPatternsGreedily(ops, std::move(patterns), config)))
      signalPassFailure();
  }
};
} // namespace
