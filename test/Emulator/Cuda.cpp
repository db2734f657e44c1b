//===- Cuda.cpp - A CUDA driver whose launches are emulated ---------------===//
//
// Hooks the emulator into the mock driver. A fault ends the process.
//
//===----------------------------------------------------------------------===//

#include "../Runtime/Inputs/MockCuda.h"
#include "Program.h"

using namespace emulator;

/// What a block gets on a consumer card, the least of all that sm_80 serves.
static constexpr unsigned kAmpereSharedBytes = 99 << 10;

static void emulate(const mock::Launch &launch) {
  static llvm::StringMap<std::unique_ptr<Program>> programs;
  llvm::ExitOnError check(launch.function + ": ");
  if (launch.sharedBytes > kAmpereSharedBytes &&
      !llvm::StringRef(launch.code).contains(".target sm_90a"))
    check(llvm::createStringError("needs too much shared memory"));
  std::unique_ptr<Program> &program =
      programs[launch.function + std::string(launch.code)];
  if (!program)
    program = check(Program::recall(launch.code, launch.function));
  check(program->kernels.at(launch.function)
            .launch(static_cast<int>(launch.blocks),
                    static_cast<int>(launch.threads), launch.sharedBytes,
                    launch.parameters));
}

[[gnu::constructor]] static void install() {
  mock::getState().onLaunch = emulate;
  // So that a persistent block has several items even in a small problem.
  mock::getState().hopperProcessors = 2;
}
