//===- Passes.td - Raising linalg to attn ------------------*- tablegen -*-===//

#ifndef ATTN_CONVERSION_LINALGTOATTN_PASSES_TD
#define ATTN_CONVERSION_LINALGTOATTN_PASSES_TD

include "mlir/Pass/PassBase.td"

def RaiseLinalgToAttnPass : Pass<"raise-linalg-to-attn", "ModuleOp"> {
  let summary = "Replaces attention that is spelled in linalg with attn.fwd";
  let description = [{
    Finds a product, a constant scale, an optional mask, a softmax and a second
    product, on tensors. The ops may be named or generic, in any axis order,
    with transposes, broadcasts, reshapes of batch and heads, and casts among
    `f16`, `bf16` and `f32` in between. The softmax is `linalg.softmax`, or an
    exponential divided by its sum. Run the pass before elementwise fusion.

    A mask selects or adds -inf. Its condition is a conjunction of comparisons
    between the query's and the key's index, of constant triangles or bands,
    and of one equality of segment ids.

    The pass leaves alone anything else: a softmax along another axis, a product
    added to a non-zero tensor, weights that have other uses, or attention that
    the target would refuse. Results change by rounding to the operands' type,
    and a row that sees no key gives 0 instead of NaN.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"cpu"}],
           "Raise only what this target accepts">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::attn::AttnDialect",
    "::mlir::linalg::LinalgDialect", "::mlir::tensor::TensorDialect"
  ];
}

#endif // ATTN_CONVERSION_LINALGTOATTN_PASSES_TD
