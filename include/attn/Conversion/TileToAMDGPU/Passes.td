//===- Passes.td - Lowering for AMD GPUs -------------------*- tablegen -*-===//

#ifndef ATTN_CONVERSION_TILETOAMDGPU_PASSES_TD
#define ATTN_CONVERSION_TILETOAMDGPU_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTileToAMDGPUPass
    : Pass<"convert-tile-to-amdgpu", "::mlir::attn::tile::ProgramOp"> {
  let summary = "Lower a warp's primitives to the instructions of AMD's CDNA";
  let description = [{
    A product becomes MFMA instructions with their operands swapped, so that a
    result's rows lie on lanes and it can be the next product's left operand.
    Loads and additions to device memory go through buffer descriptors, whose
    bounds stand in for branches.
  }];
  let dependentDialects = [
    "::mlir::ROCDL::ROCDLDialect", "::mlir::amdgpu::AMDGPUDialect",
    "::mlir::gpu::GPUDialect"
  ];
}

def ConvertKernelsToROCDLPass
    : Pass<"convert-kernels-to-rocdl", "::mlir::ModuleOp"> {
  let summary = "Lower outlined kernels to the LLVM and ROCDL dialects";
  let description = [{
    Runs on a program's `kernels` module, once its control flow is `cf`. Math
    ops become the hardware's approximations, so no device library is needed.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::ROCDL::ROCDLDialect",
    "::mlir::memref::MemRefDialect", "::mlir::ub::UBDialect"
  ];
}

#endif // ATTN_CONVERSION_TILETOAMDGPU_PASSES_TD
