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

    A mask selects or adds -inf. Comparisons between the query's and the key's
    index, constant triangles and bands, and an equality of segment ids become
    built-in masks. Any other tensor of conditions is read by a mask function,
    and any other tensor that is added, by a score function.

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
