//===- Host.cpp - The pipeline for the CPU --------------------------------===//

#include "Backends.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::attn;

void mlir::attn::buildHostPipeline(OpPassManager &program,
                                   const Target &target) {
  program.addPass(createCanonicalizerPass());
  program.addPass(createCSEPass());
}
