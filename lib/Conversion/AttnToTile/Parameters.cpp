//===- Parameters.cpp - Gradients of sinks and captured tensors -----------===//

#include "Parameters.h"

#include "Kernels.h"
#include "StoredGradients.h"
#include "attn/Dialect/Tile/IR/IndexedOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

/// The sum of `term(i)` for each `i` below `count`, in that order.
static Expr addUp(TileBuilder &b, Expr count, function_ref<Expr(Expr)> term) {
  return b(buildFor(
      b, count, Expr(b, b.getF32Type(), 0),
      [&](Expr i, ValueRange sum) -> Values { return {term(i) + sum[0]}; })[0]);
}

/// For a target that reads rows only in tiles: one item sums all of a head's.
static void sumSinkTiles(TileBuilder &b, const Problem &problem,
                         RowTerms &rowTerms) {
  tile::ScheduleAttr schedule =
      *getSchedule(b.getLoc(), problem, Kernel::Prepare);
  int64_t size = schedule.getRows();
  Expr length = b.dim(problem.q, 1).toI32(), tiles = length.ceilDiv(size);
  Expr steps = b.dim(problem.q, 0).toI32() * tiles, period = tiles.max(1);
  b.launch("sink_sums", b.dim(problem.q, 2), schedule, [&](Expr head) {
    auto addTile = [&](Expr step, ValueRange sums) -> Values {
      Rows rows{step / period, head, step % period * size, 1, size};
      Expr terms = rowTerms.getSinkGradients(rows);
      return {(b.getTokens(rows) < length).select(terms, 0) + sums[0]};
    };
    Value sums = buildFor(b, steps, b.filled(size, 0), addTile)[0];
    Expr sum =
        b(vector::ReductionOp::create(b, vector::CombiningKind::ADD, sums));
    b.write(sum.to(getElementTypeOrSelf(problem.grads.sinks)),
            problem.grads.sinks, head);
  });
}

/// Two rounds of sums keep their order fixed.
void mlir::attn::sumSinkTerms(TileBuilder &b, const Problem &problem,
                              function_ref<Expr(Expr, ValueRange)> term) {
  Expr heads = b.dim(problem.q, 2), length = b.dim(problem.q, 1).toI32();
  Expr parts = length.min(512);
  Value partials = b.workspace(b.getF32Type(), {heads, parts.toIndex()});
  b.launch("sink_terms", heads * parts.toIndex(), {}, [&](Expr item) {
    Expr head = item / parts, part = item % parts;
    Expr sink = b.read(problem.sinks, head).to(b.getF32Type());
    Expr sum = addUp(b, b.dim(problem.q, 0).toI32(), [&](Expr batch) {
      return addUp(b, (length - part).ceilDiv(parts), [&](Expr i) {
        return term(sink, {batch, head, i * parts + part});
      });
    });
    b.write(sum, partials, {head, part});
  });
  b.launch("sink_sums", heads, {}, [&](Expr head) {
    Expr sum = addUp(b, parts,
                     [&](Expr part) { return b.read(partials, {head, part}); });
    b.write(sum.to(getElementTypeOrSelf(problem.grads.sinks)),
            problem.grads.sinks, head);
  });
}

/// A sink is a key whose value is zero, so its dS is `-P * D`.
void mlir::attn::buildSinksGradient(TileBuilder &b, const Problem &problem,
                                    RowTerms &rowTerms) {
  if (!problem.target->hasElementAccess)
    return sumSinkTiles(b, problem, rowTerms);
  sumSinkTerms(b, problem, [&](Expr sink, ValueRange row) {
    return rowTerms.getSinkGradient(sink, row);
  });
}

static SmallVector<Expr> getSizes(TileBuilder &b, Value buffer) {
  return llvm::map_to_vector(
      llvm::seq(cast<MemRefType>(buffer.getType()).getRank()),
      [&](int64_t dim) { return b.dim(buffer, dim); });
}

static Expr multiply(ArrayRef<Expr> sizes) {
  return llvm::accumulate(sizes.drop_front(), sizes.front(), std::multiplies());
}

