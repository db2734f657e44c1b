//===- MockCuda.cpp - A CUDA driver that records its calls ----------------===//

#include "MockCuda.h"

#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <list>
#include <mutex>

// NOLINTBEGIN(readability-*): the names are the driver's.

struct CUctx_st {
  CUdevice device;
  unsigned long long id;
};

struct CUfunc_st {
  std::string name;
  CUcontext context;
  std::string_view code;
  unsigned sharedLimit = 48 << 10;
};

struct CUmod_st {
  std::string code;
  CUcontext context;
  std::list<CUfunc_st> functions;
};

static CUctx_st primaries[] = {{0, 1}, {1, 2}};
static std::atomic<bool> isInitialized = false;
static thread_local std::vector<CUcontext> contexts;
static thread_local CUstreamCaptureMode captureMode =
    CU_STREAM_CAPTURE_MODE_GLOBAL;

mock::State &mock::getState() {
  static State state;
  return state;
}

CUcontext mock::createContext() {
  static std::list<CUctx_st> created;
  return &created.emplace_back(CUctx_st{0, created.size() + 3});
}

static CUresult record(const std::string &event) {
  static std::mutex mutex;
  if (contexts.empty())
    return CUDA_ERROR_INVALID_CONTEXT;
  std::scoped_lock lock(mutex);
  mock::getState().log.push_back(event);
  return CUDA_SUCCESS;
}

static bool breaksCapture() {
  return mock::getState().isCapturing &&
         captureMode != CU_STREAM_CAPTURE_MODE_RELAXED;
}

template <typename T>
static CUresult give(T *result, std::type_identity_t<T> value) {
  *result = value;
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned) {
  isInitialized = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) { return give(version, 13000); }

CUresult cuGetErrorName(CUresult error, const char **name) {
  if (error == CUDA_ERROR_LAUNCH_FAILED)
    return give(name, "CUDA_ERROR_LAUNCH_FAILED");
  return error == CUDA_ERROR_INVALID_PTX ? give(name, "CUDA_ERROR_INVALID_PTX")
                                         : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text) {
  return give(text, error == CUDA_ERROR_LAUNCH_FAILED
                        ? mock::getState().launchError.c_str()
                        : "it failed");
}

CUresult cuDeviceGetCount(int *count) {
  return isInitialized ? give(count, 2) : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  return give(device, ordinal);
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
  const char *first = mock::getState().isBlackwell ? "Mock B200" : "Mock H100";
  std::strncpy(name, device ? "Mock A100" : first, length);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute,
                              CUdevice device) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
    return give(value, device ? 108 : mock::getState().hopperProcessors);
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
    return give(value, device ? 8 : 9 + mock::getState().isBlackwell);
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
    return give(value, 0);
  default:
    return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
  return give(context, &primaries[device]);
}

CUresult cuCtxGetCurrent(CUcontext *context) {
  return give(context, contexts.empty() ? nullptr : contexts.back());
}

CUresult cuCtxGetDevice(CUdevice *device) {
  return contexts.empty() ? CUDA_ERROR_INVALID_CONTEXT
                          : give(device, contexts.back()->device);
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
  return give(id, context->id);
}

CUresult cuCtxPushCurrent(CUcontext context) {
  contexts.push_back(context);
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
  *context = contexts.back();
  contexts.pop_back();
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
  std::swap(*mode, captureMode);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
  if (breaksCapture())
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  if (const std::string &error = mock::getState().loadError; !error.empty()) {
    std::map<CUjit_option, void *> given;
    for (unsigned i = 0; i < count; ++i)
      given[options[i]] = values[i];
    error.copy(
        static_cast<char *>(given[CU_JIT_ERROR_LOG_BUFFER]),
        reinterpret_cast<size_t>(given[CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES]));
    return CUDA_ERROR_INVALID_PTX;
  }
  if (CUresult result = record("load"))
    return result;
  return give(
      module,
      new CUmod_st{static_cast<const char *>(image), contexts.back(), {}});
}

CUresult cuModuleUnload(CUmodule module) {
  if (contexts.empty() || contexts.back() != module->context)
    return CUDA_ERROR_INVALID_CONTEXT;
  delete module;
  return record("unload");
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module,
                             const char *name) {
  if (module->code.find(".entry " + std::string(name) + "(") ==
      std::string::npos)
    return CUDA_ERROR_NOT_FOUND;
  return give(function, &module->functions.emplace_back(
                            CUfunc_st{name, module->context, module->code}));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                            int value) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ||
      value > 227 << 10)
    return CUDA_ERROR_INVALID_VALUE;
  return give(&function->sharedLimit, value);
}

