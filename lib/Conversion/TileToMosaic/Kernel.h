//===- Kernel.h - One launch as a Mosaic kernel -----------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETOMOSAIC_KERNEL_H
#define ATTN_LIB_CONVERSION_TILETOMOSAIC_KERNEL_H

#include "attn/Dialect/Tile/IR/TileDialect.h"

namespace mlir::attn::tile {

/// Replaces `launch`, which has so many `items`, with a `tpu.custom_call`. Adds
/// the kernel and its index functions to `kernels`.
LogicalResult outlineMosaicKernel(LaunchOp launch, int64_t items,
                                  SymbolTable &kernels);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETOMOSAIC_KERNEL_H
