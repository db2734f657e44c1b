//===- HostCPU.cpp - The processor that `cpu` code is for -----------------===//

#include "attn/Target/HostCPU.h"

#include "attn/Target/Emission.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <mutex>

using namespace mlir;
using namespace mlir::attn;

HostCPU HostCPU::get() {
  HostCPU cpu;
  cpu.name = llvm::sys::Process::GetEnv(kOverride).value_or("");
  if (cpu.name.empty()) {
    cpu.name = llvm::sys::getHostCPUName();
    for (const auto &[feature, isPresent] : llvm::sys::getHostCPUFeatures())
      if (isPresent)
        cpu.features.emplace_back(feature);
  } else if (llvm::X86::parseArchX86(cpu.name, /*Only64Bit=*/true) !=
             llvm::X86::CK_None) {
    SmallVector<StringRef> features;
    llvm::X86::getFeaturesForCPU(cpu.name, features);
    cpu.features.assign(features.begin(), features.end());
  }
  llvm::sort(cpu.features);
  return cpu;
}

bool HostCPU::has(StringRef feature) const {
  return llvm::is_contained(features, feature);
}

/// The loops arrive blocked, unrolled and vectorized, so LLVM only tidies up.
/// Its full pipeline takes several times as long, and gains nothing.
static constexpr StringLiteral kTidyingPasses =
    "function(early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
    "loop-mssa(loop-rotate,licm),simplifycfg,early-cse,adce)";

FailureOr<Code> mlir::attn::emitHostCode(ModuleOp kernels, const Target &,
                                         CodeKind kind) {
  static std::once_flag initialized;
  std::call_once(initialized, [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
  });

  HostCPU cpu = HostCPU::get();
  if (cpu.features.empty())
    return emitError(kernels.getLoc())
           << HostCPU::kOverride << " is '" << cpu.name
           << "', which is no x86-64 processor; try x86-64-v3 or x86-64-v4";
  for (StringRef feature : {"avx2", "fma", "f16c"})
    if (!cpu.has(feature))
      return emitError(kernels.getLoc(), "the cpu target needs ")
             << feature << ", which " << cpu.name << " lacks";

  // The name only tunes: a virtual machine may hide some of its features.
  std::string features = "+" + llvm::join(cpu.features, ",+");
  std::unique_ptr<llvm::TargetMachine> machine = createTargetMachine(
      kernels.getLoc(), llvm::sys::getProcessTriple(), "x86-64", features);
  if (!machine)
    return failure();
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module =
      translateToLLVM(kernels, *machine, context);
  if (!module)
    return failure();
  for (llvm::Function &function : *module) {
    if (function.isDeclaration())
      continue;
    function.addFnAttr("tune-cpu", cpu.name);
    function.addFnAttr(llvm::Attribute::NoUnwind);
  }
  optimize(*module, *machine, kTidyingPasses);
  FailureOr<std::string> bytes = generateCode(
      kernels.getLoc(), *module, *machine, kind == CodeKind::Assembly);
  if (failed(bytes))
    return failure();
  return Code{std::move(*bytes), features};
}
