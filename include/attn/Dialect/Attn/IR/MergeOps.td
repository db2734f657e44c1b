//===- MergeOps.td - Joining attention over parts of keys --*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_MERGEOPS_TD
#define ATTN_DIALECT_ATTN_IR_MERGEOPS_TD

include "attn/Dialect/Attn/IR/AttnBase.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Attn_MergeOpInterface : OpInterface<"MergeOpInterface"> {
  let cppNamespace = "::mlir::attn";
  let description = [{
    A merge or its gradient. Every tensor is shaped like `out` or like `lse`,
    and each row is computed on its own.
  }];
  let methods = [
    InterfaceMethod<"The operands, in order.",
                    "SmallVector<NamedTensor>", "getInputTensors">,
    InterfaceMethod<"The results, in order.",
                    "SmallVector<NamedTensor>", "getResultTensors">,
  ];
}

def Attn_MergedTokens : 4DTensorOf<[AnyFloat]>;
def Attn_MergedRows : 3DTensorOf<[F32]>;

class Attn_MergingOp<string mnemonic, list<Trait> traits>
    : Attn_Op<mnemonic, traits # [
        Pure, DeclareOpInterfaceMethods<Attn_MergeOpInterface>,
        DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>,
        DeclareOpInterfaceMethods<ReifyRankedShapedTypeOpInterface,
                                  ["reifyResultShapes"]>]> {
  let hasVerifier = 1;
}

def Attn_MergeOp : Attn_MergingOp<"merge", [SameVariadicOperandSize]> {
  let summary = "Joins the results of attention over disjoint sets of keys";
  let description = [{
    Each part is the `out` and `lse` of the same queries over some of the keys.
    The results are those over all of the keys:

        lse = log(sum(exp(lse[n])))        out = sum(exp(lse[n] - lse) * out[n])

    A row that is empty in one part gets nothing from it. A row that is empty
    in every part has `out` = 0 and `lse` = -inf. The parts have the results'
    types.

    ```mlir
    %out, %lse = attn.merge (%out0, %lse0), (%out1, %lse1)
        : tensor<?x?x?x64xf16>, tensor<?x?x?xf32>
    ```
  }];
  let arguments = (ins Variadic<Attn_MergedTokens>:$part_outs,
                       Variadic<Attn_MergedRows>:$part_lses);
  let results = (outs Attn_MergedTokens:$out, Attn_MergedRows:$lse);
  let assemblyFormat = [{
    custom<Pairs>($part_outs, $part_lses) attr-dict `:`
    custom<SharedType>(type($out), type($part_outs), ref($part_outs)) `,`
    custom<SharedType>(type($lse), type($part_lses), ref($part_lses))
  }];
}

def Attn_MergeBackwardOp : Attn_MergingOp<"merge_bwd", [
    AllTypesMatch<["out", "part_out", "dout", "dpart_out"]>,
    AllTypesMatch<["lse", "part_lse", "dlse", "dpart_lse"]>]> {
  let summary = "The gradients of one part of a merge";
  let description = [{
    The pairs are one part of an `attn.merge`, that merge's results, and their
    gradients. The results are the part's gradients. With the weight
    `w = exp(part_lse - lse)`, which is 0 in an empty row:

        dpart_out = w * dout      dpart_lse = w * (dlse + dout . (part_out - out))

    ```mlir
    %dout0, %dlse0 = attn.merge_bwd (%out0, %lse0), (%out, %lse), (%dout, %dlse)
        : tensor<?x?x?x64xf16>, tensor<?x?x?xf32>
    ```
  }];
  let arguments = (ins Attn_MergedTokens:$part_out, Attn_MergedRows:$part_lse,
                       Attn_MergedTokens:$out, Attn_MergedRows:$lse,
                       Attn_MergedTokens:$dout, Attn_MergedRows:$dlse);
  let results = (outs Attn_MergedTokens:$dpart_out, Attn_MergedRows:$dpart_lse);
  let assemblyFormat = [{
    ` ` `(` $part_out `,` $part_lse `)` `,` `(` $out `,` $lse `)` `,`
    `(` $dout `,` $dlse `)` attr-dict `:` type($out) `,` type($lse)
  }];
}

#endif // ATTN_DIALECT_ATTN_IR_MERGEOPS_TD
