//===- Passes.td - The reference lowering ------------------*- tablegen -*-===//

#ifndef ATTN_CONVERSION_ATTNTOLINALG_PASSES_TD
#define ATTN_CONVERSION_ATTNTOLINALG_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertAttnToLinalgPass : Pass<"convert-attn-to-linalg"> {
  let summary = "Lowers attention to linalg, naively, as a reference";
  let description = [{
    The result follows the definition step by step, in f64, and holds every
    score in memory. It takes any element type and head size.

    With `unfused`, it rounds as a framework's unfused attention does: scores
    and sums are f32, and the weights and their gradients have the type of the
    operands. That error is the yardstick for a kernel's.
  }];
  let options = [
    Option<"unfused", "unfused", "bool", "false",
           "Round as unfused attention does, instead of computing in f64">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::scf::SCFDialect",
    "::mlir::tensor::TensorDialect"
  ];
}

#endif // ATTN_CONVERSION_ATTNTOLINALG_PASSES_TD
