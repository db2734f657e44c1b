//===- Scaling.h - Results, with their scales and amaxes --------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_SCALING_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_SCALING_H

#include "Factors.h"

namespace mlir::attn {

/// Stores results with their factors, and measures FP8's amaxes. Where the op
/// has none, no op is left of that.
class Scaling {
public:
  Scaling(TileBuilder &b, const Problem &problem) : b(b), problem(problem) {}

  // Results, from the sums of products.

  void storeOut(Expr out, Value buffer, const Rows &rows, int64_t column);
  void storeQueryGrad(Expr sum, Value buffer, const Rows &rows);
  void storeKeyGrad(Expr sum, Value buffer, const Rows &rows);
  void storeValueGrad(Expr sum, Value buffer, const Rows &rows);

  // Amaxes. `owner` is the heads-first buffer that `rows` are rows of.

  /// Raises each of `maxima` to the largest magnitude in its row of `tile`.
  Expr raise(Expr maxima, Expr tile);
  void measureWeights(Expr maxima, Value owner, const Rows &rows);
  void measureGrads(Expr maxima, Value owner, const Rows &rows);
  /// In the program, after all kernels: fills in the amaxes.
  void finish();

private:
  /// Whether the amaxes are of whole tensors.
  bool measuresTensors() const {
    return problem.scales && !areTokenScales(problem.scales);
  }
  void measure(Amax amax, Expr maxima, Value owner, const Rows &rows,
               int64_t column = 0);
  void store(Expr tile, const Factors &factors, Amax amax, Scale scale,
             Value buffer, const Rows &rows, int64_t column = 0);

  TileBuilder &b;
  const Problem &problem;
  /// Each row's magnitude, as [batch, head, token], by amax, owner and first
  /// column. A store drops the rows that only fill a tile.
  llvm::MapVector<std::tuple<Amax, Value, int64_t>, Value> tables;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_SCALING_H
