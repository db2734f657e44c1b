//===- TileOps.td - The ops of target-free kernels ---------*- tablegen -*-===//

#ifndef ATTN_DIALECT_TILE_IR_TILEOPS_TD
#define ATTN_DIALECT_TILE_IR_TILEOPS_TD

include "attn/Dialect/Tile/IR/TileAttrs.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_LoadOp : Tile_Op<"load"> {
  let summary = "Reads a box of a buffer as a tile";
  let description = [{
    The box starts at `indices`. Its last dimension is the last of a 2-D tile,
    and the others, in row-major order, make the rows. A 1-D tile holds the
    whole box in row-major order, repeated if the tile is longer. Elements
    outside the buffer, on either side, read as zero.

    ```mlir
    %t = tile.load %x[%b, %h, %i, %c0] box [1, 4, 32, 64]
        : memref<?x?x?x50xf16> -> vector<128x64xf16>
    ```
  }];
  let arguments = (ins Arg<AnyStridedMemRef, "", [MemRead]>:$buffer,
                       Variadic<I32>:$indices, DenseI64ArrayAttr:$box);
  let results = (outs Tile_Tile:$tile);
  let assemblyFormat = [{
    $buffer `[` $indices `]` `box` $box attr-dict
    `:` type($buffer) `->` type($tile)
  }];
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store"> {
  let summary = "Writes a tile to a box of a buffer";
  let description = [{
    The inverse of `tile.load`. Elements outside the buffer are dropped. With a
    `layout`, the operand is one thread's share of the tile.
  }];
  let arguments = (ins Tile_Tile:$tile,
                       Arg<AnyStridedMemRef, "", [MemWrite]>:$buffer,
                       Variadic<I32>:$indices, DenseI64ArrayAttr:$box,
                       OptionalAttr<Tile_LayoutAttr>:$layout);
  let builders = [OpBuilder<(ins "Value":$tile, "Value":$buffer,
                                 "ValueRange":$indices,
                                 "ArrayRef<int64_t>":$box), [{
    build($_builder, $_state, tile, buffer, indices, box, LayoutAttr());
  }]>];
  let assemblyFormat = [{
    $tile `,` $buffer `[` $indices `]` `box` $box attr-dict
    `:` type($tile) `,` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tile_AccumulateOp : Tile_Op<"accumulate"> {
  let summary = "Adds a tile to a sum that several work items share";
  let description = [{
    The last dimensions of `sums`, as many as the tile has, make one sum. The
    tile starts at `indices`, of which those within the sum may be left out if
    they are zero. It must lie within the sum, unless it is wider than all of
    it; the columns beyond are then dropped. Additions are atomic and unordered.
    Each rounds to the type of `sums`, which only for a 2-D tile may be f16.

    A GPU keeps a 2-D sum in blocks like the result of its matrix instruction,
    and a tile starts at a block. So only `tile.collect` can read such a sum. On
    a CPU, two tiles that overlap must start at one place. With a `layout`, the
    operand is one thread's share of the tile.
  }];
  let arguments = (ins FixedVectorOfRankAndType<[1, 2], [F32]>:$tile,
                       Arg<MemRefOf<[F16, F32]>, "", [MemRead, MemWrite]>:$sums,
                       Variadic<I32>:$indices,
                       OptionalAttr<Tile_LayoutAttr>:$layout);
  let builders = [OpBuilder<(ins "Value":$tile, "Value":$sums,
                                 "ValueRange":$indices), [{
    build($_builder, $_state, tile, sums, indices, LayoutAttr());
  }]>];
  let assemblyFormat = [{
    $tile `,` $sums `[` $indices `]` attr-dict `:` type($tile) `,` type($sums)
  }];
  let hasVerifier = 1;
}

def Tile_CollectOp : Tile_Op<"collect"> {
  let summary = "Reads a sum that an earlier launch accumulated";
  let arguments = (ins Arg<MemRefOf<[F16, F32]>, "", [MemRead]>:$sums,
                       Variadic<I32>:$indices);
  let results = (outs FixedVectorOfRankAndType<[1, 2], [F32]>:$tile);
  let assemblyFormat = [{
    $sums `[` $indices `]` attr-dict `:` type($sums) `->` type($tile)
  }];
  let hasVerifier = 1;
}

def Tile_BroadcastOp : Tile_Op<"broadcast", [
    Pure, SameOperandsAndResultElementType]> {
  let summary = "Repeats a 1-D tile along a new dimension";
  let description = [{
    The inverse of a reduction over dimension `along`: with `along 1`, row `r`
    of the result is filled with `source[r]`.
  }];
  let arguments = (ins FixedVectorOfRank<[1]>:$source,
                       ConfinedAttr<I64Attr, [IntMinValue<0>,
                                              IntMaxValue<1>]>:$along);
  let results = (outs FixedVectorOfRank<[2]>:$tile);
  let assemblyFormat = [{
    $source `along` $along attr-dict `:` type($source) `->` type($tile)
  }];
  let hasVerifier = 1;
}

def Tile_IotaOp : Tile_Op<"iota", [Pure]> {
  let summary = "The 1-D tile 0, 1, 2, ...";
  let results = (outs FixedVectorOfRankAndType<[1], [I32]>:$tile);
  let assemblyFormat = "attr-dict `:` type($tile)";
}

def Tile_InRangeOp : Tile_Op<"in_range", [
    Pure, AllTypesMatch<["begin", "end"]>]> {
  let summary = "A mask with one interval of columns in each row";
  let description = [{
    Element `(r, c)` is true if `begin[r] <= c % period < end[r]`, compared as
    signed integers.
  }];
  let arguments = (ins FixedVectorOfRankAndType<[1], [I32]>:$begin,
                       FixedVectorOfRankAndType<[1], [I32]>:$end,
                       ConfinedAttr<I64Attr, [IntPositive]>:$period);
  let results = (outs FixedVectorOfRankAndType<[2], [I1]>:$mask);
  let assemblyFormat = [{
    $begin `,` $end `period` $period attr-dict `:` type($begin) `->` type($mask)
  }];
  let hasVerifier = 1;
}

def Tile_AnyOp : Tile_Op<"any", [Pure]> {
  let summary = "Whether any row needs the careful side of a branch";
  let description = [{
    The result may only steer an `scf.if` that treats rows independently, and
    whose first side is right for every row. A target may then decide for each
    slab of rows on its own, with no exchange between slabs. If the operand is
    a matrix, it may divide the columns too.
  }];
  let arguments = (ins FixedVectorOfRankAndType<[1, 2], [I1]>:$rows);
  let results = (outs I1:$result);
  let assemblyFormat = "$rows attr-dict `:` type($rows)";
}

#endif // ATTN_DIALECT_TILE_IR_TILEOPS_TD
