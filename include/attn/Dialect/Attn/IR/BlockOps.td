//===- BlockOps.td - Lists of blocks, as masks -------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_BLOCKOPS_TD
#define ATTN_DIALECT_ATTN_IR_BLOCKOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Attn_InBlocksOp : Attn_Op<"in_blocks", [Pure, HasParent<"FunctionMaskOp">]> {
  let summary = "Whether a pair lies in a listed block";
  let description = [{
    Cuts the pairs into blocks of `size(queries, keys)`. `counts` is
    [batch, heads, rows of blocks], and `columns` is [batch, heads, rows of
    blocks, capacity]. A row lists the blocks whose numbers are its first `count`
    columns, in any order. The op tells whether query `i` and key `j` lie in one
    of them. Only listed blocks are then loaded, forward and backward.

    A batch or a head past the end means the last one, so a size of 1 broadcasts.
    A row past the end lists nothing, a count is clamped to the capacity, and a
    negative column names no block. `j` must be the function's own argument.

    ```mlir
    %sparse = attn.mask.function {
    ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
      %listed = attn.in_blocks %counts, %columns[%b, %h, %i, %j] size(128, 128)
          : tensor<?x?x?xi32>, tensor<?x?x?x?xi32>
      attn.yield %listed : i1
    }
    ```
  }];
  let arguments = (ins 3DTensorOf<[I32]>:$counts, 4DTensorOf<[I32]>:$columns,
                       I32:$batch, I32:$head, I32:$query, I32:$key,
                       ConfinedAttr<I32Attr, [IntPositive]>:$query_size,
                       ConfinedAttr<I32Attr, [IntPositive]>:$key_size);
  let results = (outs I1:$listed);
  let assemblyFormat = [{
    $counts `,` $columns `[` $batch `,` $head `,` $query `,` $key `]`
    `size` `(` $query_size `,` $key_size `)` attr-dict
    `:` type($counts) `,` type($columns)
  }];
  let hasVerifier = 1;
}

def Attn_SurveyOp : Attn_Op<"survey", [Pure]> {
  let summary = "Works out once what a mask function shows of each block";
  let description = [{
    Cuts the pairs into square blocks of `size`, and gives a flag for each block
    of each batch and head: 0 if the function hides all its pairs, 2 if it shows
    them all, and otherwise 1. A 1 is never wrong, and is what a block gets whose
    pairs a read out of range may decide. `mask` must come straight from
    `attn.mask.function`, and `blocks` gives the shape of the result.

    A function that reads the flags, and falls back on the first one only where
    it finds a 1, shows the same pairs. Attention then spends no time on finding
    the other blocks.

    ```mlir
    %flags = attn.survey %function blocks(%batch, %heads, %rows, %columns)
        size(128) : tensor<?x?x?x?xi8>
    ```
  }];
  let arguments = (ins Attn_MaskType:$mask, Variadic<Index>:$blocks,
                       ConfinedAttr<I32Attr, [IntPositive,
                                              IntMaxValue<4096>]>:$size);
  let results = (outs 4DTensorOf<[I8]>:$flags);
  let assemblyFormat = [{
    $mask `blocks` `(` $blocks `)` `size` `(` $size `)` attr-dict
    `:` type($flags)
  }];
  let extraClassDeclaration = [{
    enum Flag : uint8_t { Hidden, Partial, Full };
  }];
  let hasVerifier = 1;
}

#endif // ATTN_DIALECT_ATTN_IR_BLOCKOPS_TD
