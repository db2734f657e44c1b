//===- AMDGPU.cpp - The pipeline for AMD GPUs -----------------------------===//

#include "Backends.h"
#include "attn/Conversion/TileToAMDGPU/Passes.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"

using namespace mlir;
using namespace mlir::attn;

void mlir::attn::buildAMDGPUPipeline(OpPassManager &program,
                                     const Target &target) {
  buildSchedulePipeline(program, target);
  buildDistributionPipeline(program, target);
  program.addPass(tile::createConvertTileToAMDGPUPass());

  OpPassManager &kernels = outlineGPUKernels(program);
  kernels.addPass(createSCFToControlFlowPass());
  kernels.addPass(tile::createConvertKernelsToROCDLPass());
  kernels.addPass(createReconcileUnrealizedCastsPass());
}
