//===- MaskTerms.h - Mask functions that are intervals ----------*- C++ -*-===//
//
// A mask function is an "and" of terms, and each takes the cheapest of three
// paths. A bound on `i - j` joins the band. A term that can be solved for `j`
// and for `i` joins the table of intervals. The rest are opaque, and need a
// list of blocks.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_MASKTERMS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_MASKTERMS_H

#include "Evaluator.h"
#include "Intervals.h"

namespace mlir::attn {

/// Adds the terms of the problem's mask functions to its band, its
/// `solvedTerms` and its `opaqueTerms`.
void sortMaskTerms(Problem &problem);

/// Whether a function computes any of `terms` from that argument.
bool anyDependsOn(ValueRange terms, Value PairArguments::*argument);

/// The tokens of the other axis, of which there are `length`, that the solved
/// terms let one token of `axis` meet.
Interval solveTerms(TileBuilder &b, const Problem &problem, Sequence axis,
                    Expr batch, Expr token, Expr length);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_MASKTERMS_H
