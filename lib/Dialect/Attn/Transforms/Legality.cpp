//===- Legality.cpp - What a target accepts -------------------------------===//

#include "attn/Dialect/Attn/Transforms/Legality.h"

#include "attn/Dialect/Attn/IR/BlockOps.h"
#include "attn/Dialect/Attn/IR/CacheOps.h"
#include "attn/Dialect/Attn/IR/MergeOps.h"
#include "attn/Dialect/Attn/IR/QuantizeOps.h"
#include "attn/Dialect/Attn/IR/TangentOps.h"
#include "attn/Dialect/Attn/Transforms/Boxes.h"
#include "attn/Dialect/Attn/Transforms/Functions.h"
#include "attn/Dialect/Attn/Transforms/Pairing.h"
#include "attn/Dialect/Attn/Transforms/Surveys.h"
#include "attn/Support/Float8.h"
#include "attn/Target/Instructions.h"
#include "attn/Target/Schedules.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;

static constexpr int64_t kMaxHeadSize = 512;
/// That of the keys of latent attention.
static constexpr int64_t kMaxPagedHeadSize = 576;

static Float8 getFamily(Type element) {
  if (isa<Float8E4M3FNType, Float8E5M2Type>(element))
    return Float8::OCP;
  return isa<Float8E4M3FNUZType, Float8E5M2FNUZType>(element) ? Float8::FNUZ
                                                              : Float8::None;
}

static LogicalResult checkFloat8(AttentionOpInterface op,
                                 const Target &target) {
  if (target.float8 == Float8::None)
    return op.emitOpError("is in FP8, but target ")
           << target.name << " has no FP8 products";
  SmallVector<NamedTensor> tensors = op.getInputTensors();
  tensors.append(op.getResultTensors());
  int64_t depth = 0;
  for (const NamedTensor &tensor : tensors) {
    RankedTensorType type = tensor.getType();
    if (!isFloat8(type))
      continue;
    if (getFamily(type.getElementType()) != target.float8)
      return op.emitOpError()
             << tensor.name << " has elements of " << type.getElementType()
             << ", but the FP8 of target " << target.name << " is "
             << (target.float8 == Float8::OCP ? "f8E4M3FN and f8E5M2"
                                              : "f8E4M3FNUZ and f8E5M2FNUZ");
    if (type.getShape().back() % 16 != 0)
      return op.emitOpError()
             << tensor.name << " has head size " << type.getShape().back()
             << ", but FP8 needs a multiple of 16";
    depth = std::max(depth, type.getShape().back());
  }
  Kernel kernel =
      isa<ForwardOp, QuantizeOp>(op) ? Kernel::Forward : Kernel::Backward;
  if (!hasDefaultSchedule(target, {kernel, depth, /*ragged=*/false, 8}))
    return op.emitOpError()
           << "has head size " << depth << ", at which target " << target.name
           << " has no FP8 " << stringifyKernel(kernel);
  return success();
}

static LogicalResult checkElements(AttentionOpInterface op,
                                   const Target &target) {
  if (op.getScales() || isa<QuantizeOp>(op))
    return checkFloat8(op, target);
  Type element = op.getQ().getType().getElementType();
  if ((element.isF16() && target.hasF16) || element.isBF16() ||
      (element.isF32() && target.hasF32Products))
    return success();
  StringRef supported = !target.hasF16          ? "bf16 and f32"
                        : target.hasF32Products ? "f16, bf16 and f32"
                                                : "f16 and bf16";
  return op.emitOpError() << "has elements of " << element << ", but target "
                          << target.name << " supports only " << supported;
}

