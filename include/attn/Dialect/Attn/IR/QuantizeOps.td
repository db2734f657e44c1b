//===- QuantizeOps.td - FP8 operands and their scales ------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_QUANTIZEOPS_TD
#define ATTN_DIALECT_ATTN_IR_QUANTIZEOPS_TD

include "attn/Dialect/Attn/IR/AttentionBase.td"

def Attn_TokenScales : Attn_Tensor<F32, 4>;
def Attn_Documents : Attn_Tensor<I32, 3>;

class Attn_QuantizingOp<string mnemonic, list<Trait> traits, code accessors>
    : Attn_Op<mnemonic, traits # [
        Pure, Attn_AttentionOpInterface,
        DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>]> {
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    SmallVector<NamedTensor> getInputTensors();
    SmallVector<NamedTensor> getResultTensors();

    // What other attention ops have, and this one lacks.
    Value getScore() { return {}; }
    Value getSinks() { return {}; }
    Value getKeep() { return {}; }
    ValueRange getResidues() { return {}; }
    FloatAttr getDropoutRateAttr() { return {}; }
    IntegerAttr getGroupSizeAttr() { return {}; }
  }] # accessors;
}

def Attn_QuantizeOp : Attn_QuantizingOp<"quantize", [
    AttrSizedOperandSegments], [{
    Value getScales() { return {}; }
    Value getAmaxes() { return {}; }
    FloatAttr getScaleAttr() { return {}; }
  }]> {
  let summary = "Rounds q, k and v to FP8, with scales for each document";
  let description = [{
    The results are the operands and the `scales` of an `attn.fwd` with the same
    clauses. `q`, `k` and `v` are f16 or bf16, and the results E4M3.

    | Result | Shape | Meaning |
    |---|---|---|
    | `rounded_q`, `rounded_k`, `rounded_v` | As the operands | Each row over its descale |
    | `scales` | [batch, Hkv, 3, Sq + Skv] | `descale_q`, `descale_k` and `descale_v` of each query, and then of each key |
    | `documents` | [batch, Hkv, Sq + Skv] | The first key of each token's document, or -1 if the token is in no visible pair |

    A document is the tokens of one segment id, or of one pair of offsets, or
    else all the tokens. If the mask has a function, or both ids and offsets, it
    is the tokens that visible pairs link, directly or through others.

    A descale is the least power of two, within 2^±60, that brings the
    document's elements of that operand into range. A row that no descale brings
    into range counts for nothing, and becomes NaN. So does one with a NaN. A
    token that is in no visible pair counts for nothing, and becomes zero.

    ```mlir
    %q8, %k8, %v8, %scales, %documents = attn.quantize %q, %k, %v mask(%packed)
        : !bf16, !bf16, !bf16
        -> !fp8, !fp8, !fp8, tensor<?x?x3x?xf32>, tensor<?x?x?xi32>
    ```
  }];
  let arguments = (ins
    Attn_Tokens:$q, Attn_Tokens:$k, Attn_Tokens:$v,
    Optional<Attn_MaskType>:$mask,
    Optional<Index>:$q_position,
    Optional<Index>:$kv_position,
    Optional<Index>:$first_batch,
    Optional<Index>:$first_head);
  let results = (outs Attn_Tokens:$rounded_q, Attn_Tokens:$rounded_k,
                      Attn_Tokens:$rounded_v, Attn_TokenScales:$token_scales,
                      Attn_Documents:$documents);
  let assemblyFormat = [{
    $q `,` $k `,` $v
    oilist(`mask` `(` $mask `)`
         | `positions` `(` $q_position `,` $kv_position `)`
         | `origin` `(` $first_batch `,` $first_head `)`)
    attr-dict `:` type($q) `,` type($k) `,` type($v)
    `->` type(results)
  }];
}

def Attn_QuantizeDoutOp : Attn_QuantizingOp<"quantize_dout", [], [{
    Value getMask() { return {}; }
    Value getQPosition() { return {}; }
    Value getKvPosition() { return {}; }
    Value getFirstBatch() { return {}; }
    Value getFirstHead() { return {}; }
  }]> {
  let summary = "Rounds dout to FP8, and completes the backward's scales";
  let description = [{
    The results are the `dout` and the `scales` of an `attn.bwd`. `q`, `k`, `v`,
    `scales` and `documents` are the results of an `attn.quantize`, and of the
    first three only the types and sizes matter. `amaxes` and `scale` are those
    of the `attn.fwd`. `dout` is f16 or bf16, and gets the elements of `q`.

    `all_scales` has three more fields for each document:

    | Field | Brings into range |
    |---|---|
    | `descale_dO` | The L2 norm of each row of `dout`, by the rules of `attn.quantize`. A row whose amax is 0 is in no visible pair |
    | `descale_s` | The largest weight, which goes to the top of the format |
    | `descale_dP` | A bound on dP that follows from those two and `descale_v`, so no amax has to be carried from one step to the next |

    ```mlir
    %dout8, %all_scales = attn.quantize_dout %q8, %k8, %v8, %dout, %amaxes,
        %scales, %documents : !fp8, !fp8, !fp8, !bf16, !rows,
        tensor<?x?x3x?xf32>, tensor<?x?x?xi32> -> !fp8, tensor<?x?x6x?xf32>
    ```
  }];
  let arguments = (ins
    Attn_Tokens:$q, Attn_Tokens:$k, Attn_Tokens:$v, Attn_Tokens:$dout,
    Attn_Rows:$amaxes, Attn_TokenScales:$scales, Attn_Documents:$documents,
    OptionalAttr<F64Attr>:$scale);
  let results = (outs Attn_Tokens:$rounded_dout, Attn_TokenScales:$all_scales);
  let assemblyFormat = [{
    $q `,` $k `,` $v `,` $dout `,` $amaxes `,` $scales `,` $documents
    (`scale` `(` $scale^ `)`)? attr-dict `:` type(operands) `->` type(results)
  }];
}

#endif // ATTN_DIALECT_ATTN_IR_QUANTIZEOPS_TD