bool CaptureSums::areNeeded(const Problem &problem) {
  return llvm::any_of(problem.grads.captures.keys(), [&](Value tensor) {
    return !isGradientStored(problem, tensor);
  });
}

CaptureSums::CaptureSums(TileBuilder &b, const Problem &problem)
    : b(b), problem(problem) {
  constexpr int64_t kMostCopies = 256, kCachedFloats = 1 << 21;
  for (auto [tensor, gradient] : problem.grads.captures) {
    if (isGradientStored(problem, tensor))
      continue;
    SmallVector<Expr> sizes = getSizes(b, gradient);
    Expr copies = Expr::index(b, kCachedFloats) / multiply(sizes);
    Values shape = {
        copies.clamp(1, problem.target->hasFixedGrid ? 1 : kMostCopies)};
    shape.append(sizes.begin(), sizes.end());
    sums[tensor] = b.workspace(b.getF32Type(), shape, /*zeroed=*/true);
  }
}

void CaptureSums::add(Expr item, Evaluator &evaluator, ReadOp read,
                      Value gradient) const {
  Value buffer = sums.at(read.getTensor());
  Values place = {item % b.dim(buffer, 0).toI32()};
  place.append(evaluator.getPlace(read));
  tile::ScatterAddOp::create(b, gradient, buffer, place);
}

void CaptureSums::finish() const {
  for (auto [tensor, gradient] : problem.grads.captures)
    if (Value buffer = sums.lookup(tensor))
      sumCopies(b, problem, buffer, gradient);
}

/// The sum of a box of `buffer` from `corner`. Each of `extents` is a dimension
/// and the box's size along it; along the others, that is 1.
static Expr addUpBox(TileBuilder &b, Value buffer, const Values &corner,
                     ArrayRef<std::pair<int64_t, Expr>> extents) {
  if (extents.empty())
    return b.read(buffer, corner);
  auto [dim, size] = extents.front();
  return addUp(b, size, [&](Expr i) {
    Values place = corner;
    place[dim] = i + corner[dim];
    return addUpBox(b, buffer, place, extents.drop_front());
  });
}

void mlir::attn::sumCopies(TileBuilder &b, const Problem &problem, Value copies,
                           Value gradient, ArrayRef<int64_t> clamped) {
  // Few enough to count in an i32, whatever the size of the tensor.
  constexpr int64_t kMostItems = 1 << 22;
  SmallVector<Expr> sizes = getSizes(b, gradient);
  // A fixed grid takes its items in turn, and its tables are small.
  bool isSerial = problem.target->hasFixedGrid;
  Type counter = isSerial ? Type(b.getI32Type()) : b.getIndexType();
  for (Expr &size : sizes)
    size = size.to(counter);
  Expr count = multiply(sizes), items = count.min(isSerial ? 1 : kMostItems);
  auto convert = [&](Expr position) {
    Values place(sizes.size() + 1, position.like(0));
    for (size_t dim = sizes.size(); dim > 0; --dim) {
      place[dim] = position % sizes[dim - 1];
      position = position / sizes[dim - 1];
    }
    SmallVector<std::pair<int64_t, Expr>> extents = {
        {0, b.dim(copies, 0).to(counter)}};
    for (int64_t dim : clamped) {
      Expr index = b(place[dim + 1]);
      Expr rest = b.dim(copies, dim + 1).to(counter) - index;
      extents.emplace_back(dim + 1, index.eq(sizes[dim] - 1).select(rest, 1));
    }
    Expr sum = addUpBox(b, copies, place, extents);
    b.write(sum.to(getElementTypeOrSelf(gradient)), gradient,
            ValueRange(place).drop_front());
  };
  b.launch("capture_sums", items, {}, [&](Expr item) {
    Expr first = item.to(counter);
    buildFor(b, (count - first).ceilDiv(items), {}, [&](Expr i, ValueRange) {
      convert(i * items + first);
      return Values();
    });
  });
}
