//===- QuantizeOps.cpp - FP8 operands and their scales --------------------===//

#include "attn/Dialect/Attn/IR/QuantizeOps.h"

#include "AttentionOps.h"
#include "attn/Dialect/Attn/IR/Scales.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

#define GET_OP_CLASSES
#include "attn/Dialect/Attn/IR/QuantizeOps.cpp.inc"

/// A table's further dimensions, its fields and Sq + Skv, are on no axis.
static NamedTensor nameTable(StringRef name, Value value) {
  return {name, value, {Axis::Batch, Axis::KeyHeads}};
}

static bool isTable(const NamedTensor &tensor) {
  return tensor.axes.size() == 2;
}

static LogicalResult verifyElements(Operation *op, ArrayRef<NamedTensor> wide,
                                    ArrayRef<NamedTensor> narrow) {
  Type format = narrow.front().getType().getElementType();
  for (const NamedTensor &tensor : wide)
    if (Type element = tensor.getType().getElementType();
        !isa<Float16Type, BFloat16Type>(element))
      return op->emitOpError() << tensor.name << " has elements of " << element
                               << ", but must have f16 or bf16";
  if (!isa<Float8E4M3FNType, Float8E4M3FNUZType>(format))
    return op->emitOpError() << narrow.front().name << " has elements of "
                             << format << ", but must have E4M3";
  for (const NamedTensor &tensor : narrow)
    if (Type element = tensor.getType().getElementType(); element != format)
      return op->emitOpError()
             << tensor.name << " has elements of " << element << ", but "
             << narrow.front().name << " has " << format;
  return success();
}

static LogicalResult verifySizes(AttentionOpInterface op) {
  SmallVector<NamedTensor> tensors = op.getInputTensors();
  tensors.append(op.getResultTensors());
  if (failed(verifyStaticSizes(op, tensors)) ||
      failed(verifyHeads(op, tensors)))
    return failure();
  int64_t queries = getStaticSize(tensors, Axis::QueryLength);
  int64_t keys = getStaticSize(tensors, Axis::KeyLength);
  for (const NamedTensor &tensor : tensors) {
    int64_t last = tensor.getType().getShape().back();
    if (tensor.axes.size() == 4 && last < 1)
      return op.emitOpError()
             << tensor.name << " must have a static, positive head size";
    if (isTable(tensor) && ShapedType::isStaticShape({queries, keys, last}) &&
        last - queries != keys)
      return op.emitOpError()
             << tensor.name << " has length " << last << ", but q and k have "
             << queries << " + " << keys << " tokens";
  }
  return success();
}

static LogicalResult verifyFields(Operation *op, Value scales, int64_t count) {
  if (cast<ShapedType>(scales.getType()).getDimSize(2) == count)
    return success();
  return op->emitOpError() << "needs " << count
                           << " scales for each token, but has "
                           << scales.getType();
}

static LogicalResult reify(AttentionOpInterface op, OpBuilder &builder,
                           ReifiedRankedShapedTypeDims &shapes) {
  ImplicitLocOpBuilder b(op.getLoc(), builder);
  SmallVector<NamedTensor> inputs = op.getInputTensors();
  auto measure = [&](Axis axis) {
    Extent source = findExtent(inputs, axis);
    return Expr(
        b, b.createOrFold<tensor::DimOp>(source.tensor->value, source.dim));
  };
  for (const NamedTensor &result : op.getResultTensors()) {
    SmallVector<OpFoldResult> &shape = shapes.emplace_back();
    for (auto [dim, size] : llvm::enumerate(result.getType().getShape()))
      if (ShapedType::isStatic(size))
        shape.push_back(b.getIndexAttr(size));
      else
        shape.push_back(
            Value(dim < result.axes.size()
                      ? measure(result.axes[dim])
                      : measure(Axis::QueryLength) + measure(Axis::KeyLength)));
  }
  return success();
}

//===----------------------------------------------------------------------===//
// QuantizeOp
//===----------------------------------------------------------------------===//

SmallVector<NamedTensor> QuantizeOp::getInputTensors() {
  return {likeQ("q", getQ()), likeK("k", getK()), likeV("v", getV())};
}

SmallVector<NamedTensor> QuantizeOp::getResultTensors() {
  return {likeQ("rounded_q", getRoundedQ()), likeK("rounded_k", getRoundedK()),
          likeV("rounded_v", getRoundedV()),
          nameTable("scales", getTokenScales()),
          nameTable("documents", getDocuments())};
}

LogicalResult QuantizeOp::verify() {
  if (!getQPosition() != !getKvPosition())
    return emitOpError("needs both positions or neither");
  if (!getFirstBatch() != !getFirstHead())
    return emitOpError("needs both parts of an origin or neither");
  SmallVector<NamedTensor> results = getResultTensors();
  return success(
      succeeded(verifyElements(*this, getInputTensors(),
                               ArrayRef(results).take_front(3))) &&
      succeeded(verifyFields(*this, getTokenScales(), kForwardTokenScales)) &&
      succeeded(verifySizes(*this)));
}

void QuantizeOp::getAsmResultNames(OpAsmSetValueNameFn setNameFn) {
  nameResults(*this, setNameFn);
}

LogicalResult QuantizeOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reify(*this, builder, reifiedReturnShapes);
}

//===----------------------------------------------------------------------===//
// QuantizeDoutOp
//===----------------------------------------------------------------------===//

SmallVector<NamedTensor> QuantizeDoutOp::getInputTensors() {
  return {likeQ("q", getQ()),
          likeK("k", getK()),
          likeV("v", getV()),
          likeOut("dout", getDout()),
          likeLse("amaxes", getAmaxes()),
          nameTable("scales", getScales()),
          nameTable("documents", getDocuments())};
}

SmallVector<NamedTensor> QuantizeDoutOp::getResultTensors() {
  return {likeOut("rounded_dout", getRoundedDout()),
          nameTable("all_scales", getAllScales())};
}

LogicalResult QuantizeDoutOp::verify() {
  if (double scale = AttentionOpInterface(*this).getEffectiveScale();
      getScaleAttr() && !(std::abs(scale) <= std::numeric_limits<float>::max()))
    return emitOpError() << "scale " << scale << " is not finite in f32";
  SmallVector<NamedTensor> narrow = getInputTensors();
  NamedTensor dout = std::exchange(narrow[3], getResultTensors().front());
  return success(
      succeeded(verifyElements(*this, dout, ArrayRef(narrow).take_front(4))) &&
      succeeded(verifyFields(*this, getScales(), kForwardTokenScales)) &&
      succeeded(verifyFields(*this, getAllScales(), kTokenScales)) &&
      succeeded(verifySizes(*this)));
}

void QuantizeDoutOp::getAsmResultNames(OpAsmSetValueNameFn setNameFn) {
  nameResults(*this, setNameFn);
}

LogicalResult QuantizeDoutOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reify(*this, builder, reifiedReturnShapes);
}