static LogicalResult checkTensor(Operation *op, const NamedTensor &tensor) {
  RankedTensorType type = tensor.getType();
  if (type.getEncoding())
    return op->emitOpError()
           << tensor.name << " has an encoding, which is not supported";
  int64_t most = isa<PagedOp, AppendOp>(op) ? kMaxPagedHeadSize : kMaxHeadSize;
  if (tensor.axes.size() == 4 && type.getShape().back() > most)
    return op->emitOpError()
           << tensor.name << " has head size " << type.getShape().back()
           << ", but at most " << most << " is supported";
  for (auto [size, axis] : llvm::zip(type.getShape(), tensor.axes))
    if (size >= kSizeLimit)
      return op->emitOpError()
             << tensor.name << " has " << describe(axis) << " " << size
             << ", but it must be less than 2^30";
  auto integer = dyn_cast<IntegerType>(type.getElementType());
  if (integer &&
      !llvm::is_contained({1U, 8U, 16U, 32U, 64U}, integer.getWidth()))
    return op->emitOpError()
           << tensor.name << " has elements of " << integer
           << ", but only widths of 1, 8, 16, 32 and 64 are supported";
  return success();
}

/// Kernels compare ids in 64 bits, where these two kinds would be confused.
static LogicalResult checkIds(Operation *op, const MaskSummary &mask) {
  if (!mask.querySegments)
    return success();
  Type first = getElementTypeOrSelf(mask.querySegments);
  Type second = getElementTypeOrSelf(mask.keySegments);
  if (isUnsigned(first) != isUnsigned(second) &&
      (first.isUnsignedInteger(64) || second.isUnsignedInteger(64)))
    return op->emitOpError() << "compares segment ids of " << first << " and "
                             << second << ", which is not supported";
  return success();
}

/// What a target without access to elements lacks.
static LogicalResult checkBlockMasks(Operation *op, const MaskSummary &mask,
                                     const Target &target) {
  if (target.hasElementAccess)
    return success();
  for (const NamedTensor &tensor : mask.getTensors())
    if (Type element = tensor.getType().getElementType();
        !element.isSignlessInteger(32))
      return op->emitOpError()
             << tensor.name << " has elements of " << element << ", but target "
             << target.name << " supports only i32";
  return success();
}

/// A target without access to elements computes in 32 bits. Narrower types may
/// only be read and converted, and f16 only read.
static LogicalResult checkWordTypes(const Functions &functions,
                                    AttentionOpInterface op,
                                    const Target &target) {
  SmallVector<Block *> bodies = {functions.score, functions.keep};
  bodies.append(functions.masks);
  llvm::erase(bodies, nullptr);
  for (Block *body : bodies)
    for (Operation &inner : body->without_terminator()) {
      if (isa<InBlocksOp>(inner))
        return op.emitOpError("has lists of blocks, which target ")
               << target.name << " does not support";
      Type type = inner.getResult(0).getType();
      unsigned width = type.getIntOrFloatBitWidth();
      bool converts = isa<arith::TruncIOp, arith::TruncFOp>(inner) &&
                      (target.hasF16 || !type.isF16());
      if (width > 32 || (width != 1 && width != 32 && !converts &&
                         !isa<ReadOp, arith::ConstantOp>(inner)))
        return op.emitOpError() << "has a function that computes in " << type
                                << ", which target " << target.name << " lacks";
    }
  return success();
}

/// Only a tensor that is read in boxes has its gradient summed in a fixed
/// order.
static LogicalResult checkDeterminism(const Functions &functions,
                                      AttentionOpInterface op) {
  if (auto product = dyn_cast<HvpOp>(*op);
      product && product.getDeterministic())
    for (Value tensor : product.getWrt())
      if (tensor != op.getSinks())
        return op.emitOpError()
               << "cannot be deterministic with the second derivative by "
               << functions.captures.lookup(tensor)
               << ", which is summed in no fixed order";
  auto backward = dyn_cast<BackwardOp>(op.getOperation());
  if (!backward || !backward.getDeterministic())
    return success();
  BoxRead::Offsets offsets{!!op.getQPosition(), !!op.getFirstBatch()};
  auto isBox = [&](ReadOp read) {
    return BoxRead::match(read, read.getTensor().getType().getShape(), offsets)
        .has_value();
  };
  for (Value tensor : backward.getWrt())
    if (tensor != op.getSinks() &&
        !llvm::all_of(findReads(functions.score, tensor), isBox))
      return op.emitOpError()
             << "cannot be deterministic with the gradient of "
             << functions.captures.lookup(tensor)
             << ", which is summed in no fixed order, since i and j do not "
                "index it as they do a bias";
  return success();
}

