//===- Quantization.h - Scales and amaxes in kernels ------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_QUANTIZATION_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_QUANTIZATION_H

#include "Problem.h"
#include "TileBuilder.h"
#include "attn/Dialect/Attn/IR/Scales.h"

namespace mlir::attn {

/// What FP8 adds to the algorithm. For other types every scale is 1, nothing is
/// measured, and no op is left of either.
class Quantization {
public:
  Quantization(TileBuilder &b, const Problem &problem)
      : b(b), problem(problem) {}

  explicit operator bool() const { return static_cast<bool>(problem.scales); }

  // In a kernel.

  /// `factor` times these scales, as a scalar.
  Expr get(double factor, ArrayRef<Scale> scales);
  /// The same for the descales of q and k. It is positive, or else NaN.
  Expr getScoreFactor(double factor);

  /// Raises each of `maxima` to the largest magnitude in its row of `tile`.
  Expr raise(Value maxima, Value tile);
  /// Counts one magnitude for each of these rows of the heads-first `owner`.
  void measure(Amax amax, Expr maxima, Value owner, const Rows &rows);
  /// Measures a result, and stores it times `scale`.
  void store(Expr tile, Amax amax, Scale scale, Value buffer, const Rows &rows,
             int64_t column = 0);

  /// In the program, after all kernels: fills in the amaxes.
  void finish();

private:
  TileBuilder &b;
  const Problem &problem;
  /// Each row's magnitude, as [batch, head, token]. A store drops the rows that
  /// only fill a tile.
  SmallVector<std::pair<Amax, Value>> tables;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_QUANTIZATION_H
