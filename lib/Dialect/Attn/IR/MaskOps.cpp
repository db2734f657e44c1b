//===- MaskOps.cpp - Masks, as composable values --------------------------===//

#include "attn/Dialect/Attn/IR/AttnDialect.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::attn;

#define GET_OP_CLASSES
#include "attn/Dialect/Attn/IR/MaskOps.cpp.inc"

LogicalResult WindowMaskOp::verify() {
  for (auto [side, size] :
       {std::pair{"left", getLeftAttr()}, std::pair{"right", getRightAttr()}})
    if (size && size.getInt() < 0)
      return emitOpError() << side << " size is " << size.getInt()
                           << ", but cannot be negative; to leave a side "
                              "open, omit it";
  return success();
}

LogicalResult AndMaskOp::verify() {
  if (getMasks().empty())
    return emitOpError("needs at least one mask");
  return success();
}

LogicalResult
PlanOp::reifyResultShapes(OpBuilder &builder,
                          ReifiedRankedShapedTypeDims &reifiedReturnShapes) {
  for (auto [table, length] : {std::pair(getQPlan(), getQLength()),
                               std::pair(getKvPlan(), getKvLength())}) {
    SmallVector<OpFoldResult> &shape = reifiedReturnShapes.emplace_back();
    for (auto [size, given] :
         llvm::zip_equal(table.getType().getShape(),
                         std::array<Value, 3>{getBatch(), nullptr, length}))
      shape.push_back(ShapedType::isStatic(size) ? builder.getIndexAttr(size)
                                                 : OpFoldResult(given));
  }
  return success();
}
