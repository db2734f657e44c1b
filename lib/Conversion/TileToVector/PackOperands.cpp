//===- PackOperands.cpp - Operands in the form that a CPU reads -----------===//

#include "attn/Conversion/TileToVector/Passes.h"
#include "attn/Dialect/Tile/Transforms/Dataflow.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_PACKOPERANDSPASS
#include "attn/Conversion/TileToVector/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn::tile;

/// The lanes of the dot product of bf16 pairs.
static constexpr int64_t kDotLanes = 16;

namespace {
struct Operand {
  Value tile;
  /// Whether the contracted dimension is the first.
  bool isDepthMajor;

  int64_t getDepth() const {
    return getTileType(tile).getDimSize(isDepthMajor ? 0 : 1);
  }
};
} // namespace

static Value transpose(ImplicitLocOpBuilder &b, Value tile,
                       ArrayRef<int64_t> permutation) {
  return vector::TransposeOp::create(b, tile, permutation);
}

/// Moves each two neighbours in depth to a new last dimension.
static Value pairUp(ImplicitLocOpBuilder &b, Operand operand) {
  VectorType type = getTileType(operand.tile);
  int64_t rows = type.getDimSize(0);
  int64_t columns = type.getDimSize(1);
  auto reshape = [&](ArrayRef<int64_t> shape) -> Value {
    return vector::ShapeCastOp::create(
        b, VectorType::get(shape, type.getElementType()), operand.tile);
  };
  if (operand.isDepthMajor)
    return transpose(b, reshape({rows / 2, 2, columns}), {0, 2, 1});
  return reshape({rows, columns / 2, 2});
}

static Value pack(ImplicitLocOpBuilder &b, Operand operand, Type sumType,
                  bool inPairs, bool needsDepthMajor) {
  OpBuilder::InsertionGuard guard(b);
  if (operand.tile.getParentRegion()->getParentOfType<LaunchOp>())
    b.setInsertionPointAfterValue(operand.tile);
  Value tile = operand.tile;
  if (inPairs)
    tile = pairUp(b, operand);
  else if (getTileType(tile).getElementType() != sumType)
    tile = arith::ExtFOp::create(b, getTileType(tile).clone(sumType), tile);
  if (operand.isDepthMajor || !needsDepthMajor)
    return tile;
  return inPairs ? transpose(b, tile, {1, 0, 2}) : transpose(b, tile, {1, 0});
}

static bool isMatrixProduct(vector::ContractionOp product) {
  auto isFloatMatrix = [](Type type) {
    auto matrix = dyn_cast<VectorType>(type);
    return matrix && matrix.getRank() == 2 && matrix.getElementType().isFloat();
  };
  return product.getKind() == vector::CombiningKind::ADD &&
         product.getIteratorTypes().size() == 3 &&
         llvm::all_of(product.getOperandTypes(), isFloatMatrix) &&
         getTileType(product).getElementType().isF32();
}

static void packOperands(vector::ContractionOp product, bool hasBF16Dot) {
  SmallVector<AffineMap> maps = product.getIndexingMapsArray();
  auto getOperandWith = [&](unsigned resultDim) {
    AffineExpr dim = maps[2].getResult(resultDim);
    unsigned side = maps[0].getResultPosition(dim) ? 0 : 1;
    return Operand{product.getOperand(side), maps[side].getResult(1) == dim};
  };
  Operand left = getOperandWith(0);
  Operand right = getOperandWith(1);
  VectorType sums = getTileType(product);
  bool inPairs = hasBF16Dot && product.getLhsType().getElementType().isBF16() &&
                 product.getRhsType().getElementType().isBF16() &&
                 left.getDepth() % 2 == 0 &&
                 sums.getDimSize(1) % kDotLanes == 0;

  ImplicitLocOpBuilder b(product.getLoc(), product);
  Value lhs = pack(b, left, sums.getElementType(), inPairs, false);
  Value rhs = pack(b, right, sums.getElementType(), inPairs, true);

  AffineExpr m, n, k, pair;
  bindDims(b.getContext(), m, n, k, pair);
  SmallVector<AffineExpr> lhsDims = {m, k};
  SmallVector<AffineExpr> rhsDims = {k, n};
  if (left.isDepthMajor)
    std::swap(lhsDims[0], lhsDims[1]);
  SmallVector<vector::IteratorType> iterators(2,
                                              vector::IteratorType::parallel);
  iterators.append(inPairs ? 2 : 1, vector::IteratorType::reduction);
  if (inPairs) {
    lhsDims.push_back(pair);
    rhsDims.push_back(pair);
  }
  product.replaceAllUsesWith(
      vector::ContractionOp::create(b, lhs, rhs, product.getAcc(),
                                    {lhsDims, rhsDims, {m, n}}, iterators)
          .getResult());
  product.erase();
}

namespace {
struct PackOperands : attn::tile::impl::PackOperandsPassBase<PackOperands> {
  using Base::Base;

  void runOnOperation() override {
    getOperation().walk([&](vector::ContractionOp product) {
      if (isMatrixProduct(product))
        return packOperands(product, bf16Dot);
      product.emitOpError("must be a product of two float matrices, summed in "
                          "f32, to run on a CPU");
      signalPassFailure();
    });
  }
};
} // namespace
