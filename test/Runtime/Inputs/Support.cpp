//===- Support.cpp - Shorthands for tests of the C API --------------------===//

#include "Support.h"

AttnArgument buffer(const void *address, AttnType type, const Sizes &sizes,
                    const Sizes &strides) {
  AttnArgument argument = {
      reinterpret_cast<int64_t>(address), type, std::ssize(sizes), {}, {}};
  int64_t dense = 1;
  for (size_t dim = sizes.size(); dim-- > 0; dense *= sizes[dim]) {
    argument.sizes[dim] = sizes[dim];
    argument.strides[dim] = strides.empty() ? dense : strides[dim];
  }
  return argument;
}

AttnArgument scalar(int64_t value) { return {value, ATTN_INDEX, 0, {}, {}}; }

std::string compile(const std::string &source, const char *target) {
  AttnBytes bytes = {};
  EXPECT_TRUE(succeeded(attnCompile(source.data(), source.size(), target,
                                    ATTN_OUTPUT_KERNEL, &bytes)));
  const auto *begin = static_cast<const char *>(bytes.data);
  std::string file(begin, begin + bytes.size);
  attnBytesFree(&bytes);
  return file;
}

testing::AssertionResult failedWith(AttnStatus status, AttnStatus expected,
                                    const std::string &text) {
  std::string message = status ? attnGetLastError() : "";
  return testing::AssertionResult(status == expected &&
                                  message.find(text) != std::string::npos)
         << "status " << status << ": " << message;
}

testing::AssertionResult succeeded(AttnStatus status) {
  return failedWith(status, ATTN_OK, "");
}

Kernel::Kernel(const std::string &file) {
  AttnKernel *loaded = nullptr;
  EXPECT_TRUE(succeeded(attnKernelLoad(file.data(), file.size(), &loaded)));
  kernel.reset(loaded, attnKernelDestroy);
}

static int32_t count(const Arguments &arguments) {
  return static_cast<int32_t>(arguments.size());
}

AttnStatus Kernel::run(const Arguments &arguments,
                       AttnRunOptions &options) const {
  return attnKernelRun(get(), 0, arguments.data(), count(arguments), &options);
}

AttnStatus Kernel::runAndWait(const Arguments &arguments,
                              int64_t threads) const {
  AttnRunOptions options = {};
  options.threads = threads;
  return attnKernelRunAndWait(get(), 0, arguments.data(), count(arguments),
                              &options);
}

int64_t Kernel::getWorkspaceSize(const Arguments &arguments) const {
  AttnRunOptions options = {};
  EXPECT_TRUE(succeeded(attnKernelGetWorkspaceSize(
      get(), 0, arguments.data(), count(arguments), &options)));
  return options.workspaceNeeded;
}
