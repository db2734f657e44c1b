//===- CudaDevice.cpp - Runs programs on NVIDIA GPUs ----------------------===//

#include "CudaDriver.h"
#include "Device.h"
#include "attn/Runtime/Error.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <list>
#include <mutex>

using namespace mlir::attn::runtime;
using namespace mlir::attn::runtime::cuda;

namespace {
/// Makes a context of a device current, and then restores the thread's own.
class ContextScope {
public:
  ~ContextScope() {
    if (isPushed)
      getDriver().ctxPopCurrent(&context);
  }

  AttnStatus enter(const Device &device);

  /// Unlike a context's address, this is never reused.
  unsigned long long getId() const { return id; }

private:
  Context context = nullptr;
  unsigned long long id = 0;
  bool isPushed = false;
};

/// The file's code in one context.
struct LoadedModule {
  const Device *device = nullptr;
  unsigned long long contextId = 0;
  Module module = nullptr;
  /// One for each of the file's functions.
  std::vector<Kernel> kernels;
};

class CudaExecutable final : public Executable {
public:
  CudaExecutable(const KernelFile &file, int capability)
      : file(file), capability(capability) {}
  ~CudaExecutable() override;

  std::optional<int> findDevice(const void *address) const override;
  int getCurrentDevice() const override;

  AttnStatus openQueue(const AttnRunOptions &options,
                       std::unique_ptr<Queue> &queue) override;

  /// Loads the code into the current context, if this is its first use there.
  AttnStatus getModule(const Device &device, unsigned long long contextId,
                       const LoadedModule *&module);

  const KernelFile &file;

private:
  AttnStatus load(LoadedModule &loaded) const;

  int capability;
  std::mutex mutex;
  std::list<LoadedModule> modules;
};

class CudaQueue final : public Queue {
public:
  CudaQueue(CudaExecutable &executable, const Device &device, Stream stream)
      : executable(executable), device(device), stream(stream) {}
  ~CudaQueue() override {
    for (uint64_t address : allocations)
      driver.memFree(address);
  }

  AttnStatus open() { return scope.enter(device); }

  int64_t getProcessorCount() const override { return device.processorCount; }

  AttnStatus prepare() override {
    const LoadedModule *module = nullptr;
    return executable.getModule(device, scope.getId(), module);
  }

  AttnStatus run(const Program &program, const Evaluation &evaluation) override;

  AttnStatus wait() override {
    return driver.check(driver.streamSynchronize(stream),
                        "finish the launches");
  }

  AttnStatus waitForDevice() override {
    return driver.check(driver.ctxSynchronize(), "finish the earlier work");
  }

  bool isCapturing() const override {
    int status = 0;
    return !driver.streamIsCapturing(stream, &status) && status;
  }

  bool canAccess(const void *address) const override {
    constexpr int kMemoryType = 2;
    constexpr unsigned kDeviceMemory = 2;
    unsigned type = 0;
    return !driver.pointerGetAttribute(&type, kMemoryType,
                                       reinterpret_cast<uint64_t>(address)) &&
           type == kDeviceMemory;
  }

  AttnStatus allocate(size_t bytes, void *&address) override {
    uint64_t allocation = 0;
    if (Result result = driver.memAlloc(&allocation, bytes))
      return driver.report(result, "allocate " + std::to_string(bytes) +
                                       " bytes on the GPU");
    address = std::bit_cast<void *>(allocations.emplace_back(allocation));
    return ATTN_OK;
  }

  AttnStatus copy(void *to, const void *from, size_t bytes) override {
    return driver.check(driver.memcpyAsync(reinterpret_cast<uint64_t>(to),
                                           reinterpret_cast<uint64_t>(from),
                                           bytes, stream),
                        "copy a buffer");
  }

private:
  const Driver &driver = getDriver();
  CudaExecutable &executable;
  const Device &device;
  Stream stream;
  ContextScope scope;
  std::vector<uint64_t> allocations;
};
} // namespace

AttnStatus ContextScope::enter(const Device &device) {
  const Driver &driver = getDriver();
  int current = 0;
  if (driver.ctxGetCurrent(&context) || !context ||
      driver.ctxGetDevice(&current) || current != device.handle) {
    context = device.primaryContext;
    if (!context) {
      if (Result result =
              driver.devicePrimaryCtxRetain(&context, device.handle))
        return driver.report(result, "open the GPU's primary context");
      device.primaryContext = context;
    }
    if (Result result = driver.ctxPushCurrent(context))
      return driver.report(result, "make the GPU's context current");
    isPushed = true;
  }
  return driver.check(driver.ctxGetId(context, &id), "identify the context");
}

CudaExecutable::~CudaExecutable() {
  for (const LoadedModule &loaded : modules) {
    // A context that cannot be reached may be gone, and its modules with it.
    const Driver &driver = getDriver();
    int current = 0;
    bool isCurrent =
        !driver.ctxGetDevice(&current) && current == loaded.device->handle;
    if (!isCurrent && !loaded.device->primaryContext)
      continue;
    RelaxedCapture relaxed(getDriver().threadExchangeStreamCaptureMode);
    ContextScope scope;
    if (!scope.enter(*loaded.device) && scope.getId() == loaded.contextId)
      driver.moduleUnload(loaded.module);
  }
}

