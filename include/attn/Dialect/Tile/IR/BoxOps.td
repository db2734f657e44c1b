//===- BoxOps.td - Tiles of buffers with any alignment -----*- tablegen -*-===//

#ifndef ATTN_DIALECT_TILE_IR_BOXOPS_TD
#define ATTN_DIALECT_TILE_IR_BOXOPS_TD

include "attn/Dialect/Tile/IR/TileAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_LoadClampedOp : Tile_Op<"load_clamped"> {
  let summary = "Reads a box of a buffer that may have any alignment";
  let description = [{
    Like a `tile.load` of a 2-D tile, but a coordinate outside the buffer stands
    for its dimension's last, and the box's rows are repeated if the tile has
    more. If it is `transposed`, they are the tile's columns.

    The buffer must not be empty, and its last stride is 1. The last index must
    not be negative. With a `layout`, the result is one thread's share.

    ```mlir
    %t = tile.load_clamped transposed %table[%h, %i, %j] box [1, 64, 128]
        : memref<?x?x?xbf16> -> vector<128x64xbf16>
    ```
  }];
  let arguments = (ins Arg<AnyStridedMemRef, "", [MemRead]>:$buffer,
                       Variadic<I32>:$indices, DenseI64ArrayAttr:$box,
                       UnitAttr:$transposed,
                       OptionalAttr<Tile_LayoutAttr>:$layout);
  let results = (outs Tile_Tile:$tile);
  let assemblyFormat = [{
    (`transposed` $transposed^)? $buffer `[` $indices `]` `box` $box attr-dict
    `:` type($buffer) `->` type($tile)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The dimension of the tile along which the buffer's rows run.
    int64_t getAlong() { return getTransposed() ? 0 : 1; }
  }];
}

#endif // ATTN_DIALECT_TILE_IR_BOXOPS_TD
