//===- AttentionOps.cpp - Attention and its gradients ---------------------===//

#include "AttentionOps.h"

#include "attn/Dialect/Attn/IR/Scales.h"
#include "attn/Support/Float8.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

//===----------------------------------------------------------------------===//
// Syntax
//===----------------------------------------------------------------------===//

static ParseResult parseExtras(OpAsmParser &parser,
                               SmallVectorImpl<Type> &types) {
  if (succeeded(parser.parseOptionalKeyword("max_score")) &&
      (parser.parseLParen() || parser.parseType(types.emplace_back()) ||
       parser.parseRParen()))
    return failure();
  StringRef keyword;
  if (failed(parser.parseOptionalKeyword(&keyword, {"amaxes", "residues"})))
    return success();
  return failure(parser.parseLParen() || parser.parseTypeList(types) ||
                 parser.parseRParen());
}

static void printExtras(OpAsmPrinter &printer, ForwardOp op, TypeRange types) {
  if (op.getMaxScore()) {
    printer << " max_score(" << types.front() << ")";
    types = types.drop_front();
  }
  if (!types.empty())
    printer << (op.getScales() ? " amaxes(" : " residues(") << types << ")";
}

/// Parses `first`, or `first residues(others)`, as operands or as types.
template <typename T>
static ParseResult parseWithResidues(OpAsmParser &parser,
                                     SmallVectorImpl<T> &list) {
  auto parseOne = [&] {
    if constexpr (std::is_same_v<T, Type>)
      return parser.parseType(list.emplace_back());
    else
      return parser.parseOperand(list.emplace_back());
  };
  if (parseOne())
    return failure();
  if (failed(parser.parseOptionalKeyword("residues")))
    return success();
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseOne);
}

template <typename Range>
static void printWithResidues(OpAsmPrinter &printer, Operation *, Range list) {
  printer << list.front();
  if (list.size() == 1)
    return;
  printer << " residues(";
  llvm::interleaveComma(llvm::drop_begin(list), printer);
  printer << ")";
}

#include "attn/Dialect/Attn/IR/AttnInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "attn/Dialect/Attn/IR/AttentionOps.cpp.inc"

//===----------------------------------------------------------------------===//
// Both directions
//===----------------------------------------------------------------------===//

NamedTensor mlir::attn::likeQ(StringRef name, Value value) {
  using enum Axis;
  return {name, value, {Batch, QueryLength, QueryHeads, KeyDepth}};
}
NamedTensor mlir::attn::likeK(StringRef name, Value value) {
  using enum Axis;
  return {name, value, {Batch, KeyLength, KeyHeads, KeyDepth}};
}
NamedTensor mlir::attn::likeV(StringRef name, Value value) {
  using enum Axis;
  return {name, value, {Batch, KeyLength, KeyHeads, ValueDepth}};
}
NamedTensor mlir::attn::likeOut(StringRef name, Value value) {
  using enum Axis;
  return {name, value, {Batch, QueryLength, QueryHeads, ValueDepth}};
}
NamedTensor mlir::attn::likeLse(StringRef name, Value value) {
  using enum Axis;
  return {name, value, {Batch, QueryHeads, QueryLength}};
}
static NamedTensor nameSinks(Value value) {
  return {"sinks", value, {Axis::QueryHeads}};
}

static NamedTensor nameScales(Value value) {
  // No other tensor shares the length of the tokens' scales.
  if (areTokenScales(value))
    return {"scales", value, {Axis::Batch, Axis::KeyHeads, Axis::Scales}};
  return {"scales", value, {Axis::Scales}};
}
static NamedTensor nameAmaxes(Value value) {
  return {"amaxes", value, {Axis::Amaxes}};
}

/// Whether residues are those of a backward over some of each row's keys.
static bool areOfPart(ValueRange residues) {
  return residues.size() == 2 &&
         cast<ShapedType>(residues[1].getType()).getRank() == 4;
}

static NamedTensor nameMaxScore(Value value) {
  if (value && cast<ShapedType>(value.getType()).getRank() == 3)
    return likeLse("max_score", value);
  return {"max_score", value, {Axis::Batch, Axis::QueryHeads}};
}

static SmallVector<NamedTensor> nameResidues(ValueRange values) {
  using enum Axis;
  SmallVector<NamedTensor> tensors = {
      likeLse("lse_residue", {}),
      likeLse("anchors", {}),
      {"out_residue", {}, {Batch, QueryLength, QueryHeads, ResidueDepth}},
      likeLse("out_step", {})};
  if (areOfPart(values))
    tensors[1] = likeQ("centers", {});
  for (auto [tensor, value] : llvm::zip(tensors, values))
    tensor.value = value;
  return tensors;
}

