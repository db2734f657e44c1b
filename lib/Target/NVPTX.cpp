//===- NVPTX.cpp - PTX and cubins -----------------------------------------===//

#include "attn/Target/Emission.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace mlir;
using namespace mlir::attn;
namespace fs = llvm::sys::fs;

/// ATTN_PTXAS is how the Python launchers name the one in NVIDIA's wheel.
static std::optional<std::string> findAssembler() {
  if (llvm::ErrorOr<std::string> path = llvm::sys::findProgramByName("ptxas"))
    return *path;
  return llvm::sys::Process::GetEnv("ATTN_PTXAS");
}

static FailureOr<std::string> assemble(Location loc, StringRef ptx,
                                       const Target &target) {
  std::optional<std::string> ptxas = findAssembler();
  if (!ptxas)
    return emitError(loc, "an object for ")
           << target.name
           << " needs ptxas: put it on PATH, name it in ATTN_PTXAS, or run "
              "`pip install nvidia-cuda-nvcc`";

  SmallString<128> source, object, log;
  llvm::FileRemover removers[3];
  for (auto [path, remover] :
       llvm::zip_equal(std::array{&source, &object, &log}, removers)) {
    if (std::error_code error = fs::createTemporaryFile("attn", "", *path))
      return emitError(loc, "cannot create a temporary file: ")
             << error.message();
    remover.setFile(*path);
  }
  if (llvm::Error error = llvm::writeToOutput(source, [&](raw_ostream &stream) {
        stream << ptx;
        return llvm::Error::success();
      }))
    return emitError(loc, llvm::toString(std::move(error)));

  std::string problem;
  int status = llvm::sys::ExecuteAndWait(
      *ptxas, {*ptxas, "-arch", target.name, source, "-o", object},
      std::nullopt, {StringRef(), log.str(), log.str()}, 0, 0, &problem);
  auto output = llvm::MemoryBuffer::getFile(status == 0 ? object : log);
  if (status != 0 || !output)
    return emitError(loc, "ptxas failed: ")
           << problem << (output ? (*output)->getBuffer() : "");
  return (*output)->getBuffer().str();
}

FailureOr<Code> mlir::attn::emitNVGPUCode(ModuleOp kernels,
                                          const Target &target, CodeKind kind) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  std::string version = "+ptx" + std::to_string(target.ptxVersion);
  std::unique_ptr<llvm::TargetMachine> machine = createTargetMachine(
      kernels.getLoc(), "nvptx64-nvidia-cuda", target.name, version);
  if (!machine)
    return failure();
  FailureOr<std::string> code =
      compileWithLLVM(kernels, *machine, /*assembly=*/true);
  // Either all the kernels wait for their predecessors, or none does.
  bool wait = succeeded(code) && StringRef(*code).contains("griddepcontrol");
  if (succeeded(code) && kind == CodeKind::Object)
    code = assemble(kernels.getLoc(), *code, target);
  if (failed(code))
    return failure();
  return Code{std::move(*code), wait ? "+griddepcontrol" : ""};
}
