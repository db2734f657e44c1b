//===- RowTerms.cpp - What the backward needs of each query ---------------===//

#include "RowTerms.h"

#include "Kernels.h"
#include "Repairs.h"
#include "Residues.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::attn;
using std::numbers::log2e;

/// Up to this, the short forms of the shifts are off by less than 2^-9.
static constexpr double kLargestLse = 0x1p12;
/// A query has so many pieces of its shift, and then as many of its term.
static constexpr int64_t kPiecesEach = 4, kPieces = 2 * kPiecesEach;

RowTerms::RowTerms(TileBuilder &b, const Problem &problem)
    : b(b), problem(problem), out(b.headsFirst(problem.out)),
      outResidue(b.headsFirst(problem.residues.out)),
      outGrad(b.headsFirst(problem.grads.out)) {}

Value RowTerms::makeTable(Type element) {
  // Rows of 16 bytes' multiples suit copy engines.
  return b.workspace(
      element ? element : b.getF32Type(),
      {b.dim(out, 0), b.dim(out, 1), b.dim(out, 2).ceilDiv(4) * 4});
}

static bool subtractsFirst(const Problem &problem) {
  return problem.functions.score || getElementTypeOrSelf(problem.q).isF32();
}

RowTerms::Shifts RowTerms::computeShifts(const Rows &rows, bool isCareful) {
  Expr lse = b.load(problem.lse, rows);
  Expr shift = lse.eq(-INFINITY).select(0, lse * -1), rest = lse.like(0);
  if (Value residue = problem.residues.lse)
    rest = b.load(residue, rows) * -log2e;
  if (Expr weightShift =
          Factors(b, problem, Sequence::Queries, rows).getWeightShift())
    rest = rest + weightShift;
  if (isCareful || subtractsFirst(problem))
    return {shift, rest};
  // NaN leaves the row to a repair.
  Expr isHuge = b.abs(shift) > kLargestLse;
  return {{}, isHuge.select(NAN, b.fma(shift, log2e, rest))};
}

RowTerms::Shifts RowTerms::loadShifts(const Rows &rows, bool isCareful) {
  if (isCareful)
    return computeShifts(rows, isCareful);
  return {shifts ? b.load(shifts, rows) : Expr(), b.load(rests, rows)};
}

Expr RowTerms::computeTerms(const Rows &rows, int64_t depth) {
  // All the loads come first, so that they are under way together.
  Expr lse = b.load(problem.lse, rows);
  Expr rounded = b.load(out, rows, depth), grad = b.load(outGrad, rows, depth);
  Expr exact = outResidue ? restoreOut(b, problem, rounded,
                                       b.load(outResidue, rows, depth), rows)
                          : rounded.to(b.getF32Type());
  Expr products = exact * grad.to(b.getF32Type());
  // With sinks, lse does not tell padding, whose dO may be anything.
  Expr term = b.addRows(
      problem.sinks ? exact.eq(0).select(0, products) : products, lse.like(0));
  Factors factors(b, problem, Sequence::Queries, rows);
  term = term * factors.getOutGradFactor();
  if (problem.grads.lse)
    term = term - b.load(problem.grads.lse, rows);
  return lse.eq(-INFINITY).select(0, term * (factors.getRowTermFactor() * -1));
}

void RowTerms::makeTables(bool withTerms) {
  // Careful kernels do without tables of shifts.
  if (usesRepairs(problem)) {
    rests = makeTable();
    if (subtractsFirst(problem))
      shifts = makeTable();
  }
  if (withTerms)
    terms = makeTable();
}

void RowTerms::makePieces() {
  pieces =
      b.workspace(b.getBF16Type(), {b.dim(out, 0), b.dim(out, 1), b.dim(out, 2),
                                    Expr::index(b, kPieces)});
}

Expr RowTerms::loadPieces(const Rows &rows) {
  return b.load(pieces, rows, kPieces);
}

/// The product's other operand is ones for the pieces of one `half`.
static Expr addPieces(TileBuilder &b, Expr matrix, Expr pieces, int64_t half) {
  int64_t rows = cast<VectorType>(matrix.getType()).getDimSize(0);
  Expr chosen =
      (b.iota(kPieces) / kPiecesEach).eq(half).select(b.filled(kPieces, 1), 0);
  Expr ones = b.broadcast(chosen, 0, b.filled({rows, kPieces}, 0));
  return b.product(ones.to(b.getBF16Type()), pieces, Transposed::Rhs, matrix);
}

