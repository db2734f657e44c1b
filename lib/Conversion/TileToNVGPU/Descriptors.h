//===- Descriptors.h - How products find their operands ---------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_DESCRIPTORS_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_DESCRIPTORS_H

#include "SharedMemory.h"

namespace mlir::attn::tile {

/// An operand of wgmma or tcgen05.mma in shared memory.
class SharedOperand {
public:
  /// `start` is where this product's part begins along the result's dimension.
  /// In a `depthMajor` tile, the depth of the product runs down the rows. If
  /// not 0, `panelColumns` is how many columns of each panel count.
  SharedOperand(ThreadBuilder &b, Expr offset, VectorType tile, bool depthMajor,
                Expr start, int64_t panelColumns = 0);

  /// Makes the panel after this one seem to start at `offset`, at every depth.
  void follow(ThreadBuilder &b, int64_t offset);

  /// The descriptor of the part at `index` from the start, and at `depth`.
  Value getDescriptor(ThreadBuilder &b, int64_t index, int64_t depth) const;

private:
  int64_t elementBytes, rowBytes, panelBytes, panelColumns;
  bool depthMajor, isFollowed = false;
  Expr address;
};

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_DESCRIPTORS_H
