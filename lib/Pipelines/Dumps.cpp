//===- Dumps.cpp - Numbered IR after each pass ----------------------------===//

#include "attn/Pipelines/Dumps.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/ManagedStatic.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"

using namespace mlir;
namespace fs = llvm::sys::fs;

namespace {
struct Options {
  llvm::cl::opt<std::string> folder{
      "attn-dump-ir", llvm::cl::desc("Write numbered IR after each pass"),
      llvm::cl::value_desc("folder")};
};

/// Files are named after passes alone, never after the user's symbols.
class Dumper : public PassInstrumentation {
public:
  Dumper(std::string folder, unsigned number)
      : folder(std::move(folder)), number(number) {}

  void runBeforePass(Pass *, Operation *op) override {
    if (!std::exchange(hasStarted, true))
      dump(op, "input");
  }
  void runAfterPass(Pass *pass, Operation *op) override {
    // The adaptors that run nested pipelines have no name.
    if (!pass->getArgument().empty())
      dump(op, pass->getArgument());
  }

private:
  void dump(Operation *op, StringRef name);

  std::string folder;
  unsigned number;
  bool hasStarted = false;
};
} // namespace

static llvm::ManagedStatic<Options> options;

void Dumper::dump(Operation *op, StringRef name) {
  SmallString<128> path(folder);
  llvm::sys::path::append(path,
                          llvm::formatv("{0,0+3}-{1}.mlir", number++, name));
  llvm::Error error = llvm::writeToOutput(path, [&](raw_ostream &stream) {
    op->print(stream, OpPrintingFlags().useLocalScope());
    stream << "\n";
    return llvm::Error::success();
  });
  if (error)
    emitWarning(op->getLoc(), "cannot dump IR: " + toString(std::move(error)));
}

static unsigned findNextNumber(StringRef folder, std::error_code &error) {
  unsigned next = 0;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    StringRef name = llvm::sys::path::filename(entry->path());
    unsigned number = 0;
    if (name.ends_with(".mlir") && !name.consumeInteger(10, number))
      next = std::max(next, number + 1);
  }
  return next;
}

void mlir::attn::registerDumpOption() { *options; }

LogicalResult mlir::attn::applyDumpOption(PassManager &pm) {
  std::string folder =
      options.isConstructed() && !options->folder.empty()
          ? options->folder.getValue()
          : llvm::sys::Process::GetEnv("ATTN_DUMP_IR").value_or("");
  if (folder.empty())
    return success();
  std::error_code error = fs::create_directories(folder);
  unsigned number = error ? 0 : findNextNumber(folder, error);
  if (error)
    return emitError(UnknownLoc::get(pm.getContext()))
           << "cannot dump IR into '" << folder << "': " << error.message();
  pm.getContext()->disableMultithreading();
  pm.addInstrumentation(std::make_unique<Dumper>(folder, number));
  return success();
}
