//===- HostOps.cpp - Programs and launches --------------------------------===//

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/FunctionImplementation.h"

using namespace mlir;
using namespace mlir::attn::tile;

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/HostOps.cpp.inc"

void ProgramOp::build(OpBuilder &builder, OperationState &state, StringRef name,
                      TypeRange arguments, StringRef target) {
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.sym_name = builder.getStringAttr(name);
  properties.function_type =
      TypeAttr::get(builder.getFunctionType(arguments, {}));
  properties.target = builder.getStringAttr(target);
  state.addRegion()->emplaceBlock().addArguments(
      arguments, SmallVector<Location>(arguments.size(), state.location));
}

ParseResult ProgramOp::parse(OpAsmParser &parser, OperationState &result) {
  auto buildType = [](Builder &builder, ArrayRef<Type> arguments,
                      ArrayRef<Type> results,
                      function_interface_impl::VariadicFlag, std::string &) {
    return builder.getFunctionType(arguments, results);
  };
  return function_interface_impl::parseFunctionOp(
      parser, result, /*allowVariadic=*/false,
      getFunctionTypeAttrName(result.name), buildType,
      getArgAttrsAttrName(result.name), getResAttrsAttrName(result.name));
}

void ProgramOp::print(OpAsmPrinter &printer) {
  function_interface_impl::printFunctionOp(
      printer, *this, /*isVariadic=*/false, getFunctionTypeAttrName(),
      getArgAttrsAttrName(), getResAttrsAttrName());
}

LogicalResult WorkspaceOp::verify() {
  MemRefType type = getBuffer().getType();
  if (!type.getLayout().isIdentity())
    return emitOpError("must have the identity layout");
  if (type.getNumDynamicDims() != getSizes().size())
    return emitOpError("needs one size for each dynamic dimension");
  return success();
}

void LaunchOp::build(OpBuilder &builder, OperationState &state,
                     StringRef kernel, Value items, ScheduleAttr schedule) {
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.kernel = builder.getStringAttr(kernel);
  properties.schedule = schedule;
  state.addOperands(items);
  state.addRegion()->emplaceBlock().addArgument(builder.getI32Type(),
                                                state.location);
}

LogicalResult LaunchOp::verify() {
  if (getBody()->getNumArguments() != 1 || !getItem().getType().isInteger(32))
    return emitOpError("body must take one i32, the item");
  return success();
}