Expr RowTerms::addShifts(TileBuilder &b, Expr products, Expr pieces) {
  return addPieces(b, products, pieces, /*half=*/0);
}

Expr RowTerms::addTerms(TileBuilder &b, Expr weightGrads, Expr pieces) {
  return addPieces(b, weightGrads, pieces, /*half=*/1);
}

/// Each piece is what the ones before it have left, and three hold all of f32.
/// A number that is not finite gives NaN to both sums, and so to a repair.
void RowTerms::storePieces(Expr rests, Expr terms, const Rows &rows) {
  Expr zeros = b.filled({rows.size(), kPieces}, 0);
  Expr column = b.broadcast(b.iota(kPieces), 0, zeros);
  Factors factors(b, problem, Sequence::Queries, rows);
  Expr toLog2 = spreadRows(b, factors.getPendingScale(log2e), rests);
  if (terms && problem.scales)
    terms = terms.eq(0).select(
        0, factors.divide(terms, factors.getWeightGradFactor()));
  // One step of Newton's method is far shorter than an exact division.
  Expr inverse = b.invert(toLog2), rough = rests * inverse;
  Expr offsets = b.fma(b.fma(rough, toLog2 * -1, rests), inverse, rough);
  Expr left = (column < kPiecesEach)
                  .select(b.broadcast(offsets, 1, zeros),
                          terms ? b.broadcast(terms, 1, zeros) : zeros);
  for (int64_t piece = 1; piece < kPiecesEach; ++piece)
    left =
        (column % kPiecesEach >= piece)
            .select(left - left.to(b.getBF16Type()).to(b.getF32Type()), left);
  b.store(left, pieces, rows);
}

void RowTerms::tabulate(const Rows &rows, int64_t depth) {
  auto [shift, rest] = computeShifts(rows, /*isCareful=*/false);
  Expr found = terms ? computeTerms(rows, depth) : Expr();
  for (auto [tile, table] :
       {std::pair(shift, shifts), {rest, rests}, {found, terms}})
    if (table)
      b.store(tile, table, rows);
  if (pieces)
    storePieces(rest, found, rows);
}

Expr RowTerms::weighSinks(Expr sinks, Expr lse, Expr residue) {
  Expr distance = residue ? sinks - lse - residue : sinks - lse;
  return lse.eq(-INFINITY).select(0, b.exp(distance));
}

Expr RowTerms::getSinkGradient(Expr sink, ValueRange row) {
  Value residues = problem.residues.lse;
  Expr weight = weighSinks(sink, b.read(problem.lse, row),
                           residues ? b.read(residues, row) : Expr());
  Factors factors(b, problem, Sequence::Queries,
                  {b(row[0]), b(row[1]), b(row[2]), 1, 1});
  return weight * b.read(terms, row) * b.invert(factors.getRowTermFactor());
}

Expr RowTerms::getSinkWeights(const Rows &rows) {
  Value residues = problem.residues.lse;
  return weighSinks(b.readForHeads(problem.sinks, rows),
                    b.load(problem.lse, rows),
                    residues ? b.load(residues, rows) : Expr());
}

Expr RowTerms::getSinkGradients(const Rows &rows) {
  Expr weights = getSinkWeights(rows);
  return weights * loadTerms(rows);
}

/// Over all keys, dS sums to dlse. A sink is one more key, whose dS is -P D.
Expr RowTerms::getExpectedSums(const Rows &rows, Expr terms) {
  if (!problem.grads.lse && !problem.sinks)
    return {};
  Expr lse = b.load(problem.lse, rows), sums = lse.like(0);
  if (problem.grads.lse)
    sums = lse.eq(-INFINITY).select(0, b.load(problem.grads.lse, rows));
  if (problem.sinks)
    sums = sums - terms * weighSinks(b.readForHeads(problem.sinks, rows), lse,
                                     b.load(problem.residues.lse, rows));
  return sums;
}
