//===- Compiler.cpp - The compiler's C API --------------------------------===//

#include "attn-c/Compiler.h"

#include "attn/Compiler/Compiler.h"
#include "attn/Compiler/Source.h"
#include "attn/Dialect/Attn/Transforms/Legality.h"
#include "attn/Pipelines/Registration.h"
#include "attn/Runtime/Error.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/Memory.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;
using namespace mlir::attn;
using runtime::fail;

/// LLVM ends the process if an allocation fails, so this is asked beforehand.
/// A compilation takes less than half of it.
static bool hasMemoryToCompile(size_t sourceBytes) {
  using llvm::sys::Memory;
  std::error_code error;
  llvm::sys::OwningMemoryBlock room(Memory::allocateMappedMemory(
      (size_t{256} << 20) + 16 * std::min(sourceBytes, kMaxSourceBytes),
      nullptr, Memory::MF_READ | Memory::MF_WRITE, error));
  return !error;
}

/// Parses `source`, checks it against the target, and hands it to `action`.
/// On failure, the diagnostics become the last error.
static AttnStatus
withLegalModule(const char *source, size_t size, const char *targetName,
                function_ref<LogicalResult(ModuleOp, const Target &)> action) {
  if ((!source && size) || !targetName)
    return fail(ATTN_INVALID_ARGUMENT, "'source' or 'target' is null");
  const Target *target = lookupTarget(targetName);
  if (!target)
    return fail(ATTN_UNSUPPORTED, describeUnknownTarget(targetName));
  if (!hasMemoryToCompile(size))
    return fail(ATTN_DEVICE_ERROR, "too little memory is left to compile");
  auto text = prepareSource({source, size}, "<source>");
  if (!text)
    return fail(ATTN_INVALID_ARGUMENT, toString(text.takeError()));

  DialectRegistry registry;
  registerDialects(registry);
  // Threads of our own would not survive the caller's fork.
  MLIRContext context(registry, MLIRContext::Threading::DISABLED);
  context.printOpOnDiagnostic(false);
  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(std::move(*text), SMLoc());
  std::string diagnostics;
  llvm::raw_string_ostream stream(diagnostics);
  SourceMgrDiagnosticHandler handler(sources, &context, stream);

  OwningOpRef<ModuleOp> module = parseSourceFile<ModuleOp>(sources, &context);
  if (!module)
    return fail(ATTN_INVALID_ARGUMENT, diagnostics);
  if (failed(checkLegality(*module, targetName)))
    return fail(ATTN_UNSUPPORTED, diagnostics);
  if (failed(action(*module, *target)))
    return fail(ATTN_INVALID_ARGUMENT, diagnostics);
  return ATTN_OK;
}

AttnStatus attnCompile(const char *source, size_t size, const char *target,
                       AttnOutputKind kind, AttnBytes *output) {
  constexpr OutputKind kKinds[] = {OutputKind::Kernel, OutputKind::Assembly,
                                   OutputKind::Object};
  if (!output)
    return fail(ATTN_INVALID_ARGUMENT, "'output' is null");
  *output = {};
  auto index = static_cast<size_t>(kind);
  if (index >= std::size(kKinds))
    return fail(ATTN_INVALID_ARGUMENT, "there is no kind of output ", index);

  return withLegalModule(
      source, size, target, [&](ModuleOp module, const Target &found) {
        FailureOr<std::string> bytes = compile(module, found, kKinds[index]);
        if (failed(bytes))
          return failure();
        *output = {llvm::safe_malloc(bytes->size()), bytes->size()};
        bytes->copy(static_cast<char *>(output->data), output->size);
        return success();
      });
}

void attnBytesFree(AttnBytes *bytes) {
  if (bytes) {
    std::free(bytes->data);
    *bytes = {};
  }
}

AttnStatus attnCheckSupport(const char *source, size_t size,
                            const char *target) {
  return withLegalModule(source, size, target,
                         [](ModuleOp, const Target &) { return success(); });
}

const char *attnGetTargetName(int32_t index) {
  ArrayRef<Target> targets = getTargets();
  // The names are literals, so they end in a null.
  return index >= 0 && index < std::ssize(targets) ? targets[index].name.data()
                                                   : nullptr;
}
