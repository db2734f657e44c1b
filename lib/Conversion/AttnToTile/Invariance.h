//===- Invariance.h - The same bits in every call ---------------*- C++ -*-===//
//
// A row's bits follow from the order in which its keys are summed, so that must
// follow from the row alone. Steps count from the first key of its document,
// and have one size in all kernels. A step whose pairs are all hidden changes
// nothing. Long rows are summed in chunks of steps that are joined in order,
// which lets decoding give the chunks to different processors.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_INVARIANCE_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_INVARIANCE_H

#include "Legs.h"
#include "Pairs.h"

namespace mlir::attn {

constexpr int64_t kStepsPerChunk = 16;

/// Chunks need room for a second `out`. A fixed grid splits no row's keys.
bool sumsInChunks(const Problem &problem);

/// Takes the numbered `steps` into `state`. If the problem sums in chunks, each
/// but the first starts from `none`, and is then joined to the state.
Values loopOverSteps(TileBuilder &b, const Problem &problem,
                     const Interval &steps, ValueRange state, ValueRange none,
                     function_ref<Values(Expr, ValueRange)> visit,
                     Item::Join join);

/// Lets a tile of queries sweep the keys of each of its documents on their own.
class Documents {
public:
  static bool areNeeded(const Problem &problem);

  /// Launches the kernels that list each tile's documents.
  Documents(TileBuilder &b, const Problem &problem, const Intervals &intervals,
            int64_t tokensPerTile, int64_t columns);

  /// Stands in for the item's own loop.
  Values loop(const Item &item, ValueRange none, Item::Step step,
              Item::Join join) const;

private:
  enum Field : uint8_t {
    Origin,
    RangeBegin,
    RangeEnd,
    InteriorBegin,
    InteriorEnd,
    NumFields
  };

  enum LegField : uint8_t { LegOrigin, FirstKey, NumLegFields };

  void list(Expr batch, Expr token) const;
  void listLegs(Expr tiles, int64_t columns);
  /// The pairs of an item's rows with the keys from `token`.
  Pairs getPairs(const Item &item, Expr keyHead, Expr token, Expr isEdge,
                 const Interval &known) const;

  TileBuilder &b;
  const Problem &problem;
  const Intervals &intervals;
  /// Each token's whole document, whose first key is the token's origin.
  Intervals wholes;
  int64_t tokensPerTile;
  /// [batch, tile], and [batch, tile, document, field].
  Value counts, records;
  /// On a fixed grid, they stand in for those.
  std::optional<Legs> legs;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_INVARIANCE_H
