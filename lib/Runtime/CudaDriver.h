//===- CudaDriver.h - The CUDA driver, found at run time --------*- C++ -*-===//
//
// Declares the little that the runtime uses of the driver's ABI, so that
// neither building nor loading it needs CUDA.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_RUNTIME_CUDADRIVER_H
#define ATTN_LIB_RUNTIME_CUDADRIVER_H

#include "GpuLibrary.h"

#include <atomic>

namespace mlir::attn::runtime::cuda {

using Result = int;
using Context = struct OpaqueContext *;
using Module = struct OpaqueModule *;
using Kernel = struct OpaqueKernel *;
using Stream = void *;

struct alignas(128) EncodedTensorMap {
  uint64_t opaque[16];
};

/// Attributes have room for 64 bytes.
struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

struct LaunchConfig {
  unsigned grid[3], block[3], sharedBytes;
  Stream stream;
  const LaunchAttribute *attributes;
  unsigned attributeCount;
};

struct Device {
  int handle = 0;
  std::string name;
  /// The compute capability, as in 90.
  int capability = 0;
  int processorCount = 0;
  /// Retained at its first use, and never released.
  mutable std::atomic<Context> primaryContext = nullptr;
};

struct Driver final : GpuLibrary<Device> {
  Result (*init)(unsigned flags);
  Result (*driverGetVersion)(int *);
  Result (*getErrorName)(Result, const char **);
  Result (*getErrorString)(Result, const char **);
  Result (*deviceGetCount)(int *);
  Result (*deviceGet)(int *, int ordinal);
  Result (*deviceGetName)(char *, int length, int device);
  Result (*deviceGetAttribute)(int *, int attribute, int device);
  Result (*devicePrimaryCtxRetain)(Context *, int device);
  Result (*ctxGetCurrent)(Context *);
  Result (*ctxGetDevice)(int *);
  Result (*ctxGetId)(Context, unsigned long long *);
  Result (*ctxPushCurrent)(Context);
  Result (*ctxPopCurrent)(Context *);
  Result (*threadExchangeStreamCaptureMode)(int *);
  Result (*moduleLoadDataEx)(Module *, const void *image, unsigned count,
                             int *options, void **values);
  Result (*moduleUnload)(Module);
  Result (*moduleGetFunction)(Kernel *, Module, const char *name);
  Result (*funcSetAttribute)(Kernel, int attribute, int value);
  Result (*tensorMapEncodeTiled)(EncodedTensorMap *, int type, uint32_t rank,
                                 void *address, const uint64_t *sizes,
                                 const uint64_t *strides, const uint32_t *box,
                                 const uint32_t *steps, int interleave,
                                 int swizzle, int promotion, int fill);
  Result (*launchKernelEx)(const LaunchConfig *, Kernel, void **parameters,
                           void **extra);
  Result (*memsetD32Async)(uint64_t address, unsigned value, size_t count,
                           Stream);
  Result (*memAlloc)(uint64_t *address, size_t bytes);
  Result (*memFree)(uint64_t address);
  Result (*memcpyAsync)(uint64_t to, uint64_t from, size_t bytes, Stream);
  Result (*streamSynchronize)(Stream);
  Result (*streamIsCapturing)(Stream, int *status);
  Result (*ctxSynchronize)();
  Result (*pointerGetAttribute)(void *value, int attribute, uint64_t address);

  /// The CUDA version that it supports, as in 13010.
  int version = 0;

  AttnStatus report(Result result, std::string_view action) const override;
};

/// Loads and initializes the driver at the first call.
const Driver &getDriver();

} // namespace mlir::attn::runtime::cuda

#endif // ATTN_LIB_RUNTIME_CUDADRIVER_H
