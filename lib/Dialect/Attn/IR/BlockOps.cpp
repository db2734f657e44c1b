//===- BlockOps.cpp - Lists of blocks, as masks ---------------------------===//

#include "attn/Dialect/Attn/IR/BlockOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;

#define GET_OP_CLASSES
#include "attn/Dialect/Attn/IR/BlockOps.cpp.inc"

LogicalResult InBlocksOp::verify() {
  ArrayRef<int64_t> shape = getColumns().getType().getShape();
  if (failed(verifyCompatibleShape(getCounts().getType().getShape(),
                                   shape.drop_back())))
    return emitOpError("needs one count for each list of columns");
  if (llvm::is_contained(shape, 0))
    return emitOpError("reads an empty tensor");
  if (getKey() != (*this)->getBlock()->getArguments().back())
    return emitOpError("needs the function's own argument as its key");
  return success();
}

LogicalResult SurveyOp::verify() {
  auto type = cast<RankedTensorType>(getType());
  if (llvm::any_of(type.getShape(), ShapedType::isStatic) ||
      type.getEncoding() || std::ssize(getBlocks()) != type.getRank())
    return emitOpError("needs four numbers of blocks, and a result with "
                       "dynamic sizes and no encoding");
  return success();
}
