//===- Masks.h - Recognizes masks in linalg ---------------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_LINALGTOATTN_MASKS_H
#define ATTN_LIB_CONVERSION_LINALGTOATTN_MASKS_H

#include "Tracer.h"

namespace mlir::attn::raising {

/// What is known of the pairs that are visible.
struct Masks {
  /// The queries' index, once a mask has singled it out.
  std::optional<Index> query;
  /// Of a window from the top left corner.
  std::optional<int64_t> left, right;
  Element queryIds, keyIds;
  /// Elements of i1 that have no structure, with the value that shows a pair.
  SmallVector<std::pair<Element, bool>, 1> tables;
};

/// Adds conditions to `masks`. Each method fails if they cannot state it.
class MaskMatcher {
public:
  MaskMatcher(Tracer &tracer, Index key, Masks &masks)
      : tracer(tracer), key(key), masks(masks) {}

  /// A pair is visible only if `condition` is `wanted`.
  bool addCondition(const Element &condition, bool wanted);

  /// `term`, which is added to the scores, is 0 or -inf.
  bool addTerm(Element term);

  bool isMinusInfinity(const Element &element);

private:
  /// `query * i + key * j + constant`.
  struct Linear {
    int64_t query = 0, key = 0, constant = 0;
  };

  bool addStructure(const Element &condition, bool wanted);
  std::optional<Linear> matchLinear(Element element);
  bool addComparison(const Element &comparison, bool wanted);
  bool addEquality(const Element &comparison);
  /// `isVisible` judges an element of a constant, if it can.
  bool addConstant(const Element &table,
                   function_ref<std::optional<bool>(Attribute)> isVisible);
  bool setQuery(Index index);

  Tracer &tracer;
  Index key;
  Masks &masks;
};

} // namespace mlir::attn::raising

#endif // ATTN_LIB_CONVERSION_LINALGTOATTN_MASKS_H
