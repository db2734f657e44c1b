//===- Wgmma.h - Products as warp-group instructions ------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_WGMMA_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_WGMMA_H

#include "Channels.h"

namespace mlir::attn::tile {

/// Lowers the products of one launch.
class Products {
public:
  explicit Products(const Channels &channels) : channels(channels) {}

  /// Fills the memory that the sums of left operands need, if there are any. It
  /// must come after the channels'.
  void initialize(ThreadBuilder &b, LaunchOp launch, SharedMemory &memory);

  LogicalResult lower(ThreadBuilder &b, ProductOp op);
  LogicalResult lower(ThreadBuilder &b, AwaitOp op);

private:
  /// Of an instruction whose left operand is in registers.
  LogicalResult recordShape(ProductOp op, int64_t columns, int64_t depth);
  Values startSums(ThreadBuilder &b, ProductOp op) const;

  const Channels &channels;
  /// The registers that each product in flight is writing: its result, and
  /// maybe a narrow one of its left operand's sums.
  DenseMap<Value, std::pair<Values, Values>> accumulators;
  /// The offset of a panel of ones, by their type.
  DenseMap<Type, int64_t> ones;
  /// The slots whose own panels have been given ones.
  DenseSet<Value> withOnes;
  /// Holds the last sums that went along with an accumulator.
  Value lastSums;
  /// By loop and columns: each such product's depth, and whether that operand
  /// comes from outside.
  DenseMap<std::pair<Operation *, int64_t>,
           SmallVector<std::pair<int64_t, bool>>>
      heldByColumns;
};

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_WGMMA_H
