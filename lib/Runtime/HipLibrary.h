//===- HipLibrary.h - HIP, found at run time --------------------*- C++ -*-===//
//
// Declares the little that the runtime uses of the ABI of ROCm 6 and 7, so that
// neither building nor loading it needs ROCm.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_RUNTIME_HIPLIBRARY_H
#define ATTN_LIB_RUNTIME_HIPLIBRARY_H

#include "attn-c/Runtime.h"

#include <string>
#include <string_view>
#include <vector>

namespace mlir::attn::runtime::hip {

using Result = int;
using Module = struct OpaqueModule *;
using Kernel = struct OpaqueKernel *;
using Stream = void *;

struct Library {
  /// Why there is no device to use; empty if there is.
  std::string failure;
  std::vector<AttnDeviceInfo> devices;

  const char *(*getErrorName)(Result);
  const char *(*getErrorString)(Result);
  Result (*getLastError)();
  Result (*getDeviceCount)(int *);
  Result (*getDeviceProperties)(void *, int device);
  Result (*getDevice)(int *);
  Result (*setDevice)(int);
  Result (*threadExchangeStreamCaptureMode)(int *);
  Result (*moduleLoadData)(Module *, const void *image);
  Result (*moduleUnload)(Module);
  Result (*moduleGetFunction)(Kernel *, Module, const char *name);
  Result (*moduleLaunchKernel)(Kernel, unsigned gridX, unsigned gridY,
                               unsigned gridZ, unsigned blockX, unsigned blockY,
                               unsigned blockZ, unsigned sharedBytes, Stream,
                               void **parameters, void **extra);
  Result (*memsetD32Async)(void *address, int value, size_t count, Stream);
  Result (*malloc)(void **address, size_t bytes);
  Result (*free)(void *address);
  Result (*memcpyAsync)(void *to, const void *from, size_t bytes, int kind,
                        Stream);
  Result (*streamSynchronize)(Stream);
  Result (*pointerGetAttribute)(void *value, int attribute,
                                const void *address);

  /// Turns a failure to do `action` into a status.
  AttnStatus check(Result result, std::string_view action) const {
    return result ? report(result, action) : ATTN_OK;
  }
  AttnStatus report(Result result, std::string_view action) const;

  AttnStatus getDeviceInfo(int64_t ordinal, const AttnDeviceInfo *&info) const;
};

/// Lists the devices at the first call that finds the library.
const Library &getLibrary();

} // namespace mlir::attn::runtime::hip

#endif // ATTN_LIB_RUNTIME_HIPLIBRARY_H
