//===- Support.h - Shorthands for tests of the C API ------------*- C++ -*-===//

#ifndef ATTN_TEST_RUNTIME_INPUTS_SUPPORT_H
#define ATTN_TEST_RUNTIME_INPUTS_SUPPORT_H

#include "attn-c/Compiler.h"

#include <gtest/gtest.h>
#include <memory>
#include <string>
#include <vector>

using Sizes = std::vector<int64_t>;
using Arguments = std::vector<AttnArgument>;

/// Row-major unless `strides` are given.
AttnArgument buffer(const void *address, AttnType type, const Sizes &sizes,
                    const Sizes &strides = {});
AttnArgument scalar(int64_t value);

/// A kernel file. Failing to compile fails the test.
std::string compile(const std::string &source, const char *target = "cpu");

/// Whether `status` is `expected`, with `text` in its message.
testing::AssertionResult failedWith(AttnStatus status, AttnStatus expected,
                                    const std::string &text);
testing::AssertionResult succeeded(AttnStatus status);

/// Owns a loaded kernel. Failing to load fails the test.
class Kernel {
public:
  explicit Kernel(const std::string &file);

  AttnKernel *get() const { return kernel.get(); }

  AttnStatus run(const Arguments &arguments, AttnRunOptions &options) const;
  AttnStatus runAndWait(const Arguments &arguments, int64_t threads = 0) const;
  int64_t getWorkspaceSize(const Arguments &arguments) const;

private:
  std::shared_ptr<AttnKernel> kernel;
};

#endif // ATTN_TEST_RUNTIME_INPUTS_SUPPORT_H
