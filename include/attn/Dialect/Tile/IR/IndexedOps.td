//===- IndexedOps.td - Memory at computed indices ----------*- tablegen -*-===//
//
// Each element of a tile has its own place in the buffer, which must be in
// bounds. An index is a tile of that shape, or a scalar that serves them all.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_IR_INDEXEDOPS_TD
#define ATTN_DIALECT_TILE_IR_INDEXEDOPS_TD

include "attn/Dialect/Tile/IR/TileBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Indices : Variadic<AnyTypeOf<[I32, FixedVectorOfNonZeroRankOf<[I32]>]>>;

def Tile_GatherOp : Tile_Op<"gather", ElementwiseMappable.traits> {
  let summary = "An elementwise load";
  let description = [{
    ```mlir
    %t = tile.gather %table[%h, %distances : i32, vector<64x64xi32>]
        : memref<?x?xf32> -> vector<64x64xf32>
    ```
  }];
  let arguments = (ins Arg<AnyStridedMemRef, "", [MemRead]>:$buffer,
                       Tile_Indices:$indices);
  let results = (outs Tile_Tile:$tile);
  let assemblyFormat = [{
    $buffer `[` $indices `:` type($indices) `]` attr-dict
    `:` type($buffer) `->` type($tile)
  }];
  let hasVerifier = 1;
}

def Tile_ScatterAddOp : Tile_Op<"scatter_add"> {
  let summary = "An elementwise addition to memory";
  let description = [{
    Additions are atomic and unordered. Several elements may have one place.
  }];
  let arguments = (ins FixedVectorOfRankAndType<[2], [F32]>:$tile,
                       Arg<MemRefOf<[F32]>, "", [MemRead, MemWrite]>:$buffer,
                       Tile_Indices:$indices);
  let assemblyFormat = [{
    $tile `,` $buffer `[` $indices `:` type($indices) `]` attr-dict
    `:` type($tile) `,` type($buffer)
  }];
  let hasVerifier = 1;
}

#endif // ATTN_DIALECT_TILE_IR_INDEXEDOPS_TD
