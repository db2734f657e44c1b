//===- MaskSummary.h - An op's masks, combined ------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_MASKSUMMARY_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_MASKSUMMARY_H

#include "attn/Dialect/Attn/IR/AttnDialect.h"

namespace mlir::attn {

/// The conjunction of the masks of one op.
struct MaskSummary {
  /// Follows the op's mask back to the ops that made it. Reports an error if
  /// that cannot be done, or if the masks do not fit the op or each other.
  static FailureOr<MaskSummary> compute(AttentionOpInterface op);
  /// The same for the mask of a plan, whose results become the tables.
  static FailureOr<MaskSummary> compute(PlanOp op);

  /// The tensors below. One that serves queries and keys appears twice, under
  /// one name.
  SmallVector<NamedTensor> getTensors() const;

  /// How far a row sees to each side of its diagonal; an absent side is open.
  std::optional<int64_t> left, right;
  Corner corner = Corner::TopLeft;
  /// Whether a causal or window mask names no corner, so Sq must equal Skv.
  bool needsEqualLengths = false;

  /// Each pair is null, or complete.
  Value querySegments, keySegments;
  Value queryOffsets, keyOffsets;
  Value queryPlan, keyPlan;

  SmallVector<FunctionMaskOp, 1> functions;
};

/// Ends the message about lengths that differ when no corner is named.
constexpr StringLiteral kChooseCorner =
    "so a causal or window mask needs a corner: top_left or bottom_right";

/// Whether ids or offsets of this type are never negative.
inline bool isUnsigned(Type element) {
  return element.isUnsignedInteger() || element.isSignlessInteger(1);
}

/// Erases the masks and score functions under `root` that nothing uses.
void eraseUnusedMasks(Operation *root);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_MASKSUMMARY_H
