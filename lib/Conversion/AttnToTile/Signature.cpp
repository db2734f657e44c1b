//===- Signature.cpp - The arguments of a tile program --------------------===//

#include "Signature.h"

#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;
using tile::TileDialect;

BlockArgument Signature::addArgument(StringRef name, Type type) {
  unsigned index = program.getNumArguments();
  (void)program.insertArgument(index, type, {}, program.getLoc());
  program.setArgAttr(index, TileDialect::kNameAttr,
                     StringAttr::get(program.getContext(), name));
  return program.getArgument(index);
}

Value Signature::markWritten(BlockArgument buffer) {
  program.setArgAttr(buffer.getArgNumber(), TileDialect::kWrittenAttr,
                     UnitAttr::get(program.getContext()));
  return buffer;
}

BlockArgument Signature::addBuffer(const NamedTensor &tensor) {
  Builder b(program);
  RankedTensorType type = tensor.getType();
  SmallVector<int64_t> shape(type.getRank(), ShapedType::kDynamic);
  SmallVector<int64_t> strides = shape;
  bool isLoadedInTiles = tensor.axes.size() == 4;
  if (isLoadedInTiles) {
    shape.back() = type.getShape().back();
    strides.back() = 1;
  }
  if (llvm::is_contained(tensor.axes, Axis::PlanFields))
    shape[1] = kPlanFields;
  for (auto [dim, axis] : llvm::enumerate(tensor.axes))
    if (axis == Axis::Scales || axis == Axis::Amaxes)
      shape[dim] = type.getDimSize(dim);
  BlockArgument buffer = addArgument(
      tensor.name,
      MemRefType::get(shape, type.getElementType(),
                      StridedLayoutAttr::get(b.getContext(), 0, strides)));
  if (!isLoadedInTiles)
    return buffer;
  int64_t alignment = tensor.axes.front() == Axis::Pages
                          ? tile::getPoolAlignment(type, target.bufferAlignment)
                          : target.bufferAlignment;
  program.setArgAttr(buffer.getArgNumber(), TileDialect::kAlignmentAttr,
                     b.getI64IntegerAttr(std::max<int64_t>(
                         alignment, type.getElementTypeBitWidth() / 8)));
  return buffer;
}

void Signature::addInputs(ArrayRef<NamedTensor> tensors) {
  for (const NamedTensor &tensor : tensors) {
    bool isShared = !buffers.empty() && buffers.back().name == tensor.name;
    Value buffer = isShared ? buffers.back().value : addBuffer(tensor);
    if (!isShared)
      inputs.push_back(tensor.value);
    buffers.push_back({tensor.name, buffer, tensor.axes});
    unclaimed.emplace_back(tensor.value, buffer);
  }
}

void Signature::addOutputs(ArrayRef<NamedTensor> tensors) {
  for (const NamedTensor &tensor : tensors)
    unclaimed.emplace_back(tensor.value, addOutput(tensor));
}

Value Signature::claim(Value tensor) {
  if (!tensor)
    return {};
  auto *entry = llvm::find_if(
      unclaimed, [&](const auto &other) { return other.first == tensor; });
  assert(entry != unclaimed.end() && "the tensor has no argument");
  Value buffer = entry->second;
  unclaimed.erase(entry);
  return buffer;
}

Value Signature::addOutput(const NamedTensor &tensor) {
  Value buffer = markWritten(addBuffer(tensor));
  buffers.push_back({tensor.name, buffer, tensor.axes});
  return buffer;
}

Value Signature::addIndex(StringRef name, Value index) {
  inputs.push_back(index);
  return addArgument(name, index.getType());
}

static MemRefType getElementwiseType(Value tensor, int64_t lastStride) {
  auto type = cast<RankedTensorType>(tensor.getType());
  SmallVector<int64_t> strides(type.getRank(), ShapedType::kDynamic);
  strides.back() = lastStride;
  return MemRefType::get(type.getShape(), type.getElementType(),
                         StridedLayoutAttr::get(type.getContext(), 0, strides));
}

Value Signature::addElementwise(const NamedTensor &operand) {
  SmallVector<int64_t> open(operand.axes.size(), ShapedType::kDynamic);
  BlockArgument buffer = addArgument(
      operand.name,
      MemRefType::get(open, getElementTypeOrSelf(operand.value),
                      StridedLayoutAttr::get(program.getContext(), 0, open)));
  buffers.push_back({operand.name, buffer, operand.axes});
  if (isa<MemRefType>(operand.value.getType()))
    return markWritten(buffer);
  inputs.push_back(operand.value);
  return buffer;
}

Value Signature::addCapture(StringRef name, Value tensor) {
  // A known last stride saves a wide multiplication for each pair.
  MemRefType type = getElementwiseType(tensor, 1);
  BlockArgument buffer = addArgument(name, type);
  program.setArgAttr(buffer.getArgNumber(), TileDialect::kAlignmentAttr,
                     Builder(program).getI64IntegerAttr(llvm::divideCeilSigned(
                         type.getElementTypeBitWidth(), 8)));
  inputs.push_back(tensor);
  return buffer;
}

Value Signature::addCaptureGradient(StringRef name, Value tensor) {
  return markWritten(
      addArgument(name, getElementwiseType(tensor, ShapedType::kDynamic)));
}

void Signature::allowAnyLayout(Value buffer) {
  auto type = cast<MemRefType>(buffer.getType());
  SmallVector<int64_t> open(type.getRank(), ShapedType::kDynamic);
  buffer.setType(MemRefType::Builder(type).setLayout(
      StridedLayoutAttr::get(type.getContext(), 0, open)));
  program.removeArgAttr(cast<BlockArgument>(buffer).getArgNumber(),
                        TileDialect::kAlignmentAttr);
  program.setFunctionType(FunctionType::get(
      type.getContext(), program.getBody()->getArgumentTypes(), {}));
}
