//===- AMDGPU.cpp - The pipeline for AMD GPUs -----------------------------===//

#include "Backends.h"
#include "attn/Conversion/TileToAMDGPU/Passes.h"
#include "attn/Dialect/Tile/Transforms/HostPasses.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::attn;

void mlir::attn::buildAMDGPUPipeline(OpPassManager &program,
                                     const Target &target) {
  buildSchedulePipeline(program, target);
  buildDistributionPipeline(program, target);
  program.addPass(tile::createConvertTileToAMDGPUPass());
  program.addPass(createCSEPass());
  program.addPass(tile::createOutlineKernelsPass());

  OpPassManager &kernels = program.nest<ModuleOp>();
  kernels.addPass(memref::createExpandStridedMetadataPass());
  kernels.addPass(createLowerAffinePass());
  kernels.addPass(createSCFToControlFlowPass());
  kernels.addPass(tile::createConvertKernelsToROCDLPass());
  kernels.addPass(createReconcileUnrealizedCastsPass());
}
