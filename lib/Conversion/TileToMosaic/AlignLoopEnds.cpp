//===- AlignLoopEnds.cpp - One count of steps for all items ---------------===//

#include "Steps.h"
#include "attn/Conversion/TileToMosaic/Passes.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_ALIGNLOOPENDSPASS
#include "attn/Conversion/TileToMosaic/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// Returns a buffer that holds the most trips of any item, and at least 1, so
/// that what surrounds the loop has a step to run in.
static FailureOr<Value> launchCount(LaunchOp launch, scf::ForOp loop) {
  ImplicitLocOpBuilder b(loop.getLoc(), launch);
  Value count = WorkspaceOp::create(b, MemRefType::get(1, b.getI32Type()),
                                    ValueRange(), /*zeroed=*/false);
  Expr one = Expr::i32(b, 1);
  auto counter =
      LaunchOp::create(b, (launch.getKernel() + "_steps").str(), one);
  b.setInsertionPointToStart(counter.getBody());

  bool isKnown = true;
  Values most = buildFor(
      b, launch.getItems(), one, [&](Expr item, ValueRange most) -> Values {
        IRMapping mapping;
        mapping.map(launch.getItem(), item);
        Value begin = recompute(b, loop.getLowerBound(), mapping);
        Value end = recompute(b, loop.getUpperBound(), mapping);
        isKnown = begin && end;
        return {isKnown ? (Expr(b, end) - begin).max(most[0]) : most[0]};
      });
  if (!isKnown)
    return loop.emitOpError("has bounds that depend on tiles or control flow");
  writeWhole(b, most[0], count);
  return count;
}

static LogicalResult alignEnd(LaunchOp launch, scf::ForOp loop) {
  APInt trips;
  if (matchPattern(loop.getLowerBound(), m_Zero()) &&
      matchPattern(loop.getUpperBound(), m_ConstantInt(&trips)) &&
      trips.isStrictlyPositive())
    return success();
  FailureOr<Value> count = launchCount(launch, loop);
  if (failed(count))
    return failure();

  ImplicitLocOpBuilder b(loop.getLoc(), loop);
  Expr end(b, readWhole(b, *count, b.getI32Type()));
  Expr delay = end - loop.getUpperBound();
  loop.setLowerBound(delay + loop.getLowerBound());
  loop.setUpperBound(end);
  b.setInsertionPointToStart(loop.getBody());
  Value step = loop.getInductionVar(), old = Expr(b, step) - delay;
  step.replaceAllUsesExcept(old, old.getDefiningOp());
  return success();
}

namespace {
struct AlignLoopEnds : attn::tile::impl::AlignLoopEndsPassBase<AlignLoopEnds> {
  void runOnOperation() override {
    for (LaunchOp launch : getOperation().getOps<LaunchOp>()) {
      if (matchPattern(launch.getItems(), m_Zero()))
        continue;
      FailureOr<scf::ForOp> loop = findStepLoop(launch);
      if (failed(loop) || (*loop && failed(alignEnd(launch, *loop))))
        return signalPassFailure();
    }
  }
};
} // namespace