CUresult cuTensorMapEncodeTiled(
    CUtensorMap *result, CUtensorMapDataType type, cuuint32_t rank,
    void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
    const cuuint32_t *box, const cuuint32_t *steps,
    CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
    CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  bool isValid = !contexts.empty() && rank >= 1 && rank <= 5 && address &&
                 reinterpret_cast<uintptr_t>(address) % 16 == 0 &&
                 reinterpret_cast<uintptr_t>(result) % 64 == 0 &&
                 interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
                 promotion == CU_TENSOR_MAP_L2_PROMOTION_L2_128B &&
                 fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE;
  mock::TensorMap map = {static_cast<char *>(address),
                         type,
                         mock::getState().isBlackwell,
                         swizzle,
                         {},
                         {},
                         {},
                         rank};
  for (unsigned i = 0; i < rank && isValid; ++i) {
    map.sizes[i] = sizes[i];
    map.box[i] = box[i];
    isValid = sizes[i] >= 1 && sizes[i] <= 1ULL << 32 && box[i] >= 1 &&
              box[i] <= 256 && steps[i] == 1;
    if (i + 1 < rank) {
      map.strides[i] = strides[i];
      isValid &= strides[i] && strides[i] % 16 == 0 && strides[i] < 1ULL << 40;
    }
  }
  static_assert(sizeof(map) <= sizeof(*result));
  std::memcpy(result, &map, sizeof(map));
  return isValid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function,
                          void **parameters, void **extra) {
  if (contexts.empty() || contexts.back() != function->context)
    return CUDA_ERROR_INVALID_HANDLE;
  const CUlaunchConfig &c = *config;
  if (!c.gridDimX || !c.blockDimX ||
      c.gridDimY * c.gridDimZ * c.blockDimY * c.blockDimZ != 1 || extra ||
      c.sharedMemBytes > function->sharedLimit)
    return CUDA_ERROR_INVALID_VALUE;
  // Only a kernel that waits by itself may start early.
  std::string_view text = function->code;
  text.remove_prefix(text.find(".entry " + function->name + "(") + 1);
  bool waits = text.find("griddepcontrol.wait") < text.find(".entry ");
  if (c.numAttrs &&
      (c.attrs->id != CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION ||
       c.attrs->value.programmaticStreamSerializationAllowed != 1 || !waits))
    return CUDA_ERROR_INVALID_VALUE;
  if (const auto &onLaunch = mock::getState().onLaunch)
    onLaunch({function->name, c.gridDimX, c.blockDimX, c.sharedMemBytes,
              c.hStream, contexts.back(), parameters, function->code});
  if (!mock::getState().launchError.empty())
    return CUDA_ERROR_LAUNCH_FAILED;
  return record(function->name);
}

CUresult cuLaunchKernel(CUfunction function, unsigned gridX, unsigned gridY,
                        unsigned gridZ, unsigned blockX, unsigned blockY,
                        unsigned blockZ, unsigned sharedBytes, CUstream stream,
                        void **parameters, void **extra) {
  CUlaunchConfig config{gridX,  gridY,       gridZ,  blockX,  blockY,
                        blockZ, sharedBytes, stream, nullptr, 0};
  return cuLaunchKernelEx(&config, function, parameters, extra);
}

CUresult cuMemsetD32Async(CUdeviceptr address, unsigned value, size_t count,
                          CUstream) {
  std::fill_n(std::bit_cast<unsigned *>(address), count, value);
  return record("memset");
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
  void *memory = nullptr;
  if (!bytes || breaksCapture() || posix_memalign(&memory, 256, bytes))
    return CUDA_ERROR_INVALID_VALUE;
  *address = reinterpret_cast<CUdeviceptr>(std::memset(memory, 0xff, bytes));
  mock::getState().allocations[*address] = bytes;
  return CUDA_SUCCESS;
}

CUresult cuMemFree(CUdeviceptr address) {
  if (contexts.empty())
    return CUDA_ERROR_INVALID_CONTEXT;
  mock::getState().allocations.erase(address);
  std::free(std::bit_cast<void *>(address));
  return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                       CUstream) {
  std::memcpy(std::bit_cast<void *>(to), std::bit_cast<void *>(from), bytes);
  return record("copy");
}

CUresult cuStreamSynchronize(CUstream) { return record("sync"); }

CUresult cuCtxSynchronize() {
  return breaksCapture() ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
                         : record("sync device");
}

CUresult cuStreamCreate(CUstream *stream, unsigned) {
  static std::list<char> streams;
  return give(stream, reinterpret_cast<CUstream>(&streams.emplace_back()));
}

CUresult cuStreamIsCapturing(CUstream, CUstreamCaptureStatus *status) {
  return give(status, mock::getState().isCapturing
                          ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                          : CU_STREAM_CAPTURE_STATUS_NONE);
}

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice) {
  return give(pool, nullptr);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void *) {
  return CUDA_SUCCESS;
}

CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream) {
  return bytes ? cuMemAlloc(address, bytes) : give(address, 0);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream) {
  return cuMemFree(address);
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute,
                               CUdeviceptr address) {
  for (auto [begin, bytes] : mock::getState().allocations) {
    if (address - begin >= bytes)
      continue;
    if (attribute == CU_POINTER_ATTRIBUTE_MEMORY_TYPE)
      return give(static_cast<unsigned *>(value), CU_MEMORYTYPE_DEVICE);
    if (attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL)
      return give(static_cast<int *>(value), mock::getState().memoryDevice);
  }
  return CUDA_ERROR_INVALID_VALUE;
}

// NOLINTEND(readability-*)
