//===- Products.cpp - How groups of warps share a product -----------------===//

#include "attn/Dialect/Tile/Transforms/Products.h"

#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Support/Float8.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/TypeUtilities.h"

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

OpOperand &tile::getFactor(OpOperand &operand) {
  auto widening = operand.get().getDefiningOp<arith::ExtFOp>();
  return widening && isFloat8(widening.getIn().getType()) &&
                 getElementTypeOrSelf(widening).isF32()
             ? widening.getInMutable()
             : operand;
}

bool tile::findsLhsSums(const Target &target) {
  // Tensor memory has no columns to spare for them.
  return target.hasAsyncProducts() && !target.tensorMemoryColumns;
}

vector::MultiDimReductionOp tile::findLhsSums(vector::ContractionOp product) {
  if (product.getLhsType().getElementTypeBitWidth() != 16)
    return {};
  int64_t depthDim = product.getIndexingMapsArray()[0].getDimPosition(0) == 0;
  for (Operation *user : product.getLhs().getUsers()) {
    if (!isa<arith::ExtFOp>(user) || !user->hasOneUse())
      continue;
    auto sums = dyn_cast<vector::MultiDimReductionOp>(*user->user_begin());
    if (sums && sums.getKind() == vector::CombiningKind::ADD &&
        sums.getReductionDims() == ArrayRef(depthDim) && !sums->use_empty() &&
        sums->getBlock() == product->getBlock() &&
        sums->isBeforeInBlock(product) &&
        product->isBeforeInBlock(getFirstUser(sums)))
      return sums;
  }
  return {};
}

bool tile::hasFloat8Products(LaunchOp launch) {
  return llvm::any_of(collectOps<ProductOp>(launch), [](ProductOp op) {
    return isFloat8(op.getRhs().getType().getTile());
  });
}

bool tile::splitsByRows(const Target &target, int64_t groups, int64_t rows) {
  return rows % (groups * target.rowsPerGroup) == 0;
}

/// Repeats `block` over `shape`, which `warps` divide. Registers go through the
/// blocks along dimension `fastest` first.
static Layout repeat(const Layout &block, ArrayRef<int64_t> shape,
                     std::array<Digit, 2> warps, int64_t fastest) {
  Layout::Digits dimensions[2];
  int64_t stride = block.count(Unit::Register);
  for (int64_t dim : {fastest, 1 - fastest}) {
    int64_t count = shape[dim] / warps[dim].size / block.getShape()[dim];
    dimensions[dim] = {warps[dim], {count, Unit::Register, stride}};
    llvm::append_range(dimensions[dim], block.getDigits(dim));
    stride *= count;
  }
  return Layout(dimensions);
}

/// The digits of a grid of warps, which is numbered down its columns.
static std::array<Digit, 2> getGrid(int64_t rows, int64_t columns) {
  return {{{rows, Unit::Warp, 1}, {columns, Unit::Warp, rows}}};
}

static constexpr Digit kUndivided = {1, Unit::Warp, 1};

/// Warps take whole rows if they can. Otherwise they take the parts that are
/// nearest to squares, for which they read the least.
static Layout getWarpProductLayout(const Target &target, int64_t warps,
                                   ArrayRef<int64_t> shape) {
  const MatrixInstruction &instruction = *llvm::find_if(
      target.getWarpInstructions().products, [&](const MatrixInstruction &x) {
        return x.getRows() == target.rowsPerGroup;
      });
  Layout best;
  int64_t least = std::numeric_limits<int64_t>::max();
  for (int64_t down = warps; down > 0; --down) {
    int64_t across = warps / down;
    int64_t cost = across == 1 ? 0 : shape[0] / down + shape[1] / across;
    if (warps % down == 0 && shape[0] % (down * instruction.getRows()) == 0 &&
        shape[1] % (across * instruction.getColumns()) == 0 && cost < least) {
      best = repeat(instruction.result, shape, getGrid(down, across), 1);
      least = cost;
    }
  }
  return best;
}

SmallVector<const MatrixInstruction *>
tile::findInstructions(const Target &target, Type element, int64_t depth) {
  SmallVector<const MatrixInstruction *> found;
  if (isFloat8(element) && target.float8 == Float8::None)
    return found;
  for (const MatrixInstruction &x : target.getWarpInstructions().products)
    if (element.isFloat() && x.bits == element.getIntOrFloatBitWidth() &&
        x.getRows() == target.rowsPerGroup && depth % x.getDepth() == 0)
      found.push_back(&x);
  return found;
}

static std::array<Digit, 2> getGrid(const Layout &result) {
  return getGrid(result.count(Unit::Warp, 0), result.count(Unit::Warp, 1));
}

Layout tile::getLhsLayout(const MatrixInstruction &instruction,
                          const Layout &result, int64_t depth) {
  return repeat(instruction.lhs, {result.getShape()[0], depth},
                {getGrid(result)[0], kUndivided}, 1);
}

Layout tile::getRhsLayout(const MatrixInstruction &instruction,
                          const Layout &result, int64_t depth) {
  return repeat(instruction.rhs, {result.getShape()[1], depth},
                {getGrid(result)[1], kUndivided}, 0);
}

/// Groups take whole rows if they can, and otherwise whole columns.
static Layout getGroupProductLayout(const Target &target, int64_t groups,
                                    ArrayRef<int64_t> shape) {
  const Layout &block = target.getGroupInstruction().result;
  std::array<Digit, 2> grid = {kUndivided, kUndivided};
  grid[splitsByRows(target, groups, shape[0]) ? 0 : 1] = {groups, Unit::Warp,
                                                          target.warpsPerGroup};
  for (int64_t dim : {0, 1})
    if (shape[dim] % (grid[dim].size * block.getShape()[dim]) != 0)
      return {};
  return repeat(block, shape, grid, 1);
}

/// A warp reaches only its quarter of a slab, which is two strips of rows. One
/// group takes both strips, or two groups take one each.
static Layout getSlabLayout(const Target &target, int64_t groups,
                            ArrayRef<int64_t> shape) {
  using enum Unit;
  const Layout &block = target.getGroupInstruction().result;
  int64_t slabs = shape[0] / kSlabRows, warps = target.warpsPerGroup;
  if (shape[0] % kSlabRows != 0 || shape[1] % block.getShape()[1] != 0 ||
      (groups != slabs && groups != 2 * slabs))
    return {};
  Layout half = repeat(block, {block.getShape()[0], shape[1]},
                       {kUndivided, kUndivided}, 1);
  Layout::Digits rows = {{slabs, Warp, groups / slabs * warps}};
  llvm::append_range(rows, half.getDigits(0));
  rows.insert(rows.begin() + 2, groups == slabs
                                    ? Digit{2, Register, half.count(Register)}
                                    : Digit{2, Warp, warps});
  return Layout({rows, Layout::Digits(half.getDigits(1))});
}

Layout tile::getProductLayout(const Target &target, int64_t groups,
                              ArrayRef<int64_t> shape) {
  if (target.tensorMemoryColumns)
    if (Layout layout = getSlabLayout(target, groups, shape))
      return layout;
  return target.hasAsyncProducts()
             ? getGroupProductLayout(target, groups, shape)
             : getWarpProductLayout(target, groups, shape);
}