std::optional<int> CudaExecutable::findDevice(const void *address) const {
  constexpr int kDeviceOrdinal = 9;
  const Driver &driver = getDriver();
  int device = 0;
  if (driver.devices.empty() ||
      driver.pointerGetAttribute(&device, kDeviceOrdinal,
                                 reinterpret_cast<uint64_t>(address)))
    return std::nullopt;
  return device;
}

int CudaExecutable::getCurrentDevice() const {
  const Driver &driver = getDriver();
  int device = 0;
  return driver.devices.empty() || driver.ctxGetDevice(&device) ? 0 : device;
}

AttnStatus CudaExecutable::openQueue(const AttnRunOptions &options,
                                     std::unique_ptr<Queue> &queue) {
  const Device *device = nullptr;
  if (AttnStatus status = getDriver().findDevice(options.device, device))
    return status;
  // The suffix `a` names one chip, and `f` the chips of one major version.
  if (device->capability < capability ||
      (file.target.ends_with('a') && device->capability != capability) ||
      (file.target.ends_with('f') &&
       device->capability / 10 != capability / 10))
    return fail(ATTN_UNSUPPORTED, "code for ", file.target,
                " cannot run on GPU ", options.device, " (", device->name,
                ", sm_", device->capability, ")");

  auto opened = std::make_unique<CudaQueue>(*this, *device, options.stream);
  if (AttnStatus status = opened->open())
    return status;
  queue = std::move(opened);
  return ATTN_OK;
}

AttnStatus CudaExecutable::load(LoadedModule &loaded) const {
  constexpr int kErrorLog = 5, kErrorLogSize = 6, kMaxDynamicSharedBytes = 8;
  const Driver &driver = getDriver();
  char log[4096] = {};
  int options[] = {kErrorLog, kErrorLogSize};
  void *values[] = {log, std::bit_cast<void *>(sizeof(log) - 1)};
  Module module = nullptr;
  if (Result result = driver.moduleLoadDataEx(
          &module, file.code.c_str(), std::size(options), options, values)) {
    AttnStatus status = driver.report(result, "load the kernels");
    return fail(status, getLastError(), log[0] ? "\n" : "", log);
  }

  for (const Function &function : file.functions) {
    Kernel &kernel = loaded.kernels.emplace_back();
    Result result =
        driver.moduleGetFunction(&kernel, module, function.name.c_str());
    if (!result && function.sharedBytes)
      result = driver.funcSetAttribute(kernel, kMaxDynamicSharedBytes,
                                       static_cast<int>(function.sharedBytes));
    if (result) {
      driver.moduleUnload(module);
      return driver.report(result, "prepare '" + function.name + "' with " +
                                       std::to_string(function.sharedBytes) +
                                       " bytes of shared memory");
    }
  }
  loaded.module = module;
  return ATTN_OK;
}

AttnStatus CudaExecutable::getModule(const Device &device,
                                     unsigned long long contextId,
                                     const LoadedModule *&module) {
  std::scoped_lock lock(mutex);
  auto found = std::ranges::find(modules, contextId, &LoadedModule::contextId);
  if (found == modules.end()) {
    RelaxedCapture relaxed(getDriver().threadExchangeStreamCaptureMode);
    LoadedModule loaded{&device, contextId, nullptr, {}};
    if (AttnStatus status = load(loaded))
      return status;
    found = modules.insert(found, std::move(loaded));
  }
  module = &*found;
  return ATTN_OK;
}

/// Drivers up to CUDA 13.1 mark even a small tensor as one that Blackwell's
/// copy engine may address beyond, which can fault. `bytes` is the tensor's
/// span.
static void mendMap(const Device &device, uint64_t bytes,
                    EncodedTensorMap &encoded) {
  constexpr int kBlackwell = 100, kLastFaultyDriver = 13010, kLargeBit = 85;
  constexpr uint64_t kLargeBytes = 128 << 10;
  if (device.capability >= kBlackwell &&
      getDriver().version <= kLastFaultyDriver && bytes < kLargeBytes)
    encoded.opaque[kLargeBit / 64] &= ~(uint64_t{1} << kLargeBit % 64);
}

