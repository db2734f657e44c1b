//===- Passes.td - Lowering for NVIDIA GPUs ----------------*- tablegen -*-===//

#ifndef ATTN_CONVERSION_TILETONVGPU_PASSES_TD
#define ATTN_CONVERSION_TILETONVGPU_PASSES_TD

include "mlir/Pass/PassBase.td"

def ChainLaunchesPass
    : Pass<"tile-chain-launches", "::mlir::attn::tile::ProgramOp"> {
  let summary = "Makes one launch of consecutive scalar ones";
  let description = [{
    A launch costs the host more time than a planner's kernel costs the device.
    So distributed scalar launches that use a workspace become ranges of one
    launch's blocks. Ranges that do not depend on each other form a wave, and a
    block waits until a counter shows that the earlier waves have finished. Each
    block takes its number from another counter as it starts, so those that it
    waits for are already running.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::gpu::GPUDialect"
  ];
}

def ConvertTileToNVGPUPass
    : Pass<"convert-tile-to-nvgpu", "::mlir::attn::tile::ProgramOp"> {
  let summary = "Lower distributed launches to NVIDIA's instructions";
  let description = [{
    A channel becomes swizzled buffers in shared memory with a full and an empty
    barrier for each stage, a fetch a TMA load, and a product a group of wgmma
    instructions. Roles become branches on the warp, with their own register
    counts. Tensor maps are added to the program. A synchronous launch has only
    a warp's own instructions: `mma.sync`, `ldmatrix` and `cp.async`.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::gpu::GPUDialect", "::mlir::nvgpu::NVGPUDialect"
  ];
}

def OverlapLaunchesPass
    : Pass<"tile-overlap-launches", "::mlir::attn::tile::ProgramOp"> {
  let summary = "Lets each launch start before the last has ended";
  let description = [{
    From Hopper on, a kernel can wait for its predecessor by itself, and the
    runtime then leaves no gap between them. A launch that does not depend on
    those under way runs beside them, and only its last block waits. If the next
    one depends on them but not on it, that block waits before it lets the next
    one start.
  }];
  let dependentDialects = ["::mlir::NVVM::NVVMDialect", "::mlir::gpu::GPUDialect"];
}

def ConvertKernelsToNVVMPass
    : Pass<"convert-kernels-to-nvvm", "::mlir::ModuleOp"> {
  let summary = "Lower outlined kernels to the LLVM and NVVM dialects";
  let description = [{
    Runs on a program's `kernels` module, once its control flow is `cf`. Math
    ops become the hardware's approximations, so no device library is needed.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::memref::MemRefDialect", "::mlir::ub::UBDialect"
  ];
}

#endif // ATTN_CONVERSION_TILETONVGPU_PASSES_TD
