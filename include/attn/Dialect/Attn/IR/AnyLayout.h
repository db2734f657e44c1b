//===- AnyLayout.h - Pools with any strides ---------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_ANYLAYOUT_H
#define ATTN_DIALECT_ATTN_IR_ANYLAYOUT_H

#include "llvm/ADT/StringRef.h"

namespace mlir::attn {

/// A unit attribute of an `attn.paged`: its kernels read the pools by elements,
/// so that no address or stride makes them need a copy.
constexpr llvm::StringLiteral kAnyLayoutAttr = "attn.any_layout";

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_IR_ANYLAYOUT_H
