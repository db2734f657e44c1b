//===- Products.cpp - How groups of warps share a product -----------------===//

#include "attn/Dialect/Tile/Transforms/Products.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

FailureOr<Transposition> tile::matchProduct(vector::ContractionOp op) {
  AffineExpr m, n, k;
  bindDims(op.getContext(), m, n, k);
  auto map = [&](AffineExpr row, AffineExpr column, bool transposed) {
    return AffineMap::get(
        3, 0, {transposed ? column : row, transposed ? row : column},
        op.getContext());
  };
  for (bool lhs : {false, true})
    for (bool rhs : {false, true})
      if (op.getKind() == vector::CombiningKind::ADD &&
          llvm::equal(
              op.getIndexingMapsArray(),
              std::array{map(m, k, lhs), map(k, n, rhs), map(m, n, false)}))
        return Transposition{lhs, rhs};
  return op.emitOpError("is not a plain matrix product");
}

bool tile::splitsByRows(const Target &target, int64_t groups, int64_t rows) {
  return rows % (groups * target.rowsPerGroup) == 0;
}

Layout tile::getProductLayout(const Target &target, int64_t groups,
                              ArrayRef<int64_t> shape) {
  using enum Unit;
  bool byRows = splitsByRows(target, groups, shape[0]);
  int64_t rowGroups = byRows ? groups : 1, columnGroups = byRows ? 1 : groups;
  if (shape[0] % target.rowsPerGroup != 0 || shape[1] % (8 * columnGroups) != 0)
    return {};
  // A warp holds blocks of 16 x 8 elements, four to a lane.
  int64_t slabs = shape[0] / rowGroups / target.rowsPerGroup;
  int64_t blocks = shape[1] / columnGroups / 8;
  int64_t warps = target.warpsPerGroup;
  return Layout({{{rowGroups, Warp, warps},
                  {slabs, Register, 4 * blocks},
                  {warps, Warp, 1},
                  {2, Register, 2},
                  {8, Lane, 4}},
                 {{columnGroups, Warp, warps},
                  {blocks, Register, 4},
                  {4, Lane, 1},
                  {2, Register, 1}}});
}
