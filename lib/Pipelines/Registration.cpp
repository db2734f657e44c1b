//===- Registration.cpp - Dialects and passes, for tools ------------------===//

#include "attn/Pipelines/Registration.h"

#include "Backends.h"
#include "attn/Conversion/AttnToTile/Passes.h"
#include "attn/Conversion/TileToNVGPU/Passes.h"
#include "attn/Conversion/TileToSimulator/Passes.h"
#include "attn/Conversion/TileToVector/Passes.h"
#include "attn/Dialect/Attn/IR/AttnDialect.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "attn/Dialect/Tile/Transforms/HostPasses.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void mlir::attn::registerDialects(DialectRegistry &registry) {
  registry.insert<AttnDialect, tile::TileDialect>();
  registry.insert<arith::ArithDialect, func::FuncDialect, linalg::LinalgDialect,
                  math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                  tensor::TensorDialect, vector::VectorDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
}

void mlir::attn::registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  registerAttnPasses();
  registerAttnToTilePasses();
  tile::registerTileToSimulatorPasses();
  tile::registerTileToVectorPasses();
  tile::registerTileToNVGPUPasses();
  tile::registerTilePasses();
  registerGPUPipelines();
  registerCommonPipelines();
  tile::registerHostPasses();
}
