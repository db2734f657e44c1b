//===- NVGPU.cpp - The pipeline for NVIDIA GPUs ---------------------------===//

#include "Backends.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::attn;

void mlir::attn::buildNVGPUPipeline(OpPassManager &program,
                                    const Target &target) {
  program.addPass(createCanonicalizerPass());
  program.addPass(createCSEPass());
}
