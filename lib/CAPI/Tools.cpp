//===- Tools.cpp - The tools, for the wheel's launchers -------------------===//

#include "attn/Tools/Tools.h"

#include "attn-c/Compiler.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/WithColor.h"

using namespace mlir::attn;

int attnToolMain(const char *tool, int argc, char **argv) {
  auto *toolMain = llvm::StringSwitch<int (*)(int, char **)>(tool)
                       .Case("attn-compile", compileMain)
                       .Case("attn-opt", optMain)
                       .Case("attn-run", runMain)
                       .Default(nullptr);
  if (!toolMain || argc < 1 || !argv) {
    llvm::WithColor::error()
        << "attnToolMain needs the name of a tool and its arguments\n";
    return EXIT_FAILURE;
  }
  int status = toolMain(argc, argv);
  llvm::outs().flush();
  return status;
}
