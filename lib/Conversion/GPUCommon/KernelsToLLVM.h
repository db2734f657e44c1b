//===- KernelsToLLVM.h - What all GPUs' kernels share -----------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_GPUCOMMON_KERNELSTOLLVM_H
#define ATTN_LIB_CONVERSION_GPUCOMMON_KERNELSTOLLVM_H

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::attn::tile {

/// Upstream's GPU patterns call a vendor's device library for math ops. LLVM's
/// own intrinsics take precedence over those, and the hardware's over LLVM's.
constexpr unsigned kPortableMathBenefit = 2, kHardwareMathBenefit = 3;

/// Calls a scalar intrinsic on an f32, or on each element of a vector of them.
template <typename Op>
struct IntrinsicLowering : ConvertOpToLLVMPattern<Op> {
  IntrinsicLowering(const LLVMTypeConverter &converter, StringRef name)
      : ConvertOpToLLVMPattern<Op>(converter, kHardwareMathBenefit),
        name(name) {}

  LogicalResult
  matchAndRewrite(Op op, typename Op::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    if (op.getType().isF32()) {
      rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
          op, op.getType(), rewriter.getStringAttr(name), adaptor.getOperand());
      return success();
    }
    auto type = dyn_cast<VectorType>(op.getType());
    if (!type || !type.getElementType().isF32())
      return failure();
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    Value result = adaptor.getOperand();
    for (int64_t i = 0; i < type.getNumElements(); ++i) {
      Value position = LLVM::ConstantOp::create(b, b.getI32Type(), i);
      Value x =
          LLVM::ExtractElementOp::create(b, adaptor.getOperand(), position);
      auto call = LLVM::CallIntrinsicOp::create(b, b.getF32Type(),
                                                b.getStringAttr(name), x);
      result =
          LLVM::InsertElementOp::create(b, result, call.getResult(0), position);
    }
    rewriter.replaceOp(op, result);
    return success();
  }

  StringRef name;
};

/// Converts a module of outlined kernels with a vendor's `patterns` and the
/// portable ones. Ops of the LLVM dialect and of `vendorDialect` remain.
LogicalResult convertKernelsToLLVM(ModuleOp module,
                                   const LLVMTypeConverter &converter,
                                   RewritePatternSet patterns,
                                   StringRef vendorDialect);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_GPUCOMMON_KERNELSTOLLVM_H