static LogicalResult checkFunctions(AttentionOpInterface op,
                                    const MaskSummary &mask,
                                    const Target &target) {
  FailureOr<Functions> functions = Functions::compute(op, mask);
  if (failed(functions))
    return failure();
  auto refuse = [&](StringRef feature) {
    return op.emitOpError() << "has " << feature << ", which target "
                            << target.name << " does not support";
  };
  if (op.getScales() && functions->keep)
    return op.emitOpError("is in FP8, which takes no dropout");
  // The gradients in `wrt` are taken from dP, which that scale would erase.
  if (auto backward = dyn_cast<BackwardOp>(op.getOperation());
      backward && op.getScales() && !backward.getWrt().empty() &&
      op.getEffectiveScale() == 0)
    return op.emitOpError("is in FP8, where a scale of 0 allows only the "
                          "gradients of q, k and v");
  if (Value sinks = op.getSinks();
      sinks &&
      !isa<Float16Type, BFloat16Type, Float32Type>(getElementTypeOrSelf(sinks)))
    return refuse("sinks of a type other than f16, bf16 and f32");

  // A fixed grid adds in order.
  return target.hasElementAccess ? checkDeterminism(*functions, op)
                                 : checkWordTypes(*functions, op, target);
}

static LogicalResult checkHeadSizes(AttentionOpInterface op,
                                    const Target &target) {
  int64_t depth = std::max(op.getQ().getType().getShape().back(),
                           op.getV().getType().getShape().back());
  Type element = op.getQ().getType().getElementType();
  KernelTraits forward{Kernel::Forward, std::min(depth, kMaxHeadSize), false,
                       element.getIntOrFloatBitWidth()};
  if (isa<PagedOp>(op) && target.hasFixedGrid)
    forward.kernel = Kernel::Paged;
  if (depth <= kMaxHeadSize / 2 || hasDefaultSchedule(target, forward))
    return success();
  return op.emitOpError() << "has head size " << depth << ", but target "
                          << target.name << " supports at most "
                          << kMaxHeadSize / 2 << " for " << element;
}

/// What only some targets give, beyond a forward's and a backward's results.
static LogicalResult checkFurtherResults(AttentionOpInterface op,
                                         const Target &target) {
  auto refuse = [&](StringRef what) {
    return op.emitOpError() << "gives " << what << ", which target "
                            << target.name << " does not support";
  };
  if (auto forward = dyn_cast<ForwardOp>(*op);
      forward && forward.getMaxScore() && target.hasFixedGrid)
    return refuse("max_score");
  if (!isa<TangentOpInterface>(*op))
    return success();
  bool isFirst = isa<JvpOp>(op);
  StringRef what = isFirst ? "forward-mode derivatives" : "second derivatives";
  if (target.hasFixedGrid)
    return refuse(what);
  Type element = op.getQ().getType().getElementType();
  if (element.isF16() && target.getWarpInstructions &&
      target.getWarpInstructions().flushesOperands)
    return refuse(what) << " in f16";
  int64_t depth = std::max(op.getQ().getType().getShape().back(),
                           op.getV().getType().getShape().back());
  if (!hasDefaultSchedule(target, {isFirst ? Kernel::Jvp : Kernel::Hvp, depth,
                                   false, element.getIntOrFloatBitWidth()}))
    return refuse(what) << " at head size " << depth << " in " << element;
  return success();
}

static LogicalResult checkCache(Operation *op, Value pool,
                                const Target &target) {
  if (isa<AppendOp>(op) && target.hasFixedGrid)
    return op->emitOpError("changes a buffer in place, which on target ")
           << target.name << " only the framework can; use its scatter";
  Type element = getElementTypeOrSelf(pool);
  if (getFamily(element) == Float8::FNUZ && !target.hasElementAccess)
    return op->emitOpError("has a pool of ")
           << element << ", which target " << target.name << " lacks";
  if (getFamily(element) == Float8::None &&
      !isa<Float16Type, BFloat16Type, Float32Type>(element))
    return op->emitOpError("has a pool of ")
           << element << ", which is not supported";
  return success();
}

