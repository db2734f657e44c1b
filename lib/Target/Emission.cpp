//===- Emission.cpp - From the LLVM dialect to machine code ---------------===//

#include "attn/Target/Emission.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/SHA256.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;
using namespace mlir::attn;

FailureOr<Code> mlir::attn::emitCode(ModuleOp kernels, const Target &target,
                                     CodeKind kind) {
  switch (target.backend) {
  case Backend::TPU:
    break;
  case Backend::Host:
    return emitHostCode(kernels, target, kind);
  case Backend::NVGPU:
    return emitNVGPUCode(kernels, target, kind);
  case Backend::AMDGPU:
    return emitAMDGPUCode(kernels, target, kind);
  }
  return emitError(kernels.getLoc(), "no emitter for target ") << target.name;
}

std::unique_ptr<llvm::TargetMachine>
mlir::attn::createTargetMachine(Location loc, StringRef triple, StringRef cpu,
                                StringRef features) {
  llvm::Triple parsed(triple);
  std::string error;
  const llvm::Target *target =
      llvm::TargetRegistry::lookupTarget(parsed, error);
  if (!target) {
    emitError(loc, "cannot generate code for ") << triple << ": " << error;
    return nullptr;
  }
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      parsed, cpu, features, llvm::TargetOptions(), llvm::Reloc::PIC_,
      std::nullopt, llvm::CodeGenOptLevel::Aggressive));
}

std::unique_ptr<llvm::Module>
mlir::attn::translateToLLVM(ModuleOp kernels, llvm::TargetMachine &machine,
                            llvm::LLVMContext &context) {
  // The translation takes default alignments from the data layout.
  Builder builder(kernels);
  kernels->setAttr(LLVM::LLVMDialect::getDataLayoutAttrName(),
                   builder.getStringAttr(
                       machine.createDataLayout().getStringRepresentation()));
  kernels->setAttr(LLVM::LLVMDialect::getTargetTripleAttrName(),
                   builder.getStringAttr(machine.getTargetTriple().str()));
  return translateModuleToLLVMIR(kernels, context, "kernels");
}

void mlir::attn::optimize(llvm::Module &module, llvm::TargetMachine &machine,
                          StringRef pipeline) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  llvm::ModulePassManager passes;
  if (pipeline.empty())
    passes = builder.buildPerModuleDefaultPipeline(llvm::OptimizationLevel::O3);
  else
    llvm::cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

namespace {
/// Keeps LLVM's errors, on which its own handler would end the process.
struct ErrorCollector : llvm::DiagnosticHandler {
  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    if (info.getSeverity() == llvm::DS_Error) {
      llvm::raw_string_ostream stream(errors);
      llvm::DiagnosticPrinterRawOStream printer(stream);
      info.print(printer << "\n");
    }
    return true;
  }

  std::string errors;
};
} // namespace

FailureOr<std::string> mlir::attn::generateCode(Location loc,
                                                llvm::Module &module,
                                                llvm::TargetMachine &machine,
                                                bool assembly) {
  auto collector = std::make_unique<ErrorCollector>();
  const std::string &errors = collector->errors;
  module.getContext().setDiagnosticHandler(std::move(collector));

  SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  {
    // The output is complete only once the passes are gone.
    llvm::legacy::PassManager passes;
    if (machine.addPassesToEmitFile(passes, stream, nullptr,
                                    assembly
                                        ? llvm::CodeGenFileType::AssemblyFile
                                        : llvm::CodeGenFileType::ObjectFile))
      return emitError(loc, "LLVM cannot write this kind of file for ")
             << machine.getTargetTriple().str();
    passes.run(module);
  }
  if (!errors.empty())
    return emitError(loc, "LLVM failed to generate code:") << errors;
  return std::string(bytes);
}

SavedIR::SavedIR(const llvm::Module &module)
    : folder(llvm::sys::Process::GetEnv("ATTN_SAVE_IR").value_or("")) {
  if (!folder.empty())
    llvm::raw_string_ostream(text) << module;
}

LogicalResult SavedIR::write(Location loc, StringRef code) const {
  if (folder.empty())
    return success();
  std::string digest =
      llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(code)),
                  /*LowerCase=*/true);
  if (llvm::Error error = llvm::writeToOutput(folder + "/" + digest + ".ll",
                                              [&](raw_ostream &stream) {
                                                stream << text;
                                                return llvm::Error::success();
                                              }))
    return emitError(loc, "cannot save the IR under ATTN_SAVE_IR: ")
           << llvm::toString(std::move(error));
  return success();
}

FailureOr<std::string> mlir::attn::compileWithLLVM(ModuleOp kernels,
                                                   llvm::TargetMachine &machine,
                                                   bool assembly) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> module =
      translateToLLVM(kernels, machine, context);
  if (!module)
    return failure();
  optimize(*module, machine);
  SavedIR saved(*module);
  FailureOr<std::string> code =
      generateCode(kernels.getLoc(), *module, machine, assembly);
  if (failed(code) || failed(saved.write(kernels.getLoc(), *code)))
    return failure();
  return code;
}