SmallVector<NamedTensor>
mlir::attn::dropAbsent(SmallVector<NamedTensor> tensors) {
  llvm::erase_if(tensors,
                 [](const NamedTensor &tensor) { return !tensor.value; });
  return tensors;
}

double AttentionOpInterface::getEffectiveScale() {
  if (FloatAttr scale = getScaleAttr())
    return scale.getValueAsDouble();
  return 1 / std::sqrt(getQ().getType().getShape().back());
}

double AttentionOpInterface::getKeptScale() {
  FloatAttr rate = getDropoutRateAttr();
  return rate ? 1 / (1 - rate.getValueAsDouble()) : 1;
}

static LogicalResult verifyTokens(AttentionOpInterface op,
                                  const NamedTensor &tensor) {
  Type expected = op.getQ().getType().getElementType();
  RankedTensorType type = tensor.getType();
  if (op.getScales() && !llvm::is_contained({"q", "k", "v"}, tensor.name)) {
    bool isFactor = tensor.name == "dout";
    if (!isFloat8(type) && (isFactor || type.getElementTypeBitWidth() != 16))
      return op.emitOpError()
             << tensor.name << " has elements of " << type.getElementType()
             << ", but with scales must have FP8"
             << (isFactor ? "" : ", f16 or bf16");
    if (isFloat8(type) && !isFactor && areTokenScales(op.getScales()))
      return op.emitOpError()
             << tensor.name << " has elements of " << type.getElementType()
             << ", but with scales for each token must have f16 or bf16";
  } else if (type.getElementType() != expected &&
             tensor.axes.front() != Axis::Pages) {
    return op.emitOpError()
           << tensor.name << " has elements of " << type.getElementType()
           << ", but q has " << expected;
  }
  if (type.getShape().back() < 1)
    return op.emitOpError()
           << tensor.name << " must have a static, positive head size";
  return success();
}

LogicalResult mlir::attn::verifyHeads(AttentionOpInterface op,
                                      ArrayRef<NamedTensor> tensors) {
  int64_t queryHeads = getStaticSize(tensors, Axis::QueryHeads);
  int64_t keyHeads = getStaticSize(tensors, Axis::KeyHeads);
  if (ShapedType::isDynamicShape({queryHeads, keyHeads}) || queryHeads == 0)
    return success();
  if (keyHeads == 0 || queryHeads % keyHeads != 0)
    return op.emitOpError()
           << "k's " << keyHeads << " heads do not divide q's " << queryHeads;
  IntegerAttr group = op.getGroupSizeAttr();
  if (group && queryHeads / keyHeads % group.getInt() != 0)
    return op.emitOpError()
           << "group_size " << group.getInt() << " does not divide Hq / Hkv, "
           << "which is " << queryHeads / keyHeads;
  return success();
}

static LogicalResult verifyTokenScales(AttentionOpInterface op) {
  bool isForward = isa<ForwardOp>(op);
  int64_t fields = cast<ShapedType>(op.getScales().getType()).getDimSize(2);
  if (fields != kTokenScales && !(isForward && fields == kForwardTokenScales))
    return op.emitOpError()
           << "needs " << kTokenScales << " scales for each token, or "
           << kForwardTokenScales << " in the forward, but has "
           << op.getScales().getType();
  if (isForward == !op.getAmaxes())
    return op.emitOpError("has scales for each token, with which the forward "
                          "gives amaxes like lse, and the backward none");
  return success();
}

static LogicalResult verifyScales(AttentionOpInterface op) {
  bool needsScales = isFloat8(op.getQ().getType());
  if (needsScales && areTokenScales(op.getScales()))
    return verifyTokenScales(op);
  if (needsScales == !op.getScales() || needsScales == !op.getAmaxes())
    return op.emitOpError(
        "needs scales and amaxes if q is FP8, and takes neither otherwise");
  if (!needsScales)
    return success();
  bool isForward = isa<ForwardOp>(op);
  auto getSize = [](Value numbers) {
    return cast<ShapedType>(numbers.getType()).getDimSize(0);
  };
  if (int64_t size = getSize(op.getScales());
      size != kScales && !(isForward && size == kForwardScales))
    return op.emitOpError()
           << "needs " << kScales << " scales, or " << kForwardScales
           << " in the forward, but has " << op.getScales().getType();
  if (int64_t size = isForward ? kForwardAmaxes : kBackwardAmaxes;
      getSize(op.getAmaxes()) != size)
    return op.emitOpError() << "gives " << size << " amaxes, but has "
                            << op.getAmaxes().getType();
  return success();
}

