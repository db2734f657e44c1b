//===- SumOrder.cpp - Where a shared sum keeps its elements ---------------===//

#include "attn/Dialect/Tile/Transforms/SumOrder.h"

#include "attn/Target/Instructions.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// A group's result repeats a warp's, and so does the block of a long `run`.
static Layout getBlock(const Target &target, int64_t run) {
  auto isWarps = [&](const MatrixInstruction &instruction) {
    return instruction.getRows() * target.warpsPerGroup == target.rowsPerGroup;
  };
  const Layout &result =
      llvm::find_if(target.getWarpInstructions().products, isWarps)->result;
  int64_t registers = result.count(Unit::Register);
  Layout::Digits columns = {
      {llvm::divideCeilSigned(run, registers), Unit::Register, registers}};
  llvm::append_range(columns, result.getDigits(1));
  return Layout({Layout::Digits(result.getDigits(0)), columns});
}

template <typename T>
T SumOrder::getPosition(T row, T column) const {
  SmallVector<int64_t> shape = block.getShape();
  T position = row / shape[0] * (shape[0] * columns) +
               column / shape[1] * (shape[0] * shape[1]);
  for (auto [dim, coordinate] : llvm::enumerate(std::array{row, column})) {
    int64_t place = 1;
    for (const Digit &digit :
         llvm::reverse(block.getDigits(static_cast<int64_t>(dim)))) {
      int64_t weight = digit.unit == Unit::Lane ? run
                       : digit.stride < run     ? 1
                                                : lanes;
      position =
          position + coordinate / place % digit.size * (digit.stride * weight);
      place *= digit.size;
    }
  }
  return position;
}

SumOrder::SumOrder(ThreadBuilder &b, Value sums, ValueRange indices,
                   const Layout &layout)
    : lanes(b.target.lanesPerWarp), layout(layout) {
  auto type = cast<MemRefType>(sums.getType());
  int64_t rank = type.getRank() - 2;
  run = b.target.atomicWidth * 32 / type.getElementTypeBitWidth();
  columns = type.getShape().back();
  block = getBlock(b.target, run);
  SmallVector<ReassociationIndices> groups;
  for (int64_t dim = 0; dim < rank; ++dim) {
    groups.push_back({dim});
    outer.push_back(b(indices[dim]).toIndex());
  }
  groups.push_back({rank, rank + 1});
  flat = memref::CollapseShapeOp::create(b, sums, groups);

  Values origin(indices.drop_front(rank));
  origin.resize(2, b.i32(0));
  Expr start = b(origin[0]).toIndex() * columns +
               b(origin[1]).toIndex() * block.getShape()[0];
  auto ofFirstLane = [&](int64_t dim) {
    return b.getOffset(layout, dim, Unit::Warp, b.getWarp());
  };
  ofWarp = start + getPosition(ofFirstLane(0), ofFirstLane(1)).toIndex();
  ofThread =
      start +
      getPosition(b.getOrigin(layout, 0), b.getOrigin(layout, 1)).toIndex();
}

Value SumOrder::round(ThreadBuilder &b, ValueRange elements) const {
  return b(b.fromElements(elements))
      .to(cast<MemRefType>(flat.getType()).getElementType());
}

int64_t SumOrder::getDistance(int64_t reg) const {
  return getPosition(layout.getOffset(0, Unit::Register, reg),
                     layout.getOffset(1, Unit::Register, reg));
}

Values SumOrder::move(Expr start, int64_t reg) const {
  Values indices = outer;
  indices.push_back(start + getDistance(reg));
  return indices;
}