static AttnStatus encode(const Device &device, const TensorMap &map,
                         const std::vector<int64_t> &slots,
                         EncodedTensorMap &encoded) {
  // Copies only move bits, so unsigned integers stand for every type.
  constexpr int kTypeByLog2Bytes[] = {0, 1, 2, 4};
  constexpr int kSwizzleByHalfLines[] = {0, 2, 3};
  constexpr int kNoInterleave = 0, kPromote128 = 2;
  constexpr int kFillZeros = 0;
  constexpr uint64_t kGranule = 16;
  constexpr uint32_t kSteps[kMaxTensorMapRank] = {1, 1, 1, 1, 1};

  // The driver's lists run innermost first, and its strides count bytes.
  uint64_t sizes[kMaxTensorMapRank] = {}, strides[kMaxTensorMapRank] = {};
  uint32_t box[kMaxTensorMapRank] = {};
  size_t rank = map.box.size();
  auto address = static_cast<uint64_t>(slots[map.address]);
  uint64_t span = map.elementBytes;
  bool isReadable = address % kGranule == 0;
  for (size_t i = 0; i < rank; ++i) {
    size_t dim = rank - 1 - i;
    int64_t stride = slots[map.strides[dim]];
    sizes[i] = slots[map.sizes[dim]];
    box[i] = map.box[dim];
    if (sizes[i] != 1) {
      strides[i] = static_cast<uint64_t>(stride) * map.elementBytes;
      span += (sizes[i] - 1) * strides[i];
      isReadable &= i ? stride > 0 && strides[i] % kGranule == 0 : stride == 1;
    } else if (i) {
      // The caller's stride means nothing, but the driver checks it.
      strides[i] = (strides[i - 1] * sizes[i - 1] + kGranule - 1) & -kGranule;
    } else {
      strides[i] = map.elementBytes;
    }
  }
  if (!isReadable)
    return fail(ATTN_INVALID_ARGUMENT,
                "a buffer that the copy engine moves needs a last stride of 1, "
                "and an address and positive outer strides that are multiples "
                "of 16 bytes");

  const Driver &driver = getDriver();
  Result result = driver.tensorMapEncodeTiled(
      &encoded, kTypeByLog2Bytes[std::countr_zero(map.elementBytes)], rank,
      std::bit_cast<void *>(address), sizes, strides + 1, box, kSteps,
      kNoInterleave, kSwizzleByHalfLines[map.swizzleBytes / 64], kPromote128,
      kFillZeros);
  if (!result) {
    mendMap(device, span, encoded);
    return ATTN_OK;
  }
  std::string action = "encode a tensor map with (size, byte stride, box)";
  for (size_t i = rank; i-- > 0;)
    action += " (" + std::to_string(sizes[i]) + ", " +
              std::to_string(strides[i]) + ", " + std::to_string(box[i]) + ")";
  return driver.report(result, action);
}

AttnStatus CudaQueue::run(const Program &program,
                          const Evaluation &evaluation) {
  const std::vector<int64_t> &slots = evaluation.slots;
  const LoadedModule *module = nullptr;
  if (AttnStatus status = executable.getModule(device, scope.getId(), module))
    return status;

  // The maps come first, so that a bad one leaves the stream untouched.
  std::vector<EncodedTensorMap> maps(program.tensorMaps.size());
  std::vector<bool> isEncoded(maps.size());
  for (const Launch &launch : program.launches) {
    if (!slots[launch.items])
      continue;
    for (auto [isTensorMap, index] : launch.operands) {
      if (!isTensorMap || isEncoded[index])
        continue;
      if (AttnStatus status =
              encode(device, program.tensorMaps[index], slots, maps[index]))
        return status;
      isEncoded[index] = true;
    }
  }

  if (evaluation.zeroedBytes)
    if (Result result = driver.memsetD32Async(
            evaluation.zeroedAddress, 0, evaluation.zeroedBytes / 4, stream))
      return driver.report(result, "clear the workspace");

  static constexpr LaunchAttribute kStartsEarly = {6, {1}};
  bool startsEarly = false;
  std::vector<void *> parameters;
  for (const Launch &launch : program.launches) {
    if (!slots[launch.items])
      continue;
    // The driver copies as many of a slot's low bytes as the parameter has.
    parameters.clear();
    parameters.reserve(launch.operands.size());
    for (auto [isTensorMap, index] : launch.operands)
      parameters.push_back(isTensorMap ? static_cast<void *>(&maps[index])
                                       : const_cast<int64_t *>(&slots[index]));
    const Function &function = executable.file.functions[launch.function];
    LaunchConfig config{{static_cast<unsigned>(slots[launch.items]), 1, 1},
                        {launch.threads, 1, 1},
                        function.sharedBytes,
                        stream,
                        &kStartsEarly,
                        startsEarly};
    // The first launch follows work that is not ours.
    startsEarly = executable.file.features == "+griddepcontrol";
    if (Result result =
            driver.launchKernelEx(&config, module->kernels[launch.function],
                                  parameters.data(), nullptr))
      return driver.report(result, "launch '" + function.name + "'");
  }
  return ATTN_OK;
}

AttnStatus
mlir::attn::runtime::loadForCuda(const KernelFile &file,
                                 std::unique_ptr<Executable> &executable) {
  constexpr std::string_view kPrefix = "sm_";
  const std::string &name = file.target;
  int capability = 0;
  if (name.starts_with(kPrefix))
    std::from_chars(name.data() + kPrefix.size(), name.data() + name.size(),
                    capability);
  if (capability <= 0)
    return fail(ATTN_UNSUPPORTED, "unknown CUDA target '", name, "'");
  executable = std::make_unique<CudaExecutable>(file, capability);
  return ATTN_OK;
}
