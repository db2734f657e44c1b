//===- Transposes.h - FP8 operands whose depth runs down --------*- C++ -*-===//
//
// wgmma reads FP8 only with the depth running along the rows of shared memory.
// So a channel that a product reads the other way holds its tiles transposed.
//
// A product does not mind the order of its depth, if both operands have the
// same. A computed operand keeps the order in which its lanes hold it, and the
// fetched one is rearranged to match while it is transposed.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_TRANSPOSES_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_TRANSPOSES_H

#include "attn/Dialect/Tile/Transforms/ThreadCode.h"

namespace mlir::attn::tile {

/// The transposed copies that a program's launches share. Nothing may write a
/// buffer between two launches that fetch it transposed.
class Transposes {
public:
  /// The element of a run that stands at each place.
  using Order = SmallVector<int64_t>;

  /// Transposes those channels. A fetch then reads a transposed copy of its
  /// buffer, which a new launch makes. It must start at a multiple of 16 rows,
  /// and if its box spans several matrices, at a multiple of the box.
  /// Every send of FP8 that is left stores its tile transposed.
  LogicalResult apply(LaunchOp launch, const Target &target);

private:
  struct Copy {
    Value source;
    Order order;
    SmallVector<int64_t> box;
    Value result;
    /// It is skipped along with the launch that reads it, until a second does.
    LaunchOp launch, reader;
    Value items;
  };

  Value getCopy(FetchOp fetch, const Order &order, const Target &target);
  LogicalResult transpose(Value channel, const Order &order,
                          const Target &target);

  SmallVector<Copy> copies;
};

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_TRANSPOSES_H
