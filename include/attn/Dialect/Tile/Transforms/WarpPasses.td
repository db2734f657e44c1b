//===- WarpPasses.td - Passes for synchronous launches -----*- tablegen -*-===//
//
// In a synchronous launch all warps run the same code: they load for each
// other, meet at barriers, and wait for each product. These passes leave other
// launches alone.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_WARPPASSES_TD
#define ATTN_DIALECT_TILE_TRANSFORMS_WARPPASSES_TD

include "mlir/Pass/PassBase.td"

def PrefetchPass : Pass<"tile-prefetch", "ProgramOp"> {
  let summary = "Start each of a loop's fetches as early as a stage is free";
  let description = [{
    Fetches move to just after a receive, where the warps meet anyway. With a
    stage to spare, a step first receives its tile and then fetches the next.
    With one stage, the fetch follows the first receive after the release, or
    else goes ahead of the step's last products.
  }];
}

def PlaceBarriersPass : Pass<"tile-place-barriers", "ProgramOp"> {
  let summary = "Order the accesses to channels with barriers of the block";
  let description = [{
    A barrier must lie between the writing of a payload and its receipt, and
    between a stage's release and the next write to it. One is added only where
    none does yet. A channel may have one payload under way at a time.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}

def ExpandChannelsPass : Pass<"tile-expand-channels", "ProgramOp"> {
  let summary = "Turn channels and products into a warp's primitives";
  let description = [{
    Runs on distributed launches with barriers. A channel becomes swizzled
    buffers on chip, a fetch each thread's copies, and a product the loads of
    fragments and `tile.mma`s, all as the target's `WarpInstructions` allow.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect", "::mlir::ub::UBDialect"];
}

#endif // ATTN_DIALECT_TILE_TRANSFORMS_WARPPASSES_TD
