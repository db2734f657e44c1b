//===- Evaluator.cpp - Score and mask functions, in a kernel --------------===//

#include "Evaluator.h"

#include "TableTiles.h"
#include "attn/Dialect/Tile/IR/BoxOps.h"
#include "attn/Dialect/Tile/IR/IndexedOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;

static Spread::Dims join(ArrayRef<Spread> all) {
  unsigned dims = Spread::None;
  for (Spread x : all)
    dims |= x.dims;
  return static_cast<Spread::Dims>(dims);
}

static bool hasOffsets(const Problem &problem) {
  return problem.origin.query || problem.origin.batch;
}

Type Evaluator::getType(Type element, Spread::Dims dims) const {
  if (dims == Spread::None)
    return element;
  if (dims == Spread::Both)
    return VectorType::get(shape, element);
  return VectorType::get(shape[dims == Spread::Rows ? 0 : 1], element);
}

Value Evaluator::widen(Spread x, Spread::Dims dims) {
  if (x.dims == dims)
    return x.value;
  Type type = getType(getElementTypeOrSelf(x.value), dims);
  if (x.dims == Spread::None)
    return Expr(b, type, x.value);
  return tile::BroadcastOp::create(b, type, x.value,
                                   x.dims == Spread::Rows ? 1 : 0);
}

void Evaluator::bind(Value value, Value matrix) {
  values[value] = {matrix, Spread::Both};
  fromScore.insert(value);
}

Expr Evaluator::get(Value value) {
  return b(widen(evaluate(value), shape.empty() ? Spread::None : Spread::Both));
}

Expr Evaluator::getAll(ValueRange conditions) {
  Expr all = get(conditions.front());
  for (Value condition : conditions.drop_front())
    all = all & get(condition);
  return all;
}

Spread Evaluator::evaluate(Value value) {
  if (auto known = values.find(value); known != values.end())
    return known->second;
  Spread result;
  if (auto argument = dyn_cast<BlockArgument>(value))
    result = evaluateArgument(argument);
  else if (auto read = value.getDefiningOp<ReadOp>())
    result = evaluateRead(read);
  else if (auto size = value.getDefiningOp<tensor::DimOp>())
    result = {
        b.dim(problem.captures.at(size.getSource()), *size.getConstantIndex())};
  else
    result = evaluateOp(value.getDefiningOp());
  return values[value] = result;
}

Spread Evaluator::evaluateArgument(BlockArgument argument) {
  PairArguments arguments(argument.getOwner());
  auto shift = [&](Spread index, Value position) -> Spread {
    if (!position)
      return index;
    return {b(index.value) + b(position).toI32(), index.dims};
  };
  if (argument == arguments.query)
    return shift(pair.query, problem.origin.query);
  if (argument == arguments.key)
    return shift(pair.key, problem.origin.key);
  return argument == arguments.batch ? shift(pair.batch, problem.origin.batch)
                                     : shift(pair.head, problem.origin.head);
}

SmallVector<Spread> Evaluator::resolveIndices(ReadOp read) {
  Value buffer = problem.captures.at(read.getTensor());
  SmallVector<Spread> indices;
  for (auto [dim, given] : llvm::enumerate(read.getIndices())) {
    if (cast<MemRefType>(buffer.getType()).getDimSize(dim) == 1) {
      indices.push_back({b.i32(0)});
      continue;
    }
    Spread index = evaluate(given);
    index.value = resolveIndex(
        b, index.value, b.dim(buffer, static_cast<int64_t>(dim)).toI32(),
        getRange(given, hasOffsets(problem)).smin().isNegative());
    indices.push_back(index);
  }
  return indices;
}

Values Evaluator::getPlace(ReadOp read) {
  return llvm::map_to_vector<6>(resolveIndices(read), [&](Spread index) {
    return index.dims ? widen(index, Spread::Both) : index.value;
  });
}

Value Evaluator::getFirstToken(const BoxRead &box, int64_t dim) {
  if (box.axes[dim] == Axis::KeyLength)
    return pair.keys->token;
  Expr first = pair.queries->token;
  return box.queryShift ? first + evaluate(box.queryShift).value : first;
}

Spread Evaluator::loadBox(ReadOp read, ArrayRef<Spread> indices) {
  std::optional<BoxRead> box = findBox(problem, read);
  if (!box)
    return {};
  Values origin = llvm::map_to_vector<6>(indices, std::mem_fn(&Spread::value));
  SmallVector<int64_t, 2> dims = box->getTokenDims(), sizes;
  llvm::sort(dims, [&](int64_t x, int64_t y) {
    return indices[x].dims < indices[y].dims;
  });
  for (int64_t dim : dims) {
    origin[dim] = getFirstToken(*box, dim);
    sizes.push_back(shape[indices[dim].dims == Spread::Rows ? 0 : 1]);
  }
  Value buffer = problem.captures.at(read.getTensor());
  return {TableTile(b, origin, dims, sizes).load(buffer), join(indices)};
}

