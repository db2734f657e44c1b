//===- MergeOps.cpp - Joining attention over parts of keys ----------------===//

#include "attn/Dialect/Attn/IR/MergeOps.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::attn;
using Unresolved = OpAsmParser::UnresolvedOperand;

static ParseResult parsePairs(OpAsmParser &parser,
                              SmallVectorImpl<Unresolved> &firsts,
                              SmallVectorImpl<Unresolved> &seconds) {
  return parser.parseCommaSeparatedList([&] {
    return failure(
        parser.parseLParen() || parser.parseOperand(firsts.emplace_back()) ||
        parser.parseComma() || parser.parseOperand(seconds.emplace_back()) ||
        parser.parseRParen());
  });
}

static void printPairs(OpAsmPrinter &printer, Operation *, OperandRange firsts,
                       OperandRange seconds) {
  llvm::interleaveComma(llvm::zip(firsts, seconds), printer, [&](auto pair) {
    printer << "(" << std::get<0>(pair) << ", " << std::get<1>(pair) << ")";
  });
}

/// One type that a result and all of `operands` have.
static ParseResult parseSharedType(OpAsmParser &parser, Type &type,
                                   SmallVectorImpl<Type> &operandTypes,
                                   ArrayRef<Unresolved> operands) {
  if (parser.parseType(type))
    return failure();
  operandTypes.assign(operands.size(), type);
  return success();
}

static void printSharedType(OpAsmPrinter &printer, Operation *, Type type,
                            TypeRange, OperandRange) {
  printer << type;
}

#include "attn/Dialect/Attn/IR/MergeInterfaces.cpp.inc"

#define GET_OP_CLASSES
#include "attn/Dialect/Attn/IR/MergeOps.cpp.inc"

//===----------------------------------------------------------------------===//
// Both directions
//===----------------------------------------------------------------------===//

static NamedTensor describeTensor(const Twine &name, Value value) {
  using enum Axis;
  StringRef kept = StringAttr::get(value.getContext(), name);
  if (cast<ShapedType>(value.getType()).getRank() == 4)
    return {kept, value, {Batch, QueryLength, QueryHeads, ValueDepth}};
  return {kept, value, {Batch, QueryHeads, QueryLength}};
}

static SmallVector<NamedTensor> describeTensors(ArrayRef<StringRef> names,
                                                ValueRange values) {
  SmallVector<NamedTensor> tensors;
  for (auto [name, value] : llvm::zip_equal(names, values))
    tensors.push_back(describeTensor(name, value));
  return tensors;
}

static LogicalResult verifyShapes(MergeOpInterface op) {
  SmallVector<NamedTensor> results = op.getResultTensors();
  if (results.front().getType().getShape().back() < 1)
    return op.emitOpError("must have a static, positive head size");
  return verifyStaticSizes(op, results);
}

static void nameResults(MergeOpInterface op, OpAsmSetValueNameFn setName) {
  for (const NamedTensor &result : op.getResultTensors())
    setName(result.value, result.name);
}

//===----------------------------------------------------------------------===//
// MergeOp
//===----------------------------------------------------------------------===//

SmallVector<NamedTensor> MergeOp::getInputTensors() {
  SmallVector<NamedTensor> tensors;
  for (auto [n, out] : llvm::enumerate(getPartOuts()))
    tensors.push_back(describeTensor("out" + Twine(n), out));
  for (auto [n, lse] : llvm::enumerate(getPartLses()))
    tensors.push_back(describeTensor("lse" + Twine(n), lse));
  return tensors;
}

SmallVector<NamedTensor> MergeOp::getResultTensors() {
  return describeTensors({"out", "lse"}, getResults());
}

LogicalResult MergeOp::verify() {
  if (getNumOperands() == 0 || getNumOperands() % 2 != 0)
    return emitOpError("needs one or more pairs of out and lse");
  for (auto [out, lse] : llvm::zip_equal(getPartOuts(), getPartLses()))
    if (out.getType() != getOut().getType() ||
        lse.getType() != getLse().getType())
      return emitOpError("needs parts with the types of its results");
  return verifyShapes(*this);
}

void MergeOp::getAsmResultNames(OpAsmSetValueNameFn setNameFn) {
  nameResults(*this, setNameFn);
}

LogicalResult
MergeOp::reifyResultShapes(OpBuilder &builder,
                           ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  for (Value like : {getPartOuts().front(), getPartLses().front()})
    reifiedReturnShapes.push_back(
        tensor::getMixedSizes(builder, getLoc(), like));
  return success();
}

//===----------------------------------------------------------------------===//
// MergeBackwardOp
//===----------------------------------------------------------------------===//

SmallVector<NamedTensor> MergeBackwardOp::getInputTensors() {
  return describeTensors({"part_out", "part_lse", "out", "lse", "dout", "dlse"},
                         getOperands());
}

SmallVector<NamedTensor> MergeBackwardOp::getResultTensors() {
  return describeTensors({"dpart_out", "dpart_lse"}, getResults());
}

LogicalResult MergeBackwardOp::verify() { return verifyShapes(*this); }

void MergeBackwardOp::getAsmResultNames(OpAsmSetValueNameFn setNameFn) {
  nameResults(*this, setNameFn);
}

LogicalResult MergeBackwardOp::reifyResultShapes(
    OpBuilder &builder, ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  for (Value like : {getPartOut(), getPartLse()})
    reifiedReturnShapes.push_back(
        tensor::getMixedSizes(builder, getLoc(), like));
  return success();
}
