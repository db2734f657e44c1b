//===- Backends.h - Each back end's pipeline --------------------*- C++ -*-===//

#ifndef ATTN_LIB_PIPELINES_BACKENDS_H
#define ATTN_LIB_PIPELINES_BACKENDS_H

#include "attn/Target/Target.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::attn {

/// Adds passes to a manager of `tile.program`s.
using ProgramPipeline = void (*)(OpPassManager &program, const Target &target);

/// Names a pipeline, which takes a `target` and runs on a module's programs.
void registerProgramPipeline(StringRef name, StringRef description,
                             ProgramPipeline build);

// Each takes target-free launches to a `kernels` module in the LLVM dialect.

void buildHostPipeline(OpPassManager &program, const Target &target);
void buildAMDGPUPipeline(OpPassManager &program, const Target &target);
void buildNVGPUPipeline(OpPassManager &program, const Target &target);

/// Takes them to calls of Mosaic kernels instead.
void buildTPUPipeline(OpPassManager &program, const Target &target);

// The stages of a GPU's pipeline before its own instructions.

void buildSchedulePipeline(OpPassManager &program, const Target &target);
void buildDistributionPipeline(OpPassManager &program, const Target &target);
/// Returns the pipeline of the kernels, to which a vendor adds its conversions.
OpPassManager &outlineGPUKernels(OpPassManager &program);
void registerGPUPipelines();

/// Names the stages that every target shares.
void registerCommonPipelines();

} // namespace mlir::attn

#endif // ATTN_LIB_PIPELINES_BACKENDS_H
