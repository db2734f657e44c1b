//===- NVGPU.cpp - The pipeline for NVIDIA GPUs ---------------------------===//

#include "Backends.h"
#include "attn/Conversion/TileToNVGPU/Passes.h"
#include "mlir/Conversion/NVGPUToNVVM/NVGPUToNVVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"

using namespace mlir;
using namespace mlir::attn;

void mlir::attn::buildNVGPUPipeline(OpPassManager &program,
                                    const Target &target) {
  buildSchedulePipeline(program, target);
  buildDistributionPipeline(program, target);
  program.addPass(tile::createChainLaunchesPass());
  program.addPass(tile::createConvertTileToNVGPUPass());
  program.addPass(tile::createOverlapLaunchesPass());

  OpPassManager &kernels = outlineGPUKernels(program);
  kernels.addPass(createConvertNVGPUToNVVMPass());
  kernels.addPass(createSCFToControlFlowPass());
  kernels.addPass(tile::createConvertKernelsToNVVMPass());
  kernels.addPass(createConvertNVVMToLLVMPass());
  kernels.addPass(createReconcileUnrealizedCastsPass());
}
