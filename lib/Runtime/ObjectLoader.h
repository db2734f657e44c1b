//===- ObjectLoader.h - Maps the compiler's host objects --------*- C++ -*-===//

#ifndef ATTN_LIB_RUNTIME_OBJECTLOADER_H
#define ATTN_LIB_RUNTIME_OBJECTLOADER_H

#include "attn-c/Runtime.h"

#include <map>
#include <string>
#include <string_view>

namespace mlir::attn::runtime {

/// A position-independent x86-64 ELF object, linked in memory. It may import
/// only a few functions of the C library, and has no constructors, thread-local
/// data or unwinding. No page is ever both writable and executable.
class LoadedObject {
public:
  LoadedObject() = default;
  LoadedObject(const LoadedObject &) = delete;
  LoadedObject &operator=(const LoadedObject &) = delete;
  ~LoadedObject();

  AttnStatus load(std::string_view object);

  /// Null if the object exports no such function.
  void *lookup(const std::string &name) const;

private:
  char *image = nullptr;
  size_t imageBytes = 0;
  std::map<std::string, void *> functions;
};

} // namespace mlir::attn::runtime

#endif // ATTN_LIB_RUNTIME_OBJECTLOADER_H
