//===- CudaDriver.cpp - The CUDA driver, found at run time ----------------===//

#include "CudaDriver.h"

using namespace mlir::attn::runtime;
using namespace mlir::attn::runtime::cuda;

static AttnStatus bindFunctions(Driver &d) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library)
    return fail(ATTN_DEVICE_ERROR, "cannot load the CUDA driver: ", dlerror());

  SymbolBinder bind{library};
  bind(d.init, "cuInit");
  bind(d.driverGetVersion, "cuDriverGetVersion");
  bind(d.getErrorName, "cuGetErrorName");
  bind(d.getErrorString, "cuGetErrorString");
  bind(d.deviceGetCount, "cuDeviceGetCount");
  bind(d.deviceGet, "cuDeviceGet");
  bind(d.deviceGetName, "cuDeviceGetName");
  bind(d.deviceGetAttribute, "cuDeviceGetAttribute");
  bind(d.devicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain");
  bind(d.ctxGetCurrent, "cuCtxGetCurrent");
  bind(d.ctxGetDevice, "cuCtxGetDevice");
  bind(d.ctxGetId, "cuCtxGetId");
  bind(d.ctxPushCurrent, "cuCtxPushCurrent_v2");
  bind(d.ctxPopCurrent, "cuCtxPopCurrent_v2");
  bind(d.threadExchangeStreamCaptureMode, "cuThreadExchangeStreamCaptureMode");
  bind(d.moduleLoadDataEx, "cuModuleLoadDataEx");
  bind(d.moduleUnload, "cuModuleUnload");
  bind(d.moduleGetFunction, "cuModuleGetFunction");
  bind(d.funcSetAttribute, "cuFuncSetAttribute");
  bind(d.tensorMapEncodeTiled, "cuTensorMapEncodeTiled");
  bind(d.launchKernelEx, "cuLaunchKernelEx");
  bind(d.memsetD32Async, "cuMemsetD32Async");
  bind(d.memAlloc, "cuMemAlloc_v2");
  bind(d.memFree, "cuMemFree_v2");
  bind(d.memcpyAsync, "cuMemcpyAsync");
  bind(d.streamSynchronize, "cuStreamSynchronize");
  bind(d.streamIsCapturing, "cuStreamIsCapturing");
  bind(d.ctxSynchronize, "cuCtxSynchronize");
  bind(d.pointerGetAttribute, "cuPointerGetAttribute");
  if (bind.missing)
    return fail(ATTN_DEVICE_ERROR, "the CUDA driver is too old: it lacks ",
                bind.missing);
  return ATTN_OK;
}

static Result describe(const Driver &driver, int ordinal, Device &device) {
  constexpr int kProcessorCount = 16, kMajor = 75, kMinor = 76;
  char name[sizeof(AttnDeviceInfo::name)] = {};
  int major = 0, minor = 0;
  if (Result result = driver.deviceGet(&device.handle, ordinal))
    return result;
  if (Result result =
          driver.deviceGetName(name, sizeof(name) - 1, device.handle))
    return result;
  for (auto [value, attribute] :
       {std::pair(&device.processorCount, kProcessorCount),
        std::pair(&major, kMajor), std::pair(&minor, kMinor)})
    if (Result result =
            driver.deviceGetAttribute(value, attribute, device.handle))
      return result;
  device.name = name;
  device.capability = 10 * major + minor;
  return 0;
}

static AttnStatus initialize(Driver &driver) {
  if (AttnStatus status = bindFunctions(driver))
    return status;
  int count = 0;
  Result result = driver.init(0);
  if (!result)
    result = driver.driverGetVersion(&driver.version);
  if (!result)
    result = driver.deviceGetCount(&count);
  for (int ordinal = 0; ordinal < count && !result; ++ordinal)
    result = describe(driver, ordinal, driver.devices.emplace_back());
  return driver.check(result, "start the CUDA driver");
}

const Driver &cuda::getDriver() {
  // Never destroyed, since kernels may be freed while the process exits.
  static const Driver *driver = [] {
    auto *driver = new Driver();
    if (initialize(*driver))
      driver->giveUp();
    return driver;
  }();
  return *driver;
}

AttnStatus Driver::report(Result result, std::string_view action) const {
  const char *name = nullptr, *text = nullptr;
  if (getErrorName(result, &name) || getErrorString(result, &text))
    return fail(ATTN_DEVICE_ERROR, "cannot ", action, ": CUDA error ", result);
  return fail(ATTN_DEVICE_ERROR, "cannot ", action, ": ", text, " (", name,
              ")");
}
