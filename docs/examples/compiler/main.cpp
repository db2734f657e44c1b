// A compiler of your own, which leaves its attention to attn-mlir.
//
//   my-compiler layer.mlir

#include "attn-c/Runtime.h"
#include "attn/Pipelines/Pipelines.h"
#include "attn/Pipelines/Registration.h"
#include "mlir/ExecutionEngine/CRunnerUtils.h"
#include "mlir/ExecutionEngine/ExecutionEngine.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/InitAllExtensions.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/TargetSelect.h"

using namespace mlir;

static constexpr StringLiteral kOwnPipeline =
    "one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map},"
    "convert-linalg-to-loops, expand-strided-metadata, lower-affine,"
    "convert-scf-to-cf, convert-to-llvm, reconcile-unrealized-casts";

static LogicalResult compile(ModuleOp module) {
  PassManager pm(module.getContext());
  attn::buildAttnPipeline(pm, *attn::lookupTarget("cpu"));
  if (failed(parsePassPipeline(kOwnPipeline, pm)))
    return failure();
  return pm.run(module);
}

static void run(ModuleOp module) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::ExitOnError check("error: ");
  std::unique_ptr<ExecutionEngine> engine =
      check(ExecutionEngine::create(module));
  // The compiled code calls these two functions of the runtime.
  engine->registerSymbols([](llvm::orc::MangleAndInterner mangle) {
    using llvm::orc::ExecutorSymbolDef;
    return llvm::orc::SymbolMap{{mangle("attnRunEmbedded"),
                                 ExecutorSymbolDef::fromPtr(attnRunEmbedded)},
                                {mangle("attnExitOnError"),
                                 ExecutorSymbolDef::fromPtr(attnExitOnError)}};
  });

  float data[] = {1, 0, 0, 1, 1, 1};
  StridedMemRefType<float, 2> x{data, data, 0, {3, 2}, {2, 1}}, y{};
  check(engine->invoke("layer", &y, &x));
  for (int i = 0; i < 3; ++i)
    llvm::outs() << llvm::format("%.3f %.3f\n", y[i][0], y[i][1]);
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  attn::registerDialects(registry);
  registerAllExtensions(registry);
  registerAllPasses();
  MLIRContext context(registry);

  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(argc > 1 ? argv[1] : "-", &context);
  if (!module || failed(compile(*module)))
    return EXIT_FAILURE;
  run(*module);
}
