//===- Weights.h - P and dS, found again in a backward step -----*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_WEIGHTS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_WEIGHTS_H

#include "Boost.h"
#include "Pairs.h"
#include "Parameters.h"
#include "RowTerms.h"

namespace mlir::attn {

/// Matrices of a step's pairs.
struct Weights {
  /// P and dS, rounded for their products.
  Expr values, grads;
  /// dS before its rounding.
  Expr exactGrads;
  /// Only in a careful item.
  Expr scores;
  /// The gradient of the wanted read, if it has one.
  Expr readGrads = {};
  /// Those of the score function, if they are wanted and there is a pullback.
  Expr slopes = {};
};

/// What one axis brings to a step: q and dO, or k and v.
struct Operands {
  Expr score, value;
};

/// Finds the weights of each of an item's steps.
class Recomputation {
public:
  struct Wants {
    bool grads = true;
    /// If set, dS is of the score function's input and not of its result.
    const Pullback *pullback = nullptr;
    /// If set, P is neither dropped out nor rounded, and dS is of the
    /// function's result even with a pullback, which then gives its slopes.
    bool slopes = false;
    /// Where to add the gradients of the tensors that the function reads.
    const CaptureSums *captureSums = nullptr;
    /// In a careful item: a read of the pullback's, whose gradient is wanted.
    ReadOp read = {};
    /// Whether a hidden pair's P and dS are zero, whatever its operands hold.
    bool clearsHidden = false;
    /// With the keys resident: whether dP's product starts from the row terms,
    /// where it can. They then hold no registers while P is found.
    bool earlyTerms = false;
    /// The factor of dS, before and after its rounding.
    Boost boost = {};
  };

  /// At the start of the item.
  Recomputation(TileBuilder &b, const Problem &problem, Sequence resident,
                const Item &item, Wants wants);

  /// `terms` is needed only for dS. It and `shifts` may be null if there are
  /// `pieces`; see RowTerms.h.
  Weights find(const Pairs &pairs, const Operands &resident,
               const Operands &streamed, RowTerms::Shifts shifts, Expr terms,
               Expr pieces = {}) const;

private:
  struct Inputs {
    const Pairs &pairs;
    Expr products, weightGrads;
    RowTerms::Shifts shifts;
    /// Null if `weightGrads` has them.
    Expr terms;
  };

  Weights weigh(const Inputs &inputs, bool masks) const;
  Expr roundGrads(Expr grads) const;

  TileBuilder &b;
  const Problem &problem;
  Factors factors;
  const Item &item;
  Wants wants;
  Expr eagerScale, pendingScale, toLog2, weightGradFactor;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_WEIGHTS_H
