//===- Emission.h - From the LLVM dialect to machine code -------*- C++ -*-===//

#ifndef ATTN_TARGET_EMISSION_H
#define ATTN_TARGET_EMISSION_H

#include "attn/Target/Target.h"
#include "mlir/IR/BuiltinOps.h"

#include <memory>
#include <string>

namespace llvm {
class LLVMContext;
class Module;
class TargetMachine;
} // namespace llvm

namespace mlir::attn {

enum class CodeKind : uint8_t {
  Assembly,
  Object,
  /// What the runtime loads: PTX, an AMD code object, or a host object.
  Loadable,
};

struct Code {
  std::string bytes;
  /// What the code needs of a host CPU, in LLVM's words: "+avx2,+fma".
  std::string features;
};

/// Emits `kernels`, a module in the LLVM dialect, with the target's back end.
/// Like everything here, it reports a failure as a diagnostic.
FailureOr<Code> emitCode(ModuleOp kernels, const Target &target, CodeKind kind);

// One function for each back end.

FailureOr<Code> emitHostCode(ModuleOp kernels, const Target &target,
                             CodeKind kind);
FailureOr<Code> emitNVGPUCode(ModuleOp kernels, const Target &target,
                              CodeKind kind);
FailureOr<Code> emitAMDGPUCode(ModuleOp kernels, const Target &target,
                               CodeKind kind);

// The steps that the back ends share.

/// Makes a machine for position-independent code at the highest optimization
/// level; null on failure. The caller has initialized LLVM's back end.
std::unique_ptr<llvm::TargetMachine> createTargetMachine(Location loc,
                                                         StringRef triple,
                                                         StringRef cpu,
                                                         StringRef features);

/// Translates `kernels` to LLVM IR for `machine`; null on failure.
std::unique_ptr<llvm::Module> translateToLLVM(ModuleOp kernels,
                                              llvm::TargetMachine &machine,
                                              llvm::LLVMContext &context);

/// Runs `pipeline`, written as for `opt -passes`, or else LLVM's O3 pipeline.
void optimize(llvm::Module &module, llvm::TargetMachine &machine,
              StringRef pipeline = {});

/// The optimized IR of a module, kept if ATTN_SAVE_IR names a folder.
class SavedIR {
public:
  explicit SavedIR(const llvm::Module &module);

  /// Names the file by the SHA-256 of the `code` that came of the module.
  LogicalResult write(Location loc, StringRef code) const;

private:
  std::string folder, text;
};

/// Generates assembly text, or else an object file.
FailureOr<std::string> generateCode(Location loc, llvm::Module &module,
                                    llvm::TargetMachine &machine,
                                    bool assembly);

/// All these steps in a row.
FailureOr<std::string>
compileWithLLVM(ModuleOp kernels, llvm::TargetMachine &machine, bool assembly);

} // namespace mlir::attn

#endif // ATTN_TARGET_EMISSION_H
