//===- Quantization.cpp - Scales and amaxes in kernels --------------------===//

#include "Quantization.h"

#include "attn/Support/Float8.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

Expr Quantization::get(double factor, ArrayRef<Scale> scales) {
  Expr product(b, b.getF32Type(), factor);
  if (*this)
    for (Scale scale : scales)
      product =
          b.read(problem.scales, b.i32(static_cast<int64_t>(scale))) * product;
  return product;
}

Expr Quantization::getScoreFactor(double factor) {
  Expr product = get(factor, {Scale::DescaleQ, Scale::DescaleK});
  // Zero would make NaN of a hidden pair's -inf.
  return *this ? (product >= 0).select(product.max(0x1p-120), product.like(NAN))
               : product;
}

Expr Quantization::raise(Value maxima, Value tile) {
  return b.reduceRows(vector::CombiningKind::MAXNUMF,
                      math::AbsFOp::create(b, tile), maxima);
}

void Quantization::measure(Amax amax, Expr maxima, Value owner,
                           const Rows &rows) {
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(
        maxima.getParentRegion()->getParentOfType<tile::LaunchOp>());
    Values sizes = {b.dim(owner, 0), b.dim(owner, 1), b.dim(owner, 2)};
    tables.emplace_back(amax, b.workspace(b.getF32Type(), sizes));
  }
  b.store(maxima, tables.back().second, rows);
}

void Quantization::store(Expr tile, Amax amax, Scale scale, Value buffer,
                         const Rows &rows, int64_t column) {
  if (*this) {
    measure(amax, raise(b.filled(rows.size(), 0), tile), buffer, rows);
    tile = tile * get(1, scale);
    // A conversion to FP8 saturates by itself, and bf16 has the range of f32.
    if (auto half = dyn_cast<Float16Type>(getElementTypeOrSelf(buffer))) {
      Expr largest = tile.like(getLargest(half));
      tile = b(arith::MinimumFOp::create(b, tile, largest));
      tile = b(arith::MaximumFOp::create(b, tile, largest * -1));
    }
  }
  b.store(tile, buffer, rows, column);
}

void Quantization::finish() {
  if (!*this)
    return;
  // Magnitudes are in the order of their bits, which have an atomic maximum.
  Expr count = b.dim(problem.amaxes, 0);
  Value bits = b.workspace(b.getI32Type(), count, /*zeroed=*/true);
  for (auto [amax, table] : tables) {
    constexpr int64_t kTokensPerItem = 32;
    Expr across = b.dim(table, 2).ceilDiv(kTokensPerItem);
    Expr heads = b.dim(table, 1).toI32(), length = b.dim(table, 2).toI32();
    Expr items = b.dim(table, 0) * b.dim(table, 1) * across;
    b.launch("amax", items, {}, [&](Expr item) {
      Expr stride = across.toI32(), row = item / stride;
      auto step = [&](Expr i, ValueRange old) -> Values {
        Expr token = (i * stride + item % stride).min(length - 1);
        return {b.read(table, {row / heads, row % heads, token}).max(old[0])};
      };
      Values largest =
          buildFor(b, b.i32(kTokensPerItem), Expr(b, b.getF32Type(), 0), step);
      b.update(arith::AtomicRMWKind::maxs,
               arith::BitcastOp::create(b, b.getI32Type(), largest[0]), bits,
               b.i32(static_cast<int64_t>(amax)));
    });
  }
  b.launch("amaxes", count, {}, [&](Expr item) {
    b.write(arith::BitcastOp::create(b, b.getF32Type(), b.read(bits, item)),
            problem.amaxes, item);
  });
}
