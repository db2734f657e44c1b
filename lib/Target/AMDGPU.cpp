//===- AMDGPU.cpp - Assembly and code objects for AMD GPUs ----------------===//

#include "attn/Target/Emission.h"
#include "lld/Common/Driver.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <csignal>
#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace mlir;
using namespace mlir::attn;

/// Stands for the functions of LLVM's that lld calls but must not reach; see
/// LinkLLD.cmake.
extern "C" LLVM_LIBRARY_VISIBILITY void attnDoNothing() {}

static void (*getHandler(int signal))(int) {
  struct sigaction action = {};
  sigaction(signal, nullptr, &action);
  return action.sa_handler;
}

/// HIP loads shared objects.
static FailureOr<std::string> link(Location loc, StringRef object) {
  SmallString<128> input, output;
  llvm::FileRemover removers[2];
  for (auto [path, remover] :
       llvm::zip_equal(std::array{&input, &output}, removers)) {
    if (std::error_code error =
            llvm::sys::fs::createTemporaryFile("attn", "", *path))
      return emitError(loc, "cannot create a temporary file: ")
             << error.message();
    remover.setFile(*path);
  }
  std::error_code error;
  llvm::raw_fd_ostream stream(input, error);
  stream << object;
  stream.close();
  if (error = stream.error(); error) {
    stream.clear_error();
    return emitError(loc, "cannot write ") << input << ": " << error.message();
  }

  // The linker keeps its state in globals, and threads of its own would not
  // survive the caller's fork.
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  std::string log;
  llvm::raw_string_ostream logStream(log);
  auto *handler = getHandler(SIGUSR1);
  lld::Result result = lld::lldMain(
      {"ld.lld", "--threads=1", "--no-undefined", "--no-mmap-output-file",
       "-shared", input.c_str(), "-o", output.c_str()},
      logStream, logStream, {{lld::Gnu, lld::elf::link}});
  // To clean up its output, it takes over the process's signals for good.
  if (getHandler(SIGUSR1) != handler)
    llvm::sys::unregisterHandlers();
  auto linked = llvm::MemoryBuffer::getFile(output);
  if (result.retCode != 0 || !linked)
    return emitError(loc, "cannot link the code object: ") << log;
  return (*linked)->getBuffer().str();
}

/// Steers the back end away from two ways in which it runs out of registers.
static void spareRegisters(llvm::Function &kernel) {
  // This keeps it from loading neighbouring arguments as one tuple, which stays
  // whole for as long as any part is needed.
  kernel.addFnAttr(llvm::Attribute::NoImplicitFloat);
  // The default scheduler underestimates the registers that wide loads take,
  // and so spills in a kernel that is held to fewer than it could have.
  if (kernel.hasFnAttribute("amdgpu-waves-per-eu"))
    kernel.addFnAttr("amdgpu-sched-strategy", "iterative-maxocc");
}

FailureOr<Code> mlir::attn::emitAMDGPUCode(ModuleOp kernels,
                                           const Target &target,
                                           CodeKind kind) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeAMDGPUTargetInfo();
    LLVMInitializeAMDGPUTarget();
    LLVMInitializeAMDGPUTargetMC();
    LLVMInitializeAMDGPUAsmPrinter();
  });
  Location loc = kernels.getLoc();
  std::unique_ptr<llvm::TargetMachine> machine =
      createTargetMachine(loc, "amdgcn-amd-amdhsa", target.name, "");
  if (!machine)
    return failure();
  // The highest level merges a scalar's copies at the end of a branch that only
  // some lanes take. It then counts as a vector, and each access through a
  // descriptor made from it becomes a loop over the lanes.
  machine->setOptLevel(llvm::CodeGenOptLevel::Default);
  machine->Options.MCOptions.AsmVerbose = true;
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module =
      translateToLLVM(kernels, *machine, context);
  if (!module)
    return failure();
  // Every release of ROCm 6 and 7 loads this version.
  module->addModuleFlag(llvm::Module::Error, "amdhsa_code_object_version", 500);
  optimize(*module, *machine);
  for (llvm::Function &kernel : *module)
    if (!kernel.isDeclaration())
      spareRegisters(kernel);

  SavedIR saved(*module);
  bool isAssembly = kind == CodeKind::Assembly;
  FailureOr<std::string> code =
      generateCode(loc, *module, *machine, isAssembly);
  if (succeeded(code) && !isAssembly)
    code = link(loc, *code);
  if (failed(code) || failed(saved.write(loc, *code)))
    return failure();
  return Code{std::move(*code), {}};
}
