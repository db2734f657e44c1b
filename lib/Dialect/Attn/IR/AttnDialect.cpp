//===- AttnDialect.cpp - The attn dialect and its types -------------------===//

#include "attn/Dialect/Attn/IR/AttnDialect.h"

#include "attn/Dialect/Attn/IR/AnyLayout.h"
#include "attn/Dialect/Attn/IR/BlockOps.h"
#include "attn/Dialect/Attn/IR/CacheOps.h"
#include "attn/Dialect/Attn/IR/MergeOps.h"
#include "attn/Dialect/Attn/IR/QuantizeOps.h"
#include "attn/Dialect/Attn/IR/RowSumOps.h"
#include "attn/Dialect/Attn/IR/TangentOps.h"
#include "attn/Dialect/Attn/IR/TileSizes.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::attn;

#include "attn/Dialect/Attn/IR/AttnDialect.cpp.inc"
#include "attn/Dialect/Attn/IR/AttnEnums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "attn/Dialect/Attn/IR/AttnTypes.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "attn/Dialect/Attn/IR/AttnAttrs.cpp.inc"

namespace {
struct AttnInlinerInterface : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

static LogicalResult verifyTileSizes(Operation *op, Attribute given) {
  auto sizes = dyn_cast<DenseI64ArrayAttr>(given);
  if (!sizes || sizes.size() != 2)
    return op->emitOpError()
           << kTileSizesAttr << " must be an array<i64: QUERIES, KEYS>";
  for (int64_t size : sizes.asArrayRef())
    if (size < 16 || size > 2048 || size % 16 != 0)
      return op->emitOpError() << "has the tile size " << size
                               << ", but needs a multiple of 16 up to 2048";
  return success();
}

LogicalResult mlir::attn::verifyKnownAttributes(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrs()) {
    if (attribute.getName() == kTileSizesAttr &&
        isa<AttentionOpInterface>(op)) {
      if (failed(verifyTileSizes(op, attribute.getValue())))
        return failure();
      continue;
    }
    if (attribute.getName() == kInvariantAttr && isa<ForwardOp, PagedOp>(op) &&
        isa<UnitAttr>(attribute.getValue()))
      continue;
    if (attribute.getName() == kAnyLayoutAttr && isa<PagedOp>(op) &&
        isa<UnitAttr>(attribute.getValue()))
      continue;
    auto [prefix, rest] = attribute.getName().strref().split('.');
    if (rest.empty() || prefix == AttnDialect::getDialectNamespace())
      return op->emitOpError("has an unknown attribute ")
             << attribute.getName()
             << "; it must be one of the op's own, or have the prefix of "
                "another dialect";
  }
  return success();
}

void AttnDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "attn/Dialect/Attn/IR/AttnTypes.cpp.inc"
      >();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "attn/Dialect/Attn/IR/AttnAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "attn/Dialect/Attn/IR/AttentionOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Attn/IR/TangentOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Attn/IR/RowSumOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Attn/IR/QuantizeOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Attn/IR/BlockOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Attn/IR/FunctionOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Attn/IR/MaskOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Attn/IR/CacheOps.cpp.inc"
      ,
#define GET_OP_LIST
#include "attn/Dialect/Attn/IR/MergeOps.cpp.inc"
      >();
  addInterfaces<AttnInlinerInterface>();
}
