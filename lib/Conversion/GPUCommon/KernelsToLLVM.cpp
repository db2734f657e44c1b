//===- KernelsToLLVM.cpp - What all GPUs' kernels share -------------------===//

#include "KernelsToLLVM.h"

#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::attn::tile;

/// Dynamic shared memory is an external array of no size.
static void declareSharedMemory(ModuleOp module) {
  SmallVector<SharedMemoryOp> uses = collectOps<SharedMemoryOp>(module);
  if (uses.empty())
    return;
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(module.getLoc(), module.getBody());
  MemRefType type = uses.front().getType();
  auto global =
      memref::GlobalOp::create(b, "shared_memory", nullptr, type, nullptr,
                               /*constant=*/false, b.getI64IntegerAttr(1024));
  for (SharedMemoryOp op : uses) {
    b.setInsertionPoint(op);
    op.replaceAllUsesWith(
        memref::GetGlobalOp::create(b, type, global.getName()).getResult());
    op.erase();
  }
}

LogicalResult mlir::attn::tile::convertKernelsToLLVM(
    ModuleOp module, const LLVMTypeConverter &converter,
    RewritePatternSet patterns, StringRef vendorDialect) {
  declareSharedMemory(module);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(
      converter, patterns, /*approximateLog1p=*/true, kPortableMathBenefit);
  populateVectorToLLVMConversionPatterns(converter, patterns,
                                         /*reassociateFPReductions=*/true);

  LLVMConversionTarget target(*module.getContext());
  target.addLegalDialect(vendorDialect);
  target.addLegalOp<ModuleOp>();
  ConversionConfig config;
  config.allowPatternRollback = false;
  return applyFullConversion(module, target, std::move(patterns), config);
}
