//===- Parsers.cpp - Fuzzes the project's own parsers ---------------------===//
//
// An input's first bytes say which parser it is for. For a long run, repeat the
// last command without `-runs`.
//
// RUN: rm -rf %t && mkdir %t && cd %t && cp -r %S/Inputs corpus
// RUN: cp %S/../Install/Inputs/version-1.kernel corpus
// RUN: attn-fuzz-parsers corpus -seed=1 -runs=3000 -close_fd_mask=2
//
//===----------------------------------------------------------------------===//

#include "Runtime/Arguments.h"
#include "Runtime/Evaluation.h"
#include "Tools/Npy.h"
#include "attn/Compiler/Source.h"
#include "attn/Pipelines/Registration.h"
#include "attn/Runtime/KernelFile.h"
#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/DialectRegistry.h"
#include "llvm/Support/Endian.h"

using namespace mlir;
using namespace mlir::attn;

static void require(bool holds) {
  if (!holds)
    std::abort();
}

static MLIRContext &getContext() {
  static MLIRContext *context = [] {
    DialectRegistry registry;
    registerDialects(registry);
    return new MLIRContext(registry, MLIRContext::Threading::DISABLED);
  }();
  return *context;
}

static void fuzzAttribute(StringRef text) {
  Attribute parsed = parseAttribute(text, &getContext());
  if (!parsed)
    return;
  std::string printed;
  llvm::raw_string_ostream(printed) << parsed;
  require(parseAttribute(printed, &getContext()) == parsed);
}

static void fuzzArray(StringRef bytes) {
  Type elements[] = {BFloat16Type::get(&getContext()),
                     IntegerType::get(&getContext(), 32)};
  for (Type element : elements) {
    llvm::Expected<Array> array = readNpy(bytes, element);
    if (!array) {
      consumeError(array.takeError());
      continue;
    }
    Array again = cantFail(readNpy(cantFail(writeNpy(*array)), element));
    require(again.getType() == array->getType());
  }
}

/// Mends the header, past which a mutation would otherwise never get.
[[clang::no_sanitize("address", "coverage", "undefined")]]
static std::string seal(StringRef bytes) {
  constexpr size_t kSizeAt = 12, kChecksumAt = 20, kPayloadAt = 28;
  std::string file = bytes.str();
  if (file.size() >= kPayloadAt) {
    StringRef payload = bytes.drop_front(kPayloadAt);
    uint64_t hash = 0xcbf29ce484222325;
    for (unsigned char byte : payload.bytes())
      hash = (hash ^ byte) * 0x100000001b3;
    llvm::support::endian::write64le(&file[kSizeAt], payload.size());
    llvm::support::endian::write64le(&file[kChecksumAt], hash);
  }
  return file;
}

/// Evaluates a launch plan, which touches no buffer and runs no code.
static void fuzzPlan(const runtime::Program &program) {
  std::vector<AttnArgument> arguments;
  for (const runtime::Parameter &parameter : program.parameters) {
    AttnArgument argument = {
        1 << 20, parameter.type, std::ssize(parameter.sizes), {}, {}};
    for (auto [dim, size] : llvm::enumerate(parameter.sizes)) {
      argument.sizes[dim] = size == runtime::kAny ? 4 : size;
      argument.strides[dim] = dim + 1 == parameter.sizes.size() ? 1 : 256;
    }
    arguments.push_back(argument);
  }
  runtime::Evaluation evaluation;
  if (runtime::checkArguments(program, arguments) == ATTN_OK)
    runtime::evaluate(program, arguments, 4, {}, evaluation);
}

static void fuzzKernel(StringRef bytes) {
  std::string sealed = seal(bytes);
  runtime::KernelFile file;
  if (runtime::parse(sealed, file) != ATTN_OK)
    return;
  llvm::for_each(file.programs, fuzzPlan);
  if (file.platform != runtime::Platform::Host)
    return;
  AttnKernel *kernel = nullptr;
  attnKernelLoad(sealed.data(), sealed.size(), &kernel);
  attnKernelDestroy(kernel);
}

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)

/// LLVM's allocators poison memory in their headers, and its library, which has
/// no sanitizers, hands that memory out again.
extern "C" const char *__asan_default_options() {
  return "allow_user_poisoning=0";
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  StringRef input(data, size);
  if (input.starts_with("ATTNKRNL"))
    fuzzKernel(input);
  else if (input.starts_with("\x93NUMPY"))
    fuzzArray(input);
  else if (input.starts_with("#attn") || input.starts_with("#tile."))
    fuzzAttribute(input);
  else
    consumeError(prepareSource(input, "input").takeError());
  return 0;
}

// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
