//===- Files.cpp - The tools' input and output ----------------------------===//

#include "Files.h"

#include "attn-c/Runtime.h"
#include "attn/Pipelines/Registration.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/WithColor.h"

using namespace mlir;
using namespace mlir::attn;
namespace fs = llvm::sys::fs;

void mlir::attn::printVersion(raw_ostream &stream) {
  stream << "attn-mlir " << attnGetVersion()
         << " (LLVM " LLVM_VERSION_STRING ")\n";
}

LogicalResult mlir::attn::reportError(const Twine &message) {
  llvm::WithColor::error() << message << "\n";
  return failure();
}

LogicalResult mlir::attn::reportError(llvm::Error error) {
  return reportError(toString(std::move(error)));
}

std::unique_ptr<llvm::MemoryBuffer> mlir::attn::readSource(StringRef path) {
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file) {
    (void)reportError(llvm::createFileError(path, file.getError()));
    return nullptr;
  }
  StringRef text = (*file)->getBuffer();
  StringRef name = (*file)->getBufferIdentifier();
  std::string converted;
  if (ArrayRef bytes(text.data(), text.size());
      llvm::hasUTF16ByteOrderMark(bytes) &&
      llvm::convertUTF16ToUTF8String(bytes, converted))
    return llvm::MemoryBuffer::getMemBufferCopy(converted, name);
  if (text.consume_front("\xEF\xBB\xBF"))
    return llvm::MemoryBuffer::getMemBufferCopy(text, name);
  return std::move(*file);
}

static std::error_code writeInPlace(StringRef path, StringRef bytes) {
  std::error_code error;
  llvm::raw_fd_ostream stream(path, error);
  if (error)
    return error;
  stream << bytes;
  stream.flush();
  error = stream.error();
  stream.clear_error();
  return error;
}

static llvm::Error replaceFile(const Twine &path, StringRef bytes) {
  llvm::Expected<fs::TempFile> draft = fs::TempFile::create(path + ".%%%%%%");
  if (!draft)
    return draft.takeError();
  if (std::error_code error = writeInPlace(draft->TmpName, bytes))
    return joinErrors(llvm::errorCodeToError(error), draft->discard());
  return draft->keep(path);
}

LogicalResult mlir::attn::writeFile(StringRef path, StringRef bytes) {
  // Devices, pipes and links must stay what they are.
  fs::file_type type = fs::get_file_type(path, /*Follow=*/false);
  bool isReplaceable = path != "-" && (type == fs::file_type::regular_file ||
                                       type == fs::file_type::status_error);
  llvm::Error error = isReplaceable
                          ? replaceFile(path, bytes)
                          : llvm::errorCodeToError(writeInPlace(path, bytes));
  if (error)
    return reportError(llvm::createFileError(path, std::move(error)));
  return success();
}

SourceFile::SourceFile() : handler(sources, &context) {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
}

LogicalResult SourceFile::parse(StringRef path) {
  std::unique_ptr<llvm::MemoryBuffer> source = readSource(path);
  if (!source)
    return failure();
  sources.AddNewSourceBuffer(std::move(source), SMLoc());
  module = parseSourceFile<ModuleOp>(sources, &context);
  return success(static_cast<bool>(module));
}

StringRef SourceFile::getName(BlockArgument argument) {
  auto loc = dyn_cast<FileLineColLoc>(argument.getLoc());
  unsigned id = sources.getMainFileID();
  const llvm::MemoryBuffer *buffer = sources.getMemoryBuffer(id);
  if (!loc || loc.getFilename() != buffer->getBufferIdentifier())
    return {};
  SMLoc start =
      sources.FindLocForLineAndColumn(id, loc.getLine(), loc.getColumn());
  StringRef text = start.isValid() ? start.getPointer() : "";
  if (!text.consume_front("%"))
    return {};
  return text.take_while(
      [](char c) { return llvm::isAlnum(c) || StringRef("$._-").contains(c); });
}
