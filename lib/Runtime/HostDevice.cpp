//===- HostDevice.cpp - Runs programs on the CPU --------------------------===//

#include "CpuFeatures.h"
#include "Device.h"
#include "ObjectLoader.h"
#include "Simulator.h"
#include "ThreadPool.h"
#include "attn/Runtime/Error.h"

#include <bit>
#include <cstdlib>
#include <cstring>

using namespace mlir::attn::runtime;

namespace {
struct HostExecutable final : Executable {
  explicit HostExecutable(const KernelFile &file) : file(file) {}

  AttnStatus openQueue(const AttnRunOptions &options,
                       std::unique_ptr<Queue> &queue) override;

  const KernelFile &file;
  LoadedObject object;
  /// One for each of the file's functions.
  std::vector<HostKernel> kernels;
};

/// Does each piece of work at once.
class HostQueue final : public Queue {
public:
  HostQueue(const HostExecutable &executable, int64_t threads)
      : executable(executable), threads(threads) {}
  ~HostQueue() override {
    for (void *address : allocations)
      std::free(address);
  }

  int64_t getProcessorCount() const override { return threads; }

  AttnStatus run(const Program &program, const Evaluation &evaluation) override;

  AttnStatus wait() override { return ATTN_OK; }

  bool canAccess(const void *address) const override { return true; }

  AttnStatus allocate(size_t bytes, void *&address) override {
    if (posix_memalign(&address, kWorkspaceAlignment, bytes))
      return fail(ATTN_DEVICE_ERROR, "cannot allocate ", bytes, " bytes");
    allocations.push_back(address);
    return ATTN_OK;
  }

  AttnStatus copy(void *to, const void *from, size_t bytes) override {
    std::memcpy(to, from, bytes);
    return ATTN_OK;
  }

private:
  const HostExecutable &executable;
  int64_t threads;
  std::vector<void *> allocations;
};
} // namespace

AttnStatus HostExecutable::openQueue(const AttnRunOptions &options,
                                     std::unique_ptr<Queue> &queue) {
  constexpr int64_t kMaxThreads = 4096;
  if (options.threads < 0 || options.threads > kMaxThreads)
    return fail(ATTN_INVALID_ARGUMENT, "the thread count is ", options.threads,
                ", expected 0 to ", kMaxThreads);
  queue = std::make_unique<HostQueue>(*this, options.threads ? options.threads
                                                             : getCoreCount());
  return ATTN_OK;
}

AttnStatus HostQueue::run(const Program &program,
                          const Evaluation &evaluation) {
  if (evaluation.zeroedBytes)
    std::memset(std::bit_cast<void *>(evaluation.zeroedAddress), 0,
                evaluation.zeroedBytes);

  std::vector<int64_t> words;
  for (const Launch &launch : program.launches) {
    int64_t items = evaluation.slots[launch.items];
    if (!items)
      continue;
    words.clear();
    for (const Operand &operand : launch.operands)
      words.push_back(evaluation.slots[operand.index]);
    HostKernel kernel = executable.kernels[launch.function];
    const Function &function = executable.file.functions[launch.function];
    if (AttnStatus status =
            launch.threads
                ? simulateBlocks(function.name, kernel, words.data(), items,
                                 function.sharedBytes, launch.threads)
                : runItems(kernel, words.data(), items, function.sharedBytes,
                           threads))
      return status;
  }
  return ATTN_OK;
}

AttnStatus
mlir::attn::runtime::loadForHost(const KernelFile &file,
                                 std::unique_ptr<Executable> &executable) {
  if (AttnStatus status = checkCpuFeatures(file.features))
    return status;
  auto loaded = std::make_unique<HostExecutable>(file);
  if (AttnStatus status = loaded->object.load(file.code))
    return status;
  for (const Function &function : file.functions) {
    void *address = loaded->object.lookup(function.name);
    if (!address)
      return fail(ATTN_INVALID_ARGUMENT, "the kernel's host code lacks '",
                  function.name, "'");
    loaded->kernels.push_back(reinterpret_cast<HostKernel>(address));
  }
  executable = std::move(loaded);
  return ATTN_OK;
}
