//===- CheckTarget.cpp - Reports what a target does not accept ------------===//

#include "attn/Dialect/Attn/Transforms/Legality.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"

namespace mlir::attn {
#define GEN_PASS_DEF_CHECKTARGETPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"
} // namespace mlir::attn

using namespace mlir;
using namespace mlir::attn;

namespace {
struct CheckTarget : attn::impl::CheckTargetPassBase<CheckTarget> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(checkLegality(getOperation(), target)))
      return signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
