//===- Compile.cpp - attn-compile -----------------------------------------===//

#include "Files.h"
#include "attn/Compiler/Compiler.h"
#include "attn/Tools/Tools.h"
#include "llvm/Support/CommandLine.h"

using namespace mlir;
using namespace mlir::attn;
namespace cl = llvm::cl;

namespace {
struct Options {
  cl::OptionCategory category{"Options"};
  cl::opt<std::string> input{cl::Positional, cl::Required, cl::desc("FILE"),
                             cl::cat(category)};
  cl::opt<std::string> target{"target", cl::desc("The device to compile for"),
                              cl::value_desc("name"), cl::init("cpu"),
                              cl::cat(category)};
  cl::opt<OutputKind> kind{
      "emit", cl::desc("What to write"), cl::init(OutputKind::Kernel),
      cl::values(clEnumValN(OutputKind::Assembly, "asm", "PTX or assembly"),
                 clEnumValN(OutputKind::Object, "object", "A cubin or object"),
                 clEnumValN(OutputKind::Kernel, "kernel",
                            "What the runtime loads (the default)")),
      cl::cat(category)};
  cl::opt<std::string> output{"o", cl::desc("Where to write it"),
                              cl::value_desc("file"), cl::init("-"),
                              cl::cat(category)};
};
} // namespace

static LogicalResult compileFile(const Options &options) {
  const Target *target = lookupTarget(options.target);
  if (!target)
    return reportError(describeUnknownTarget(options.target));
  if (options.kind != OutputKind::Assembly && options.output == "-" &&
      llvm::outs().is_displayed())
    return reportError("the output is binary; name a file for it with -o");

  SourceFile source;
  if (failed(source.parse(options.input)))
    return failure();
  FailureOr<std::string> bytes =
      compile(source.getModule(), *target, options.kind);
  if (failed(bytes))
    return failure();
  return writeFile(options.output, *bytes);
}

int mlir::attn::compileMain(int argc, char **argv) {
  Options options;
  cl::HideUnrelatedOptions(options.category);
  setUpTool();
  cl::ParseCommandLineOptions(argc, argv,
                              "Compiles the attention ops of an MLIR file\n");
  return failed(compileFile(options)) ? EXIT_FAILURE : EXIT_SUCCESS;
}
