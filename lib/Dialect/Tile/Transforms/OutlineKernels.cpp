//===- OutlineKernels.cpp - Launches to functions and calls ---------------===//

#include "attn/Dialect/Tile/Transforms/HostPasses.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Target/Target.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#include "attn/Dialect/Tile/Transforms/HostPasses.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn::tile;

/// A name that every assembler takes.
static std::string getKernelName(LaunchOp launch) {
  std::string name =
      (launch.getParentOp().getSymName() + "_" + launch.getKernel()).str();
  std::ranges::replace_if(name, [](char c) { return !llvm::isAlnum(c); }, '_');
  return llvm::isAlpha(name.front()) ? name : "k" + name;
}

static bool canBePassed(Type type) {
  return isa<MemRefType, TensorMapType>(type) || type.isIntOrIndex() ||
         type.isF32();
}

static LogicalResult outline(LaunchOp launch, SymbolTable &kernels) {
  applyGuard(launch);
  Region &body = launch.getBodyRegion();
  OpBuilder builder = OpBuilder::atBlockBegin(launch.getBody());
  Location loc = launch.getLoc();

  SetVector<Value> captured;
  getUsedValuesDefinedAbove(body, captured);
  SmallVector<Value> arguments;
  for (Value value : captured) {
    Value inside;
    if (matchPattern(value, m_Constant())) {
      inside = builder.clone(*value.getDefiningOp())->getResult(0);
    } else if (canBePassed(value.getType())) {
      inside = body.addArgument(value.getType(), value.getLoc());
      arguments.push_back(value);
    } else {
      return launch.emitOpError("uses a value of type ")
             << value.getType() << ", which cannot be passed to a kernel";
    }
    replaceAllUsesInRegionWith(value, inside, body);
    if (value.use_empty() && inside.getDefiningOp())
      value.getDefiningOp()->erase();
  }

  const attn::Target *target =
      attn::lookupTarget(launch.getParentOp().getTarget());
  bool isSimulated = target && target->backend == attn::Backend::Host;
  if (launch.getThreads() && !isSimulated) {
    Value block = gpu::BlockIdOp::create(builder, loc, gpu::Dimension::x);
    launch.getItem().replaceAllUsesWith(
        arith::IndexCastOp::create(builder, loc, builder.getI32Type(), block));
    body.eraseArgument(0);
  }
  builder.setInsertionPointToEnd(launch.getBody());
  func::ReturnOp::create(builder, loc);

  auto function = func::FuncOp::create(
      loc, getKernelName(launch),
      builder.getFunctionType(body.getArgumentTypes(), {}));
  function.getBody().takeBody(body);
  function->setDiscardableAttrs(launch->getDiscardableAttrDictionary());
  if (IntegerAttr threads = launch.getThreadsAttr())
    function->setAttr(kThreadsAttr, threads);
  if (IntegerAttr bytes = launch.getSharedBytesAttr())
    function->setAttr(kSharedBytesAttr, bytes);
  StringAttr name = kernels.insert(function);

  builder.setInsertionPoint(launch);
  CallOp::create(builder, loc, name, launch.getItems(), arguments,
                 launch.getThreadsAttr(), launch.getSharedBytesAttr());
  launch.erase();
  return success();
}

namespace {
struct OutlineKernelsPass
    : attn::tile::impl::OutlineKernelsPassBase<OutlineKernelsPass> {
  void runOnOperation() override {
    ProgramOp program = getOperation();
    SymbolTable symbols(program);
    auto module = symbols.lookup<ModuleOp>(ProgramOp::kKernelsName);
    if (!module) {
      module = ModuleOp::create(program.getLoc(), ProgramOp::kKernelsName);
      symbols.insert(module);
    }

    SymbolTable kernels(module);
    for (auto launch : llvm::make_early_inc_range(program.getOps<LaunchOp>()))
      if (failed(outline(launch, kernels)))
        return signalPassFailure();
  }
};
} // namespace
