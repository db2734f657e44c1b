//===- Files.h - The tools' input and output --------------------*- C++ -*-===//

#ifndef ATTN_LIB_TOOLS_FILES_H
#define ATTN_LIB_TOOLS_FILES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::attn {

/// Adds the options that all tools share, and turns what would abort the
/// process, such as a lack of memory, into an error.
void setUpTool();

/// Prints an error that has no place in the IR.
LogicalResult reportError(const Twine &message);
LogicalResult reportError(llvm::Error error);

/// Reads a file, a pipe or "-", but no more than `limit` bytes of it.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> readFile(StringRef path,
                                                             size_t limit);

/// Reads IR, as `prepareSource` leaves it. Reports a failure and gives null.
std::unique_ptr<llvm::MemoryBuffer> readSource(StringRef path);

/// Writes a file, or "-". A failure leaves an existing file as it was.
LogicalResult writeFile(StringRef path, StringRef bytes);

/// A parsed file, whose diagnostics are printed with their source lines.
class SourceFile {
public:
  SourceFile();

  LogicalResult parse(StringRef path);
  ModuleOp getModule() { return *module; }

  /// An argument's name in the text, without its `%`; empty if unknown.
  StringRef getName(BlockArgument argument);

private:
  MLIRContext context;
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler handler;
  OwningOpRef<ModuleOp> module;
};

} // namespace mlir::attn

#endif // ATTN_LIB_TOOLS_FILES_H
