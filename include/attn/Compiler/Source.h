//===- Source.h - Prepares IR text for the parser ---------------*- C++ -*-===//

#ifndef ATTN_COMPILER_SOURCE_H
#define ATTN_COMPILER_SOURCE_H

#include "mlir/Support/LLVM.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace mlir::attn {

/// Of a file of IR, and of any one alias in it when written out in full.
constexpr size_t kMaxSourceBytes = size_t{256} << 20;
/// Of brackets, aliases and the operators of an affine expression, together.
constexpr size_t kMaxNesting = 512;

/// Copies IR without its byte-order mark, as UTF-8. Refuses text that is past
/// the limits, on which MLIR's parser or printer would run out of stack or
/// time.
llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
prepareSource(StringRef text, StringRef name);

} // namespace mlir::attn

#endif // ATTN_COMPILER_SOURCE_H