static LogicalResult verifyResidues(AttentionOpInterface op,
                                    RankedTensorType out) {
  ValueRange residues = op.getResidues();
  if (residues.empty())
    return success();
  if (op.getScales())
    return op.emitOpError("is in FP8, which has no residues");
  SmallVector<Type> expected = ForwardOp::getResidueTypes(out);
  if (isa<BackwardOp>(op) && areOfPart(residues))
    expected = {expected.front(), op.getQ().getType()};
  auto fits = [](Value residue, Type type) {
    auto given = cast<ShapedType>(residue.getType());
    return given.getElementType() == getElementTypeOrSelf(type) &&
           succeeded(verifyCompatibleShape(given, type)) &&
           (given.getRank() == 3 || !given.isDynamicDim(3));
  };
  if (!llvm::equal(residues, expected, fits))
    return op.emitOpError("needs no residues, or residues of ") << expected;
  return success();
}

LogicalResult mlir::attn::verifyAttention(AttentionOpInterface op,
                                          RankedTensorType out) {
  if (failed(verifyScales(op)) || failed(verifyResidues(op, out)))
    return failure();
  SmallVector<NamedTensor> tensors = op.getInputTensors();
  tensors.append(op.getResultTensors());
  for (const NamedTensor &tensor : tensors)
    if (tensor.axes.size() == 4 && tensor.axes.back() != Axis::ResidueDepth &&
        failed(verifyTokens(op, tensor)))
      return failure();
  if (failed(verifyStaticSizes(op, tensors)) ||
      failed(verifyHeads(op, tensors)))
    return failure();

  if (!op.getQPosition() != !op.getKvPosition())
    return op.emitOpError("needs both positions or neither");
  if (!op.getFirstBatch() != !op.getFirstHead())
    return op.emitOpError("needs both parts of an origin or neither");
  FloatAttr rate = op.getDropoutRateAttr();
  if (!rate != !op.getKeep())
    return op.emitOpError("needs both a mask and a rate for dropout");
  if (rate && !(rate.getValueAsDouble() >= 0 && rate.getValueAsDouble() < 1))
    return op.emitOpError() << "dropout rate " << rate.getValueAsDouble()
                            << " is not at least 0 and less than 1";
  double scale = op.getEffectiveScale();
  if (!(std::abs(scale) <= std::numeric_limits<float>::max()))
    return op.emitOpError() << "scale " << scale << " is not finite in f32";
  return success();
}

LogicalResult mlir::attn::verifyGrads(Operation *op, ValueRange wrt,
                                      ValueRange grads) {
  if (!llvm::equal(wrt.getTypes(), grads.getTypes()))
    return op->emitOpError(
        "needs a result in 'grads' for each tensor in 'wrt', "
        "of the same type");
  if (DenseSet<Value>(llvm::from_range, wrt).size() != wrt.size())
    return op->emitOpError("lists a tensor twice in 'wrt'");
  return success();
}

void mlir::attn::nameResults(AttentionOpInterface op,
                             OpAsmSetValueNameFn setName) {
  for (const NamedTensor &result : op.getResultTensors())
    setName(result.value, result.name);
}

LogicalResult mlir::attn::reifyShapes(AttentionOpInterface op,
                                      OpBuilder &builder,
                                      ReifiedRankedShapedTypeDims &shapes,
                                      ValueRange wrt) {
  SmallVector<NamedTensor> inputs = op.getInputTensors();
  for (const NamedTensor &result : op.getResultTensors()) {
    SmallVector<OpFoldResult> &shape = shapes.emplace_back();
    for (auto [axis, size] :
         llvm::zip_equal(result.axes, result.getType().getShape())) {
      if (ShapedType::isStatic(size)) {
        shape.push_back(builder.getIndexAttr(size));
        continue;
      }
      Extent source = findExtent(inputs, axis);
      shape.push_back(builder.createOrFold<tensor::DimOp>(
          op.getLoc(), source.tensor->value, source.dim));
    }
  }
  for (Value tensor : wrt)
    shapes.push_back(tensor::getMixedSizes(builder, op.getLoc(), tensor));
  return success();
}

//===----------------------------------------------------------------------===//
// ForwardOp
//===----------------------------------------------------------------------===//

SmallVector<NamedTensor> ForwardOp::getInputTensors() {
  return dropAbsent({likeQ("q", getQ()), likeK("k", getK()), likeV("v", getV()),
                     nameSinks(getSinks()), nameScales(getScales())});
}

