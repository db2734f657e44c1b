//===- Scaling.cpp - Results, with their scales and amaxes ----------------===//

#include "Scaling.h"

#include "attn/Support/Float8.h"

using namespace mlir;
using namespace mlir::attn;
using enum Scale;

void Scaling::storeOut(Expr out, Value buffer, const Rows &rows,
                       int64_t column) {
  store(out, {b, problem, Sequence::Queries, rows}, Amax::O, ScaleO, buffer,
        rows, column);
}

void Scaling::storeQueryGrad(Expr sum, Value buffer, const Rows &rows) {
  Factors factors(b, problem, Sequence::Queries, rows);
  store(sum * spreadRows(b, factors.getGradFactor(DescaleK), sum), factors,
        Amax::DQ, ScaleDQ, buffer, rows);
}

void Scaling::storeKeyGrad(Expr sum, Value buffer, const Rows &rows) {
  Factors factors(b, problem, Sequence::Keys, rows);
  store(sum * spreadRows(b, factors.getGradFactor(DescaleQ), sum), factors,
        Amax::DK, ScaleDK, buffer, rows);
}

void Scaling::storeValueGrad(Expr sum, Value buffer, const Rows &rows) {
  Factors factors(b, problem, Sequence::Keys, rows);
  store(sum * spreadRows(b, factors.getValueGradFactor(), sum), factors,
        Amax::DV, ScaleDV, buffer, rows);
}

void Scaling::store(Expr tile, const Factors &factors, Amax amax, Scale scale,
                    Value buffer, const Rows &rows, int64_t column) {
  if (problem.scales) {
    measure(amax, raise(b.filled(rows.size(), 0), tile), buffer, rows, column);
    tile = tile * factors.get(1, scale);
    // A conversion to FP8 saturates by itself, and bf16 has the range of f32.
    if (auto half = dyn_cast<Float16Type>(getElementTypeOrSelf(buffer))) {
      Expr largest = tile.like(getLargest(half));
      tile = b(arith::MinimumFOp::create(b, tile, largest));
      tile = b(arith::MaximumFOp::create(b, tile, largest * -1));
    }
  }
  b.store(tile, buffer, rows, column);
}

Expr Scaling::raise(Expr maxima, Expr tile) {
  if (!measuresTensors())
    return maxima;
  return b.reduceRows(vector::CombiningKind::MAXNUMF, b.abs(tile), maxima);
}

void Scaling::measureWeights(Expr maxima, Value owner, const Rows &rows) {
  if (!problem.scales)
    return;
  maxima = maxima * Factors(b, problem, Sequence::Queries, rows).getPeak();
  if (measuresTensors())
    measure(Amax::S, maxima, owner, rows);
  else
    b.store(maxima, problem.amaxes, rows);
}

void Scaling::measureGrads(Expr maxima, Value owner, const Rows &rows) {
  if (!measuresTensors())
    return;
  // These scales are the same for either sequence.
  Factors factors(b, problem, Sequence::Queries, rows);
  measure(Amax::DP, factors.divide(maxima, factors.get(1, ScaleDP)), owner,
          rows);
}

void Scaling::measure(Amax amax, Expr maxima, Value owner, const Rows &rows,
                      int64_t column) {
  if (!measuresTensors())
    return;
  Value &table = tables[{amax, owner, column}];
  if (!table) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(b.getLaunch());
    // dP has a table for each axis, and the sweep of either may be skipped.
    table = b.workspace(b.getF32Type(),
                        {b.dim(owner, 0), b.dim(owner, 1), b.dim(owner, 2)},
                        /*zeroed=*/amax == Amax::DP);
  }
  b.store(maxima, table, rows);
}

void Scaling::finish() {
  if (!measuresTensors())
    return;
  // Magnitudes are in the order of their bits, which have an atomic maximum.
  Expr count = b.dim(problem.amaxes, 0);
  Value bits = b.workspace(b.getI32Type(), count, /*zeroed=*/true);
  for (auto [key, table] : tables) {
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
               b.i32(static_cast<int64_t>(std::get<Amax>(key))));
    });
  }
  b.launch("amaxes", count, {}, [&](Expr item) {
    b.write(arith::BitcastOp::create(b, b.getF32Type(), b.read(bits, item)),
            problem.amaxes, item);
  });
}
