//===- WarpOps.td - The primitives of synchronous kernels --*- tablegen -*-===//
//
// What is left of channels and products in a kernel whose warps wait for each
// product. A back end needs a few instructions for each. A `run` is a short,
// aligned stretch of on-chip memory.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_IR_WARPOPS_TD
#define ATTN_DIALECT_TILE_IR_WARPOPS_TD

include "attn/Dialect/Tile/IR/TileAttrs.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Fragment : FixedVectorOfRank<[1]>;
def Tile_Stretch : MemRefRankOf<[AnyType], [1]>;

def Tile_CompleteOp : Tile_Op<"complete"> {
  let summary = "Waits until this thread's part of each fetch is on chip";
  let description = [{
    Other threads see that part after the next `gpu.barrier`.
  }];
  let arguments = (ins Variadic<Tile_ChannelType>:$channels);
  let assemblyFormat = "$channels attr-dict `:` type($channels)";
}

def Tile_MmaOp : Tile_Op<"mma", [AllTypesMatch<["acc", "result"]>]> {
  let summary = "One of the target's matrix instructions, issued by a warp";
  let description = [{
    `shape` is rows, columns and depth. With the element type it names a
    `MatrixInstruction`, whose layouts say what each lane holds.
  }];
  let arguments = (ins Tile_Fragment:$lhs, Tile_Fragment:$rhs,
                       FixedVectorOfRankAndType<[1], [F32]>:$acc,
                       ConfinedAttr<DenseI64ArrayAttr,
                                    [DenseArrayCount<3>]>:$shape);
  let results = (outs FixedVectorOfRankAndType<[1], [F32]>:$result);
  let assemblyFormat = [{
    $shape $lhs `,` $rhs `plus` $acc attr-dict
    `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
}

def Tile_LoadMatrixOp : Tile_Op<"load_matrix"> {
  let summary = "A warp's load of one run for each lane, dealt among the lanes";
  let description = [{
    The element type and `transposed` name one of the target's `MatrixLoad`s.
  }];
  let arguments = (ins Arg<Tile_Stretch, "", [MemRead]>:$run,
                       UnitAttr:$transposed);
  let results = (outs Tile_Fragment:$fragment);
  let assemblyFormat = [{
    (`transposed` $transposed^)? $run attr-dict
    `:` type($run) `->` type($fragment)
  }];
}

def Tile_LoadRunOp : Tile_Op<"load_run"> {
  let summary = "Loads an aligned vector from device memory, or gives zeros";
  let description = [{
    The vector lies at element `start + offset`. `start` is the same in all of
    a block's threads. `offset` is the thread's place within a tile's box.
    Nothing is read unless the thread is `inside`.
  }];
  let arguments = (ins Arg<Tile_Stretch, "", [MemRead]>:$memory, Index:$start,
                       Index:$offset, I1:$inside);
  let results = (outs Tile_Fragment:$values);
  let assemblyFormat = [{
    $memory `[` $start `+` $offset `]` `if` $inside attr-dict
    `:` type($memory) `->` type($values)
  }];
}

def Tile_CopyRunOp : Tile_Op<"copy_run"> {
  let summary = "Starts a copy from device memory to a run";
  let description = [{
    Reads `count` elements from where `tile.load_run` would, and fills the rest
    of the run with zeros.
  }];
  let arguments = (ins Arg<Tile_Stretch, "", [MemRead]>:$memory, Index:$start,
                       Index:$offset, I32:$count,
                       Arg<Tile_Stretch, "", [MemWrite]>:$run);
  let assemblyFormat = [{
    $count `of` $memory `[` $start `+` $offset `]` `to` $run attr-dict
    `:` type($memory) `,` type($run)
  }];
}

def Tile_AwaitCopiesOp : Tile_Op<"await_copies"> {
  let summary = "Waits for every `tile.copy_run` of this thread";
  let assemblyFormat = "attr-dict";
}

#endif // ATTN_DIALECT_TILE_IR_WARPOPS_TD