SmallVector<NamedTensor> ForwardOp::getResultTensors() {
  SmallVector<NamedTensor> tensors = {
      likeOut("out", getOut()), likeLse("lse", getLse()),
      nameMaxScore(getMaxScore()),
      areTokenScales(getScales()) ? likeLse("amaxes", getAmaxes())
                                  : nameAmaxes(getAmaxes())};
  tensors.append(nameResidues(getResidues()));
  return dropAbsent(tensors);
}

Value ForwardOp::getAmaxes() {
  bool hasAmaxes = !getExtras().empty() &&
                   cast<ShapedType>(getExtras().front().getType()).getRank() ==
                       (areTokenScales(getScales()) ? 3 : 1);
  return hasAmaxes ? getExtras().front() : Value();
}

Value ForwardOp::getMaxScore() {
  if (getExtras().empty())
    return {};
  // One for each row looks like a residue, and is told by their number.
  int64_t rank = cast<ShapedType>(getExtras().front().getType()).getRank();
  bool isOfRows =
      rank == 3 && !getScales() &&
      getExtras().size() == getResidueTypes(getOut().getType()).size() + 1;
  return rank == 2 || isOfRows ? getExtras().front() : Value();
}

ValueRange ForwardOp::getResidues() {
  return getExtras().drop_front(getAmaxes() || getMaxScore() ? 1 : 0);
}

SmallVector<Type> ForwardOp::getResidueTypes(RankedTensorType out) {
  Builder b(out.getContext());
  SmallVector<int64_t> shape(out.getShape());
  auto rows =
      RankedTensorType::get({shape[0], shape[2], shape[1]}, b.getF32Type());
  if (out.getElementTypeBitWidth() > 16)
    return {rows};
  // Kernels take wider rows in pieces, which could not share a step.
  if (shape.back() > 256)
    return {rows, rows.clone(b.getI32Type())};
  // Rows of 16 bytes' multiples suit copy engines.
  shape.back() = llvm::divideCeilSigned(shape.back(), 16) * 16;
  return {rows, rows.clone(b.getI32Type()),
          RankedTensorType::get(shape, b.getI8Type()), rows};
}

LogicalResult ForwardOp::verify() {
  if (getAmaxes() && !getElementTypeOrSelf(getAmaxes()).isF32())
    return emitOpError("needs amaxes of f32");
  if (getMaxScore() && getScales())
    return emitOpError("is in FP8, which has no max_score");
  if (getMaxScore() && !getElementTypeOrSelf(getMaxScore()).isF32())
    return emitOpError("needs a max_score of f32");
  return verifyAttention(*this, getOut().getType());
}

void ForwardOp::getAsmResultNames(OpAsmSetValueNameFn setNameFn) {
  nameResults(*this, setNameFn);
}

LogicalResult
ForwardOp::reifyResultShapes(OpBuilder &builder,
                             ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes);
}

LogicalResult
ForwardOp::inferReturnTypes(MLIRContext *context,
                            std::optional<Location> location, Adaptor adaptor,
                            SmallVectorImpl<Type> &inferredReturnTypes) {
  SmallVector<NamedTensor> inputs = {likeQ("q", adaptor.getQ()),
                                     likeK("k", adaptor.getK()),
                                     likeV("v", adaptor.getV())};
  for (const NamedTensor &input : inputs) {
    auto type = dyn_cast<RankedTensorType>(input.value.getType());
    if (!type || type.getRank() != 4)
      return emitOptionalError(location, input.name, " must be a 4D tensor");
  }
  auto infer = [&](const NamedTensor &result, Type element) {
    auto shape = llvm::map_to_vector(
        result.axes, [&](Axis axis) { return getStaticSize(inputs, axis); });
    inferredReturnTypes.push_back(RankedTensorType::get(shape, element));
  };
  infer(likeOut("out", {}), getElementTypeOrSelf(adaptor.getQ()));
  infer(likeLse("lse", {}), Float32Type::get(context));
  if (areTokenScales(adaptor.getScales()))
    infer(likeLse("amaxes", {}), Float32Type::get(context));
  else if (adaptor.getScales())
    inferredReturnTypes.push_back(
        RankedTensorType::get(kForwardAmaxes, Float32Type::get(context)));
  return success();
}

bool ForwardOp::isCompatibleReturnTypes(TypeRange l, TypeRange r) {
  // The verifier has clearer words for wrong amaxes and residues.
  return succeeded(verifyCompatibleShapes(l.take_front(2), r.take_front(2)));
}

