//===- Passes.td - Passes of the tpu dialect ---------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_TPU_TRANSFORMS_PASSES_TD
#define ATTN_DIALECT_TPU_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def VerifyCallsPass
    : Pass<"tpu-verify-calls", "::mlir::attn::tile::ProgramOp"> {
  let summary = "Checks each call against its kernel and the TPU's generation";
  let description = [{
    Covers what Mosaic's verifier leaves to the device's compiler: index
    functions, windows, the counts of operands and of scratch buffers, the
    sizes of vector and scalar memory, and the ops and types that exist.
  }];
}

#endif // ATTN_DIALECT_TPU_TRANSFORMS_PASSES_TD
