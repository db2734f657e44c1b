//===- Passes.td - Passes on the attn dialect --------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_PASSES_TD
#define ATTN_DIALECT_ATTN_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def CheckTargetPass : Pass<"attn-check-target"> {
  let summary = "Reports the attention ops that a target does not accept";
  let description = [{
    Gives the errors that compiling for the target would give, and changes
    nothing.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"cpu"}], "The target's name">
  ];
}

def PruneGradientsPass : Pass<"attn-prune-gradients"> {
  let summary = "Drops the results of attn.bwd that nothing uses";
  let description = [{
    Does to `attn.bwd` what `--canonicalize` does, and leaves other ops alone.
  }];
}

def DeriveBackwardPass : Pass<"attn-derive-backward", "ModuleOp"> {
  let summary = "Adds the gradient function of each attention function";
  let description = [{
    For each function `@f` that returns results of one `attn.fwd` and nothing
    else, adds `@f_bwd`. It takes the arguments of `@f`, then a gradient for
    each result of `@f`, and returns the gradient of each argument that is the
    op's `q`, `k` or `v`, in the order of the arguments. An argument in several
    of those roles gets the sum.

    The pass does not differentiate other ops: if one stands between the
    function's arguments or results and the `attn.fwd`, that is an error.
  }];
  let options = [
    Option<"deterministic", "deterministic", "bool", "false",
           "Make each attn.bwd deterministic">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::tensor::TensorDialect"
  ];
}

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_PASSES_TD
