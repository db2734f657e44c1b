//===- Merge.cpp - The reference for merges -------------------------------===//
//
// The letters: b batch, i query, H query head, e element of a value.
//
//===----------------------------------------------------------------------===//

#include "Merge.h"

#include "Einsum.h"
#include "attn/Dialect/Attn/IR/MergeOps.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

static constexpr StringLiteral kTokens = "biHe", kRows = "bHi";

namespace {
class MergeReference {
public:
  MergeReference(Operation *op, Type wide)
      : b(op->getLoc(), op), einsum(b), wide(wide) {
    for (auto [dim, letter] : llvm::enumerate(kTokens))
      einsum.setSize(letter, tensor::DimOp::create(b, op->getOperand(0), dim));
  }

  void lower(MergeOp op);
  void lower(MergeBackwardOp op);

private:
  /// Computes an element from those of the operands, all in the wide type.
  using Body = function_ref<Value(ArrayRef<Expr>)>;

  Term map(StringRef letters, ArrayRef<Term> operands, Body body);
  Term fill(StringRef letters, double value) {
    return map(letters, {},
               [&](ArrayRef<Expr>) { return Expr(b, wide, value); });
  }
  /// `exp(lse - offset)`, and zero in an empty row.
  Term exponentiate(Value lse, Term offset);
  void write(Term term, Value result);

  ImplicitLocOpBuilder b;
  Einsum einsum;
  Type wide;
};
} // namespace

Term MergeReference::map(StringRef letters, ArrayRef<Term> operands,
                         Body body) {
  return einsum.map(letters, wide, operands, [&](ValueRange elements) {
    return body(llvm::map_to_vector(
        elements, [&](Value x) { return Expr(b, x).to(wide); }));
  });
}

Term MergeReference::exponentiate(Value lse, Term offset) {
  return map(kRows, {{lse, kRows}, offset}, [&](ArrayRef<Expr> x) {
    return x[0].eq(-INFINITY).select(0, math::ExpOp::create(b, x[0] - x[1]));
  });
}

void MergeReference::write(Term term, Value result) {
  Type element = getElementTypeOrSelf(result);
  Term narrow = einsum.map(term.letters, element, term, [&](ValueRange x) {
    return Expr(b, x[0]).to(element);
  });
  result.replaceAllUsesWith(
      b.createOrFold<tensor::CastOp>(result.getType(), narrow.tensor));
}

void MergeReference::lower(MergeOp op) {
  Term maxima = fill(kRows, -INFINITY);
  for (Value lse : op.getPartLses())
    maxima = map(kRows, {maxima, {lse, kRows}}, [&](ArrayRef<Expr> x) {
      return arith::MaximumFOp::create(b, x[0], x[1]);
    });

  Term sums = fill(kRows, 0), totals = fill(kTokens, 0);
  for (auto [out, lse] : llvm::zip_equal(op.getPartOuts(), op.getPartLses())) {
    Term powers = exponentiate(lse, maxima);
    sums = map(kRows, {sums, powers},
               [](ArrayRef<Expr> x) { return x[0] + x[1]; });
    totals = map(kTokens, {totals, powers, {out, kTokens}},
                 [](ArrayRef<Expr> x) { return x[0] + x[1] * x[2]; });
  }

  Term out = map(kTokens, {totals, sums}, [&](ArrayRef<Expr> x) {
    return x[1].eq(0).select(0, arith::DivFOp::create(b, x[0], x[1]));
  });
  Term lse = map(kRows, {maxima, sums}, [&](ArrayRef<Expr> x) {
    return x[0] + math::LogOp::create(b, x[1]).getResult();
  });
  write(out, op.getOut());
  write(lse, op.getLse());
}

void MergeReference::lower(MergeBackwardOp op) {
  Term dout{op.getDout(), kTokens};
  Term weights = exponentiate(op.getPartLse(), {op.getLse(), kRows});
  Term pulls =
      map(kTokens, {dout, {op.getPartOut(), kTokens}, {op.getOut(), kTokens}},
          [](ArrayRef<Expr> x) { return x[0] * (x[1] - x[2]); });
  Term dpartOut = map(kTokens, {dout, weights},
                      [](ArrayRef<Expr> x) { return x[0] * x[1]; });
  Term dpartLse = map(
      kRows, {weights, einsum.contract(kRows, pulls), {op.getDlse(), kRows}},
      [](ArrayRef<Expr> x) {
        return x[0].eq(0).select(0, x[0] * (x[1] + x[2]));
      });
  write(dpartOut, op.getDpartOut());
  write(dpartLse, op.getDpartLse());
}

void mlir::attn::lowerMergesToLinalg(Operation *root, Type wide) {
  root->walk([&](MergeOpInterface op) {
    MergeReference reference(op, wide);
    if (auto merge = dyn_cast<MergeOp>(op.getOperation()))
      reference.lower(merge);
    else
      reference.lower(cast<MergeBackwardOp>(op));
    op.erase();
  });
}