Spread Evaluator::loadClampedBox(ReadOp read, ArrayRef<Spread> indices) {
  std::optional<BoxRead> box = findMatrixBox(problem, read);
  if (!box || (pair.queries->heads > 1 && box->axes.back() != Axis::KeyLength))
    return {};
  if (box->queryShift && evaluate(box->queryShift).dims)
    return {};
  Values origin = llvm::map_to_vector<6>(indices, std::mem_fn(&Spread::value));
  SmallVector<int64_t> sizes(origin.size(), 1);
  SmallVector<int64_t, 2> tokenDims = box->getTokenDims();
  for (int64_t dim : llvm::seq(std::ssize(origin))) {
    std::optional<Axis> axis = box->axes[dim];
    if (llvm::is_contained(tokenDims, dim)) {
      origin[dim] = getFirstToken(*box, dim);
      sizes[dim] = (axis == Axis::KeyLength ? pair.keys : pair.queries)->tokens;
    } else if (indices[dim].dims) {
      // The rows of a tile that holds several heads go head by head.
      if (axis != Axis::QueryHeads || dim > tokenDims.front())
        return {};
      origin[dim] = pair.queries->head;
      sizes[dim] = pair.queries->heads;
    }
  }
  return {tile::LoadClampedOp::create(
              b, getType(read.getType(), Spread::Both),
              problem.captures.at(read.getTensor()), origin, sizes,
              /*transposed=*/indices.back().dims == Spread::Rows,
              tile::LayoutAttr()),
          Spread::Both};
}

Spread Evaluator::evaluateRead(ReadOp read) {
  Value buffer = problem.captures.at(read.getTensor());
  if (buffer.getType().isIndex())
    return {b(buffer).toI32()};
  SmallVector<Spread> indices = resolveIndices(read);
  if (pair.queries)
    if (Spread tile = problem.target->hasElementAccess
                          ? loadClampedBox(read, indices)
                          : loadBox(read, indices);
        tile.value)
      return tile;
  Spread::Dims dims = join(indices);
  Values place = llvm::map_to_vector<6>(indices, [&](Spread index) {
    return index.dims ? widen(index, dims) : index.value;
  });
  if (!dims)
    return {b.read(buffer, place)};
  return {
      tile::GatherOp::create(b, getType(read.getType(), dims), buffer, place),
      dims};
}

/// Whether `op` divides an index by a positive constant.
static bool dividesIndex(Operation *op) {
  APInt divisor;
  return isa<arith::FloorDivSIOp, arith::DivSIOp>(op) &&
         isa<BlockArgument>(op->getOperand(0)) &&
         matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) &&
         divisor.isStrictlyPositive();
}

Spread Evaluator::evaluateOp(Operation *op) {
  SmallVector<Spread> operands = llvm::map_to_vector(
      op->getOperands(), [&](Value operand) { return evaluate(operand); });
  if (llvm::any_of(op->getOperands(), [&](Value operand) {
        return fromScore.contains(operand);
      })) {
    fromScore.insert(op->getResult(0));
    return {evaluateLoosely(op, operands), Spread::Both};
  }
  Spread::Dims dims = join(operands);
  Values widened = llvm::map_to_vector<6>(
      operands, [&](Spread operand) { return widen(operand, dims); });
  // Without offsets no index is negative, and unsigned division is cheaper.
  if (dividesIndex(op) && !hasOffsets(problem))
    return {b(widened[0]) / widened[1], dims};
  return {cloneTotal(b, op, widened), dims};
}

/// A score is already rounded, so what follows from it may round otherwise than
/// it is written. Arithmetic on indices may not, since it may decide a bucket.
Value Evaluator::evaluateLoosely(Operation *op, ArrayRef<Spread> operands) {
  using enum arith::FastMathFlags;
  Values matrices = llvm::map_to_vector<6>(
      operands, [&](Spread operand) { return widen(operand, Spread::Both); });
  if (isa<arith::DivFOp>(op) && operands[1].dims != Spread::Both) {
    Expr divisor = b(operands[1].value);
    matrices[1] =
        widen({divisor.like(1) / divisor, operands[1].dims}, Spread::Both);
  } else if (isa<arith::DivFOp>(op)) {
    return arith::DivFOp::create(b, matrices[0], matrices[1], afn | arcp);
  }
  if (isa<arith::MulFOp, arith::DivFOp>(op))
    return arith::MulFOp::create(b, matrices[0], matrices[1],
                                 contract | reassoc);
  if (isa<arith::AddFOp>(op))
    return arith::AddFOp::create(b, matrices[0], matrices[1], contract);
  if (isa<arith::SubFOp>(op))
    return arith::SubFOp::create(b, matrices[0], matrices[1], contract);
  return cloneTotal(b, op, matrices);
}
