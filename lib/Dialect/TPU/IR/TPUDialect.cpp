//===- TPUDialect.cpp - The part of Mosaic that we emit -------------------===//

#include "attn/Dialect/TPU/IR/TPUDialect.h"

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tpu;

#include "attn/Dialect/TPU/IR/TPUDialect.cpp.inc"
#include "attn/Dialect/TPU/IR/TPUEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "attn/Dialect/TPU/IR/TPUAttrs.cpp.inc"
#define GET_OP_CLASSES
#include "attn/Dialect/TPU/IR/TPUOps.cpp.inc"

void TPUDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "attn/Dialect/TPU/IR/TPUAttrs.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "attn/Dialect/TPU/IR/TPUOps.cpp.inc"
      >();
}

MemRefType tpu::getBufferType(ArrayRef<int64_t> shape, Type element,
                              MemorySpace space) {
  return MemRefType::get(shape, element, AffineMap(),
                         MemorySpaceAttr::get(element.getContext(), space));
}

bool tpu::livesIn(Type type, MemorySpace space) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && buffer.hasStaticShape() && buffer.getRank() > 0 &&
         buffer.getNumElements() > 0 &&
         buffer ==
             getBufferType(buffer.getShape(), buffer.getElementType(), space);
}

func::FuncOp tpu::lookupKernel(CustomCallOp call) {
  auto program = dyn_cast<tile::ProgramOp>(call->getParentOp());
  if (!program)
    return {};
  auto kernels = dyn_cast_or_null<ModuleOp>(
      SymbolTable::lookupSymbolIn(program, tile::ProgramOp::kKernelsName));
  return kernels ? kernels.lookupSymbol<func::FuncOp>(call.getKernel())
                 : func::FuncOp();
}

ArrayRef<BlockArgument> tpu::getBuffers(func::FuncOp kernel) {
  return kernel.getArguments()
      .drop_front(kernel->getAttrOfType<DenseI64ArrayAttr>(kGridAttr).size())
      .drop_back(kernel->getAttrOfType<IntegerAttr>(kNumScratchAttr).getInt());
}
