//===- MaskOps.td - Masks, as composable values ------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_MASKOPS_TD
#define ATTN_DIALECT_ATTN_IR_MASKOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class Attn_MaskOp<string mnemonic> : Attn_Op<"mask." # mnemonic, [Pure]> {
  let results = (outs Attn_MaskType:$mask);
}

def Attn_CausalMaskOp : Attn_MaskOp<"causal"> {
  let summary = "Hides the keys after a query's diagonal";
  let description = [{
    Query `i` sees key `j` if `j <= d`. The diagonal `d` is `i` from the
    `top_left` corner, and `i + Skv - Sq` from the `bottom_right`. With no
    corner, Sq and Skv must be equal.

    ```mlir
    %mask = attn.mask.causal from bottom_right
    ```
  }];
  let arguments = (ins OptionalAttr<Attn_CornerAttr>:$corner);
  let assemblyFormat = "(`from` $corner^)? attr-dict";
}

def Attn_WindowMaskOp : Attn_MaskOp<"window"> {
  let summary = "Hides the keys that are far from a query's diagonal";
  let description = [{
    Query `i` sees key `j` if `d - left <= j <= d + right`, with the diagonal
    `d` of `attn.mask.causal`. An absent side is open.

    ```mlir
    %mask = attn.mask.window left(1024) right(0)
    ```
  }];
  let arguments = (ins OptionalAttr<I64Attr>:$left,
                       OptionalAttr<I64Attr>:$right,
                       OptionalAttr<Attn_CornerAttr>:$corner);
  let assemblyFormat = [{
    (`left` `(` $left^ `)`)? (`right` `(` $right^ `)`)?
    (`from` $corner^)? attr-dict
  }];
  let hasVerifier = 1;
}

def Attn_SegmentsMaskOp : Attn_MaskOp<"segments"> {
  let summary = "Keeps tokens with different ids apart";
  let description = [{
    A query sees a key if their ids are equal and not negative. `ids` is
    [batch, Sq], and `kv_ids`, which defaults to `ids`, is [batch, Skv]. Ids
    need not be sorted, dense or contiguous. Signless ids are read as signed,
    except for `i1`.

    ```mlir
    %mask = attn.mask.segments %ids : tensor<?x?xi32>
    ```
  }];
  let arguments = (ins 2DTensorOf<[AnyInteger]>:$ids,
                       Optional<2DTensorOf<[AnyInteger]>>:$kv_ids);
  let assemblyFormat = [{
    $ids (`,` $kv_ids^)? attr-dict `:` type($ids) (`,` type($kv_ids)^)?
  }];
}

def Attn_OffsetsMaskOp : Attn_MaskOp<"offsets"> {
  let summary = "Keeps the segments between offsets apart";
  let description = [{
    Segment `s` has the queries from `offsets[s]` up to `offsets[s + 1]`, and
    likewise the keys by `kv_offsets`, which defaults to `offsets`. Both serve
    every row of the batch, must not decrease, and are clamped to the lengths.
    Tokens in no segment are padding. Causal and window masks on the same op
    count from the corner of each segment.

    ```mlir
    %mask = attn.mask.offsets %cu_seqlens : tensor<?xi32>
    ```
  }];
  let arguments = (ins 1DTensorOf<[AnyInteger]>:$offsets,
                       Optional<1DTensorOf<[AnyInteger]>>:$kv_offsets);
  let assemblyFormat = [{
    $offsets (`,` $kv_offsets^)? attr-dict
    `:` type($offsets) (`,` type($kv_offsets)^)?
  }];
}

def Attn_AndMaskOp : Attn_MaskOp<"and"> {
  let summary = "Shows the pairs that all its masks show";
  let description = [{
    ```mlir
    %mask = attn.mask.and %causal, %documents
    ```
  }];
  let arguments = (ins Variadic<Attn_MaskType>:$masks);
  let assemblyFormat = "$masks attr-dict";
  let hasVerifier = 1;
}

def Attn_PlanTable : Type<
    And<[3DTensorOf<[I32]>.predicate,
         CPred<"::llvm::cast<::mlir::ShapedType>($_self).getDimSize(1) == "
               "::mlir::attn::kPlanFields">]>,
    "a plan's table, [batch, 3, length] of i32", "::mlir::RankedTensorType">;

def Attn_PlanOp : Attn_Op<"plan", [
    Pure, DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                    ["reifyResultShapes"]>]> {
  let summary = "Works out a mask once, for many attention ops";
  let description = [{
    Attention with segment ids or offsets first finds which keys each query can
    meet, and the reverse. This op does that step alone, for a batch size and
    the lengths of the queries and the keys. The tables serve any heads, in both
    directions, through `attn.mask.planned`. Their contents are private.

    ```mlir
    %queries, %keys = attn.plan %mask sizes(%batch, %sq, %skv)
        : tensor<?x3x?xi32>, tensor<?x3x?xi32>
    ```
  }];
  let arguments = (ins Attn_MaskType:$mask, Index:$batch, Index:$q_length,
                       Index:$kv_length);
  let results = (outs Attn_PlanTable:$q_plan, Attn_PlanTable:$kv_plan);
  let assemblyFormat = [{
    $mask `sizes` `(` $batch `,` $q_length `,` $kv_length `)` attr-dict
    `:` type($q_plan) `,` type($kv_plan)
  }];
}

def Attn_PlannedMaskOp : Attn_MaskOp<"planned"> {
  let summary = "A mask, with the tables that attn.plan made of it";
  let description = [{
    Shows what `source` shows. The tables must come from an `attn.plan` of the
    same mask. Their sizes are checked; if they were made of another mask, the
    op's results are unspecified, but it stays within its tensors.

    ```mlir
    %planned = attn.mask.planned %mask, %queries, %keys
        : tensor<?x3x?xi32>, tensor<?x3x?xi32>
    ```
  }];
  let arguments = (ins Attn_MaskType:$source, Attn_PlanTable:$q_plan,
                       Attn_PlanTable:$kv_plan);
  let assemblyFormat = [{
    $source `,` $q_plan `,` $kv_plan attr-dict
    `:` type($q_plan) `,` type($kv_plan)
  }];
}

#endif // ATTN_DIALECT_ATTN_IR_MASKOPS_TD
