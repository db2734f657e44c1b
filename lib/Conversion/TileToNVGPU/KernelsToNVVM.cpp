//===- KernelsToNVVM.cpp - Outlined kernels to the LLVM dialect -----------===//

#include "../GPUCommon/KernelsToLLVM.h"
#include "attn/Conversion/TileToNVGPU/Passes.h"
#include "attn/Dialect/Tile/Transforms/HostPasses.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_CONVERTKERNELSTONVVMPASS
#include "attn/Conversion/TileToNVGPU/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

namespace {
struct AtomicAddLowering : ConvertOpToLLVMPattern<AtomicAddOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(AtomicAddOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    VectorType type = op.getValue().getType();
    bool isHalf = type.getElementType().isF16();
    int64_t width = type.getNumElements() / (isHalf ? 2 : 1);
    if (width != 4 && (width != 1 || isHalf))
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value words = adaptor.getValue();
    if (isHalf)
      words = LLVM::BitcastOp::create(b, VectorType::get(width, b.getI32Type()),
                                      words);
    Value pointer =
        getStridedElementPtr(rewriter, op.getLoc(), op.getBuffer().getType(),
                             adaptor.getBuffer(), adaptor.getIndices());
    auto global = b.getType<LLVM::LLVMPointerType>(
        static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
    SmallVector<Value> operands = {
        LLVM::AddrSpaceCastOp::create(b, global, pointer)};
    for (int64_t i = 0; i < width; ++i)
      operands.push_back(LLVM::ExtractElementOp::create(
          b, words, LLVM::ConstantOp::create(b, b.getI32Type(), i)));
    rewriter.replaceOpWithNewOp<NVVM::InlinePtxOp>(
        op, TypeRange(), operands, ValueRange(),
        width == 1 ? "red.global.add.f32 [{$r0}], {$r1};"
                   : "red.global.add." +
                         std::string(isHalf ? "noftz.v4.f16x2" : "v4.f32") +
                         " [{$r0}], {{$r1}, {$r2}, {$r3}, {$r4}};",
        Value());
    return success();
  }
};
} // namespace

/// The conversion carries these attributes over to the LLVM function.
static void markAsKernel(func::FuncOp function) {
  auto threads = function->getAttrOfType<IntegerAttr>(kThreadsAttr);
  if (!threads)
    return;
  Builder b(function);
  using NVVM::NVVMDialect;
  function->setAttr(NVVMDialect::getKernelFuncAttrName(), b.getUnitAttr());
  function->setAttr(
      NVVMDialect::getReqntidAttrName(),
      b.getDenseI32ArrayAttr({static_cast<int32_t>(threads.getInt()), 1, 1}));
  // ptxas would spill to make room for a second block.
  function.walk([&](NVVM::Tcgen05AllocOp) {
    function->setAttr(NVVMDialect::getMinctasmAttrName(),
                      b.getI32IntegerAttr(1));
  });
}

/// Tensor maps are passed by value, and used where they lie.
static void markTensorMaps(LLVM::LLVMFuncOp function,
                           ArrayRef<unsigned> positions) {
  Builder b(function);
  Type bytes = LLVM::LLVMArrayType::get(b.getI8Type(), 128);
  for (unsigned i : positions) {
    function.setArgAttr(i, LLVM::LLVMDialect::getByValAttrName(),
                        TypeAttr::get(bytes));
    function.setArgAttr(i, LLVM::LLVMDialect::getAlignAttrName(),
                        b.getI64IntegerAttr(64));
    function.setArgAttr(i, NVVM::NVVMDialect::getGridConstantAttrName(),
                        b.getUnitAttr());
  }
}

/// The positions of tensor maps once memrefs have been expanded.
static SmallVector<unsigned> findTensorMaps(func::FuncOp function) {
  SmallVector<unsigned> positions;
  unsigned position = 0;
  for (Type type : function.getArgumentTypes()) {
    if (isa<TensorMapType>(type))
      positions.push_back(position);
    auto memref = dyn_cast<MemRefType>(type);
    position += memref ? MemRefDescriptor::getNumUnpackedValues(memref) : 1;
  }
  return positions;
}

namespace {
struct ConvertKernelsToNVVMPass
    : tile::impl::ConvertKernelsToNVVMPassBase<ConvertKernelsToNVVMPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    MLIRContext *context = &getContext();
    DenseMap<StringAttr, SmallVector<unsigned>> tensorMaps;
    for (auto function : module.getOps<func::FuncOp>()) {
      markAsKernel(function);
      tensorMaps[function.getSymNameAttr()] = findTensorMaps(function);
    }

    LLVMTypeConverter converter(context);
    configureGpuToNVVMTypeConverter(converter);
    converter.addConversion(
        [&](TensorMapType) { return LLVM::LLVMPointerType::get(context); });

    RewritePatternSet patterns(context);
    populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/0);
    patterns.add<AtomicAddLowering>(converter);
    patterns.add<IntrinsicLowering<math::Exp2Op>>(converter,
                                                  "llvm.nvvm.ex2.approx.ftz");
    patterns.add<IntrinsicLowering<math::Log2Op>>(converter,
                                                  "llvm.nvvm.lg2.approx.ftz.f");
    if (failed(convertKernelsToLLVM(module, converter, std::move(patterns),
                                    NVVM::NVVMDialect::getDialectNamespace())))
      return signalPassFailure();
    for (auto function : module.getOps<LLVM::LLVMFuncOp>())
      markTensorMaps(function, tensorMaps.lookup(function.getSymNameAttr()));
  }
};
} // namespace
