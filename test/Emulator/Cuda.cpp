//===- Cuda.cpp - A CUDA driver whose launches are emulated ---------------===//
//
// Hooks the emulator into the mock driver. A fault fails the launch. The first
// GPU is an H100, or a B200 if ATTN_EMULATED_GPU says so.
//
//===----------------------------------------------------------------------===//

#include "../Runtime/Inputs/MockCuda.h"
#include "Program.h"

using namespace emulator;

/// What a block gets on a consumer card, the least of all that sm_80 serves,
/// and on the GPUs of the other targets.
static constexpr size_t kAmpereSharedBytes = 99 << 10, kSharedBytes = 227 << 10;

static llvm::Error emulate(const mock::Launch &launch) {
  llvm::StringRef code = launch.code;
  bool isBlackwell = mock::getState().isBlackwell;
  if (code.contains(isBlackwell ? ".target sm_90a" : ".target sm_100"))
    return llvm::createStringError("is for another GPU");

  static llvm::StringMap<std::unique_ptr<Program>> programs;
  std::string path = Program::findSavedIR(code);
  std::unique_ptr<Program> &program = programs[launch.function + path];
  if (!program)
    if (llvm::Error error =
            Program::load(path, isBlackwell ? kBlackwell : kHopper,
                          launch.function)
                .moveInto(program))
      return error;
  const Kernel &kernel = program->kernels.at(launch.function);
  if (code.contains(".target sm_8")
          ? launch.sharedBytes > kAmpereSharedBytes
          : kernel.staticBytes + launch.sharedBytes > kSharedBytes)
    return llvm::createStringError("needs too much shared memory");
  if (llvm::Error error = kernel.launch(static_cast<int>(launch.blocks),
                                        static_cast<int>(launch.threads),
                                        launch.sharedBytes, launch.parameters))
    return llvm::createFileError(path, std::move(error));
  return llvm::Error::success();
}

[[gnu::constructor]] static void install() {
  mock::State &state = mock::getState();
  state.onLaunch = [&state](const mock::Launch &launch) {
    state.launchError.clear();
    if (llvm::Error error = emulate(launch))
      state.launchError = launch.function + ": " + toString(std::move(error));
  };
  state.isBlackwell =
      llvm::StringRef(std::getenv("ATTN_EMULATED_GPU")) == "B200";
  // So that a persistent block has several items even in a small problem.
  const char *processors = std::getenv("ATTN_EMULATED_PROCESSORS");
  state.hopperProcessors = processors ? std::stoi(processors) : 2;
}
