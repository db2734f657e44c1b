//===- TableTiles.cpp - Tiles of the tensors that functions read ----------===//

#include "TableTiles.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;

/// A buffer and a dimension of it that lies along `axis`.
static std::pair<Value, int64_t> locate(const Problem &problem, Axis axis) {
  if (axis == Axis::KeyLength)
    return {problem.k, 1};
  return {problem.q, axis == Axis::Batch         ? 0
                     : axis == Axis::QueryLength ? 1
                                                 : 2};
}

Expr mlir::attn::getExtent(TileBuilder &b, const Problem &problem, Axis axis) {
  auto [buffer, dim] = locate(problem, axis);
  return b.dim(buffer, dim);
}

static ArrayRef<int64_t> getShape(Value buffer) {
  return cast<MemRefType>(buffer.getType()).getShape();
}

/// With a paged cache, both tokens count among a request's keys. A tile has too
/// few queries to lie along a buffer's rows.
static std::optional<BoxRead> findPagedBox(const Problem &problem, ReadOp read,
                                           ArrayRef<int64_t> shape) {
  std::optional<BoxRead> box =
      BoxRead::match(read, shape, {}, /*mayShift=*/!read.getClamped());
  if (!box || box->axes[box->getTokenDims().back()] != Axis::KeyLength)
    return std::nullopt;
  if (problem.target->hasElementAccess)
    return box;
  Value table = problem.cache.table;
  int64_t capacity = getShape(problem.k)[1] * (table ? getShape(table)[1] : 1);
  auto clamps = [&](int64_t dim) {
    return read.getClamped() && shape[dim] < capacity;
  };
  return llvm::any_of(box->getTokenDims(), clamps) ? std::nullopt : box;
}

std::optional<BoxRead> mlir::attn::findBox(const Problem &problem,
                                           ReadOp read) {
  ArrayRef<int64_t> shape = getShape(problem.captures.at(read.getTensor()));
  if (problem.cache.lengths)
    return findPagedBox(problem, read, shape);
  std::optional<BoxRead> box = BoxRead::match(
      read, shape, {!!problem.origin.query, !!problem.origin.batch});
  if (!box || !read.getClamped() || problem.target->hasElementAccess)
    return box;
  for (auto [axis, size] : llvm::zip_equal(box->axes, shape)) {
    if (!axis)
      continue;
    auto [buffer, dim] = locate(problem, *axis);
    if (ShapedType::isDynamic(size) || size >= getShape(buffer)[dim])
      continue;
    if (axis == Axis::QueryLength || axis == Axis::KeyLength)
      return std::nullopt;
    axis.reset();
  }
  return box;
}

std::optional<BoxRead> mlir::attn::findMatrixBox(const Problem &problem,
                                                 ReadOp read) {
  if (!problem.target->lanesPerWarp || read.getIndices().size() < 2)
    return std::nullopt;
  std::optional<BoxRead> box = findBox(problem, read);
  if (!box || box->getTokenDims().size() != 2 ||
      box->getTokenDims().back() != std::ssize(box->axes) - 1)
    return std::nullopt;
  return box;
}

int64_t mlir::attn::countTableBits(const Problem &problem) {
  SmallVector<Block *> functions = problem.functions.masks;
  functions.append({problem.functions.score, problem.functions.keep});
  llvm::erase(functions, nullptr);
  int64_t bits = 0;
  for (Block *function : functions)
    for (ReadOp read : function->getOps<ReadOp>())
      if (findMatrixBox(problem, read))
        bits += std::max(read.getType().getIntOrFloatBitWidth(), 8U);
  return bits;
}

TableTile::TableTile(TileBuilder &b, ValueRange origin, ArrayRef<int64_t> dims,
                     ArrayRef<int64_t> shape)
    : b(b), box(origin.size() - dims.size(), 1), shape(shape) {
  for (int64_t dim : llvm::seq(std::ssize(origin)))
    if (!llvm::is_contained(dims, dim))
      order.push_back(dim);
  llvm::append_range(order, dims);
  llvm::append_range(box, shape);
  indices = applyPermutation(Values(origin), order);
}

Value TableTile::view(Value buffer) const {
  ImplicitLocOpBuilder outside(b.getLoc(), b.getLaunch());
  return outside.createOrFold<memref::TransposeOp>(
      buffer,
      AffineMapAttr::get(AffineMap::getPermutationMap(order, b.getContext())));
}

Expr TableTile::load(Value buffer) const {
  auto type = VectorType::get(shape, getElementTypeOrSelf(buffer));
  return b(tile::LoadOp::create(b, type, view(buffer), indices, box));
}

void TableTile::store(Expr tile, Value buffer) const {
  tile::StoreOp::create(b, tile.to(getElementTypeOrSelf(buffer)), view(buffer),
                        indices, box);
}
