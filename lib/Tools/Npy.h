//===- Npy.h - NumPy's file format ------------------------------*- C++ -*-===//

#ifndef ATTN_LIB_TOOLS_NPY_H
#define ATTN_LIB_TOOLS_NPY_H

#include "Array.h"

namespace mlir::attn {

/// NumPy's own limit.
constexpr size_t kMaxNpyRank = 64;

/// Reads a `.npy` file of any version, byte order and axis order, and converts
/// its elements to `element`.
llvm::Expected<Array> readNpy(StringRef bytes, Type element);

/// Floats that NumPy lacks are widened to f32.
llvm::Expected<std::string> writeNpy(const Array &array);

} // namespace mlir::attn

#endif // ATTN_LIB_TOOLS_NPY_H