static LogicalResult checkInvariance(AttentionOpInterface op) {
  if (!op->hasAttr(kInvariantAttr))
    return success();
  if (op.getScales())
    return op.emitOpError("is in FP8, which cannot be invariant");
  if (op.getQPosition())
    return op.emitOpError("has positions, as a part of a split sequence does, "
                          "so it cannot be invariant");
  return success();
}

LogicalResult mlir::attn::checkLegality(AttentionOpInterface op,
                                        const Target &target) {
  if (isa<PagedOp>(op) && failed(checkCache(op, op.getK(), target)))
    return failure();
  FailureOr<MaskSummary> mask = MaskSummary::compute(op);
  if (failed(mask) || failed(checkElements(op, target)) ||
      failed(checkInvariance(op)) || failed(checkHeadSizes(op, target)) ||
      failed(checkIds(op, *mask)) || failed(checkFurtherResults(op, target)) ||
      failed(checkBlockMasks(op, *mask, target)) ||
      failed(checkFunctions(op, *mask, target)))
    return failure();
  if (IntegerAttr group = op.getGroupSizeAttr();
      group && group.getInt() >= kSizeLimit)
    return op.emitOpError("group_size must be less than 2^30");
  SmallVector<NamedTensor> tensors = op.getInputTensors();
  tensors.append(mask->getTensors());
  tensors.append(op.getResultTensors());
  for (const NamedTensor &tensor : tensors)
    if (failed(checkTensor(op, tensor)))
      return failure();
  return success();
}

static LogicalResult checkPlan(PlanOp op, const Target &target) {
  FailureOr<MaskSummary> mask = MaskSummary::compute(op);
  return success(succeeded(mask) && succeeded(checkIds(op, *mask)) &&
                 succeeded(checkBlockMasks(op, *mask, target)) &&
                 llvm::all_of(mask->getTensors(), [&](const NamedTensor &t) {
                   return succeeded(checkTensor(op, t));
                 }));
}

static LogicalResult checkSurvey(SurveyOp op, const Target &target) {
  if (!target.hasElementAccess)
    return op.emitOpError("finds a mask function's blocks, of which target ")
           << target.name << " makes no use; pass the function itself";
  return findFunctions(op);
}

static LogicalResult checkMerge(MergeOpInterface op, const Target &target) {
  SmallVector<NamedTensor> results = op.getResultTensors();
  Type element = getElementTypeOrSelf(results.front().value);
  if (!isa<Float16Type, BFloat16Type, Float32Type>(element))
    return op.emitOpError() << "has elements of " << element
                            << ", but only f16, bf16 and f32 are supported";
  if (element.isF16() && !target.hasF16)
    return op.emitOpError() << "has elements of " << element << ", but target "
                            << target.name << " supports only bf16 and f32";
  return success(llvm::all_of(results, [&](const NamedTensor &tensor) {
    return succeeded(checkTensor(op, tensor));
  }));
}

FailureOr<const Target *> mlir::attn::checkLegality(Operation *root,
                                                    StringRef targetName) {
  const Target *target = lookupTarget(targetName);
  if (!target)
    return emitError(root->getLoc(), describeUnknownTarget(targetName));
  bool legal = true;
  root->walk([&](AttentionOpInterface op) {
    legal &= succeeded(checkLegality(op, *target));
  });
  root->walk([&](AppendOp op) {
    legal &= succeeded(checkCache(op, op.getPool(), *target)) &&
             llvm::all_of(op.getInputTensors(), [&](const NamedTensor &tensor) {
               return succeeded(checkTensor(op, tensor));
             });
  });
  root->walk(
      [&](SurveyOp op) { legal &= succeeded(checkSurvey(op, *target)); });
  root->walk([&](PlanOp op) { legal &= succeeded(checkPlan(op, *target)); });
  root->walk([&](MergeOpInterface op) {
    legal &= succeeded(checkMerge(op, *target));
  });
  if (!legal || failed(checkPairing(root)))
    return failure();
  return target;
}