//===----------------------------------------------------------------------===//
// BackwardOp
//===----------------------------------------------------------------------===//

void BackwardOp::build(OpBuilder &builder, OperationState &state,
                       ForwardOp forward, Value dout, Value dlse,
                       ValueRange wrt) {
  Value q = forward.getQ(), k = forward.getK(), v = forward.getV();
  SmallVector<Value> rows = {forward.getLse()};
  llvm::append_range(rows, forward.getResidues());
  build(builder, state, q.getType(), k.getType(), v.getType(),
        /*amaxes=*/Type(), wrt.getTypes(), q, k, v, forward.getOut(), rows,
        dout, dlse, forward.getMask(), forward.getQPosition(),
        forward.getKvPosition(), forward.getFirstBatch(),
        forward.getFirstHead(), forward.getScore(), forward.getSinks(),
        forward.getKeep(), /*scales=*/Value(), forward.getDropoutRateAttr(),
        forward.getScaleAttr(), forward.getGroupSizeAttr(), wrt);
}

SmallVector<NamedTensor> BackwardOp::getInputTensors() {
  SmallVector<NamedTensor> tensors = {
      likeQ("q", getQ()), likeK("k", getK()), likeV("v", getV()),
      likeOut("out", getOut()), likeLse("lse", getLse())};
  tensors.append(nameResidues(getResidues()));
  tensors.append({likeOut("dout", getDout()), likeLse("dlse", getDlse()),
                  nameSinks(getSinks()), nameScales(getScales())});
  return dropAbsent(tensors);
}

TypedValue<RankedTensorType> BackwardOp::getLse() {
  return cast<TypedValue<RankedTensorType>>(getLseAndResidues().front());
}

ValueRange BackwardOp::getResidues() {
  return getLseAndResidues().drop_front();
}

SmallVector<NamedTensor> BackwardOp::getResultTensors() {
  return dropAbsent({likeQ("dq", getDq()), likeK("dk", getDk()),
                     likeV("dv", getDv()), nameAmaxes(getAmaxes())});
}

LogicalResult BackwardOp::verify() {
  if (getLseAndResidues().empty() || getLse().getType().getRank() != 3 ||
      !getLse().getType().getElementType().isF32())
    return emitOpError("needs an lse that is a 3D tensor of f32");
  if (getNumResults() == (getAmaxes() ? 1 : 0))
    return emitOpError("needs at least one of the results dq, dk and dv");
  if (failed(verifyGrads(*this, getWrt(), getGrads())))
    return failure();
  return verifyAttention(*this, getOut().getType());
}

void BackwardOp::getAsmResultNames(OpAsmSetValueNameFn setNameFn) {
  nameResults(*this, setNameFn);
}

LogicalResult BackwardOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  return reifyShapes(*this, builder, reifiedReturnShapes, getWrt());
}

/// Drops a `dlse` of zeros, and the gradients that nothing uses.
LogicalResult BackwardOp::canonicalize(BackwardOp op,
                                       PatternRewriter &rewriter) {
  if (op.getDlse() && matchPattern(op.getDlse(), m_AnyZeroFloat())) {
    rewriter.modifyOpInPlace(op, [&] { op.getDlseMutable().clear(); });
    return success();
  }

  // The amaxes depend on every gradient.
  if (op.getAmaxes() && !op.getAmaxes().use_empty())
    return failure();
  SmallVector<Value> used;
  Properties properties = op.getProperties();
  for (auto [count, gradient] :
       llvm::zip(properties.resultSegmentSizes,
                 std::array{op.getDq(), op.getDk(), op.getDv()})) {
    count = gradient && !gradient.use_empty();
    if (count)
      used.push_back(gradient);
  }
  if (op.getAmaxes() && !used.empty())
    used.push_back(op.getAmaxes());
  SmallVector<Value> wrt;
  for (auto [tensor, gradient] : llvm::zip_equal(op.getWrt(), op.getGrads()))
    if (!gradient.use_empty()) {
      wrt.push_back(tensor);
      used.push_back(gradient);
    }
  properties.resultSegmentSizes.back() = static_cast<int32_t>(wrt.size());
  if (used.empty() || used.size() == op.getNumResults())
    return failure();

  auto pruned = BackwardOp::create(rewriter, op.getLoc(), TypeRange(used),
                                   op.getOperands(), properties);
  pruned.getWrtMutable().assign(wrt);
  pruned->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  rewriter.replaceAllUsesWith(used, pruned.getResults());
  rewriter.eraseOp(op);
  return success();
}
