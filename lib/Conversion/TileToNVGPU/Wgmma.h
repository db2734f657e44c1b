//===- Wgmma.h - Products as warp-group instructions ------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_WGMMA_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_WGMMA_H

#include "Channels.h"

namespace mlir::attn::tile {

/// Lowers the products of one launch.
class Products {
public:
  explicit Products(const Channels &channels) : channels(channels) {}

  LogicalResult lower(ThreadBuilder &b, ProductOp op);
  LogicalResult lower(ThreadBuilder &b, AwaitOp op);

private:
  const Channels &channels;
  /// The registers that each product in flight is writing.
  DenseMap<Value, Values> accumulators;
};

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_WGMMA_H
