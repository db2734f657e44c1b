//===- Files.h - The tools' input and output --------------------*- C++ -*-===//

#ifndef ATTN_LIB_TOOLS_FILES_H
#define ATTN_LIB_TOOLS_FILES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::attn {

void printVersion(raw_ostream &stream);

/// Prints an error that has no place in the IR.
LogicalResult reportError(const Twine &message);
LogicalResult reportError(llvm::Error error);

/// Reads IR from a file, or from "-", without its byte-order mark. Reports a
/// failure and gives null.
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
