//===- Passes.td - Scheduling and distribution -------------*- tablegen -*-===//
//
// In pipeline order. Each pass reads its choices from the launch's schedule,
// and leaves a program that means the same.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_PASSES_TD
#define ATTN_DIALECT_TILE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

class Tile_Pass<string flag> : Pass<flag, "::mlir::attn::tile::ProgramOp">;

def AdaptFloat8ProductsPass : Tile_Pass<"tile-adapt-float8-products"> {
  let summary = "Work around the limits of asynchronous FP8 products";
  let description = [{
    They keep only 14 bits of a sum, so each starts from zero and is added to
    its accumulator in f32. They cannot read a tile along both dimensions, so
    one that is needed both ways is loaded twice.
  }];
}

def StageOperandsPass : Tile_Pass<"tile-stage-operands"> {
  let summary = "Route the operands of products through channels";
  let description = [{
    A loaded operand is fetched into a channel. A computed one stays in
    registers if the product can take it as it lies, and is otherwise sent
    through a channel. Small loads from workspace within a loop are fetched too,
    to hide their latency.
  }];
}

def RotateLoopsPass : Tile_Pass<"tile-rotate-loops"> {
  let summary = "Delay each loop's last product by one step";
  let description = [{
    The product, with the ops that feed it from channels and those that use its
    result, moves behind the `rotate`th product of the next step. Products that
    had to wait for each other can then be in flight together. The first step
    and the last delayed product are peeled.
  }];
}

def OverlapProductsPass : Tile_Pass<"tile-overlap-products"> {
  let summary = "Make products asynchronous";
  let description = [{
    Each `vector.contract` becomes a `tile.product`, and is awaited only where
    its result is first needed.
  }];
}

def ReleaseSlotsPass : Tile_Pass<"tile-release-slots"> {
  let summary = "Release each slot as soon as nothing can read it any more";
}

def TakeTurnsPass : Tile_Pass<"tile-take-turns"> {
  let summary = "Make the groups use the busiest unit in turn";
  let description = [{
    This keeps the groups out of phase, so that one does vector work while the
    matrix unit serves another. A turn is a run of products, or with FP8 or
    tensor memory a step's exponentials.
  }];
}

def AssignRolesPass : Tile_Pass<"tile-assign-roles"> {
  let summary = "Split a launch into a planning, a loading and a computing role";
  let description = [{
    Each role gets the slice of the body that it needs, so their loops have the
    same trips. Scalars that describe the item are worked out by the planner,
    which runs ahead, and posted to the others. Products in tensor memory get a
    fourth role, which issues them.
  }];
}

def PersistItemsPass : Tile_Pass<"tile-persist-items"> {
  let summary = "Run a launch's items on the schedule's `blocks` for each processor";
  let description = [{
    A block's first role claims the next item from a counter and posts it to
    the others. A planner does so when the loader is a few steps from its end.
    Channels keep their state from item to item, so an item's loads overlap the
    end of the one before.
  }];
}

def InferLayoutsPass : Tile_Pass<"tile-infer-layouts"> {
  let summary = "Give every tile a layout";
  let description = [{
    Layouts spread from the products to the ops around them, and are recorded
    in each op's `tile.layouts`. Tiles that are cheap to make are made once for
    each use. A tile that would need two layouts is an error.
  }];
}

def DistributePass : Tile_Pass<"tile-distribute"> {
  let summary = "Turn each launch into the code of one thread";
  let description = [{
    Tiles become the 1-D vectors that a thread holds. Ops that a back end maps
    to special instructions stay, with a `layout`. A scalar launch gets one
    thread for each item.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}

#endif // ATTN_DIALECT_TILE_TRANSFORMS_PASSES_TD
