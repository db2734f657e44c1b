//===- RowTerms.h - What the backward needs of each query -------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_ROWTERMS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_ROWTERMS_H

#include "Factors.h"

namespace mlir::attn {

/// For each query: what takes its scores to weights, and the row term
/// `D = dO . out - dlse`.
class RowTerms {
public:
  RowTerms(TileBuilder &b, const Problem &problem);

  /// A weight is `exp2((score + shift) * log2(e) + rest)`. One instruction
  /// does, with `exp2(score * log2(e) + rest)`, if `shift` is null. But its
  /// error grows with lse, which shows in f32, and where a score function takes
  /// lse far from zero.
  struct Shifts {
    Expr shift, rest;
  };

  /// In the program: makes the tables, that of the terms only if `withTerms`.
  void makeTables(bool withTerms);
  /// One more, for a schedule that `folds`. It has each query's shift and term
  /// as sums of 16-bit *pieces*, which a product can add to its columns.
  void makePieces();

  // In a kernel.

  /// Fills these rows of the tables. It reads `out` and dO, padded to `depth`
  /// columns.
  void tabulate(const Rows &rows, int64_t depth);
  Shifts computeShifts(const Rows &rows, bool isCareful);
  Shifts loadShifts(const Rows &rows, bool isCareful);
  /// -D, times the row term's factor.
  Expr computeTerms(const Rows &rows, int64_t depth);
  Expr loadTerms(const Rows &rows) { return b.load(terms, rows); }
  Expr loadPieces(const Rows &rows);
  /// These take matrices with a column for each query. After the first, a
  /// weight is `exp2` of a multiple of q.k.
  static Expr addShifts(TileBuilder &b, Expr products, Expr pieces);
  static Expr addTerms(TileBuilder &b, Expr weightGrads, Expr pieces);
  /// What each row of the true dS sums to, given its `terms`. Null if zero.
  Expr getExpectedSums(const Rows &rows, Expr terms);
  /// One row's share of the gradient of its `sink`.
  Expr getSinkGradient(Expr sink, ValueRange row);
  /// The same for a tile of rows, which are not in FP8, and their sinks'
  /// weights.
  Expr getSinkGradients(const Rows &rows);
  Expr getSinkWeights(const Rows &rows);

  /// A table like that of the terms, by default of f32, and its taking their
  /// place.
  Value makeTable(Type element = {});
  Value getTerms() const { return terms; }
  void setTerms(Value table) { terms = table; }

private:
  void storePieces(Expr rests, Expr terms, const Rows &rows);
  Expr weighSinks(Expr sinks, Expr lse, Expr residue);

  TileBuilder &b;
  const Problem &problem;
  /// Heads-first.
  Value out, outResidue, outGrad;
  /// Tables, or null.
  Value shifts, rests, terms, pieces;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_ROWTERMS_H
