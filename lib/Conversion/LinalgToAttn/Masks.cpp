//===- Masks.cpp - Recognizes masks in linalg -----------------------------===//

#include "Masks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn::raising;
using arith::CmpIPredicate;

static bool narrow(std::optional<int64_t> &side, int64_t size) {
  side = std::min(side.value_or(size), size);
  return size >= 0;
}

bool MaskMatcher::setQuery(Index index) {
  if (!masks.query)
    masks.query = index;
  return index == masks.query && index != key && index != kZero;
}

bool MaskMatcher::isMinusInfinity(const Element &element) {
  return tracer.traceFloat(element).getFloat() ==
         -std::numeric_limits<double>::infinity();
}

/// Only 64-bit arithmetic is followed, since it cannot wrap around here.
std::optional<MaskMatcher::Linear> MaskMatcher::matchLinear(Element element) {
  element = tracer.trace(element);
  if (auto constant = dyn_cast_or_null<IntegerAttr>(element.getConstant())) {
    if (!constant.getValue().isSignedIntN(32))
      return std::nullopt;
    return Linear{.constant = constant.getValue().getSExtValue()};
  }
  if (auto op = element.getDefiningOp<linalg::IndexOp>()) {
    Index index = element.indices[op.getDim()];
    if (index == key)
      return Linear{.key = 1};
    return setQuery(index) ? std::optional(Linear{.query = 1}) : std::nullopt;
  }
  if (!element)
    return std::nullopt;
  Type type = getElementTypeOrSelf(element.value);
  bool isWide = type.isIndex() || type.isInteger(64);
  if (element.getDefiningOp<arith::IndexCastOp>()) {
    // Lengths fit in 32 bits.
    Element source = tracer.trace(element.getOperand(0));
    if (isWide ||
        (type.isInteger(32) && source.getDefiningOp<linalg::IndexOp>()))
      return matchLinear(source);
  }

  bool subtracts = element.getDefiningOp<arith::SubIOp>();
  if (!isWide || (!subtracts && !element.getDefiningOp<arith::AddIOp>()))
    return std::nullopt;
  std::optional<Linear> a = matchLinear(element.getOperand(0));
  std::optional<Linear> b = matchLinear(element.getOperand(1));
  if (!a || !b)
    return std::nullopt;
  int64_t sign = subtracts ? -1 : 1;
  return Linear{a->query + sign * b->query, a->key + sign * b->key,
                a->constant + sign * b->constant};
}

bool MaskMatcher::addEquality(const Element &comparison) {
  if (masks.keyIds)
    return false;
  masks.queryIds = tracer.traceToTensor(comparison.getOperand(0));
  masks.keyIds = tracer.traceToTensor(comparison.getOperand(1));
  if (masks.queryIds.has(key))
    std::swap(masks.queryIds, masks.keyIds);
  if (!masks.queryIds || masks.queryIds.has(key) || !masks.keyIds.has(key))
    return false;
  // Ids must be widened, so that none is negative.
  auto type = dyn_cast<IntegerType>(getElementTypeOrSelf(masks.keyIds.value));
  if (!type || type.getWidth() >= 64)
    return false;
  for (Index index : masks.queryIds.indices)
    if (index != kZero && !masks.keyIds.has(index))
      return setQuery(index);
  return false;
}

bool MaskMatcher::addComparison(const Element &comparison, bool wanted) {
  using enum CmpIPredicate;
  CmpIPredicate predicate =
      comparison.getDefiningOp<arith::CmpIOp>().getPredicate();
  if (!wanted)
    predicate = arith::invertPredicate(predicate);
  if (predicate == eq)
    return addEquality(comparison);

  std::optional<Linear> low = matchLinear(comparison.getOperand(0));
  std::optional<Linear> high = matchLinear(comparison.getOperand(1));
  if (!low || !high || predicate == ne)
    return false;
  auto mayBeNegative = [](const Linear &x) {
    return std::min({x.query, x.key, x.constant}) < 0;
  };
  if (llvm::is_contained({ult, ule, ugt, uge}, predicate) &&
      (mayBeNegative(*low) || mayBeNegative(*high)))
    return false;
  if (llvm::is_contained({sgt, sge, ugt, uge}, predicate))
    std::swap(low, high);
  bool isStrict = llvm::is_contained({slt, sgt, ult, ugt}, predicate);

  // The condition is now `slope * (j - i) <= bound`.
  int64_t slope = low->key - high->key;
  int64_t bound = high->constant - low->constant - (isStrict ? 1 : 0);
  return std::abs(slope) == 1 && high->query - low->query == slope &&
         narrow(slope > 0 ? masks.right : masks.left, bound);
}

bool MaskMatcher::addConstant(
    const Element &table,
    function_ref<std::optional<bool>(Attribute)> isVisible) {
  DenseElementsAttr values;
  if (!table || table.scope || !matchPattern(table.value, m_Constant(&values)))
    return false;
  SmallVector<int64_t> shape;
  Indices indices;
  for (auto [index, size] :
       llvm::zip(table.indices, values.getType().getShape()))
    if (index != kZero) {
      indices.push_back(index);
      shape.push_back(size);
    }
  if (indices.size() != 2 || indices[1] != key || !setQuery(indices[0]))
    return false;

  // Finds the narrowest band that holds the visible pairs, which must fill it.
  int64_t rows = shape[0], columns = shape[1];
  int64_t left = 0, right = 0, missing = 0;
  for (auto [n, value] : llvm::enumerate(values.getValues<Attribute>())) {
    std::optional<bool> visible = isVisible(value);
    if (!visible)
      return false;
    if (!*visible)
      continue;
    auto position = static_cast<int64_t>(n);
    left = std::max(left, position / columns - position % columns);
    right = std::max(right, position % columns - position / columns);
    --missing;
  }
  for (int64_t i = 0; i < rows; ++i)
    missing += std::min(i + right + 1, columns) -
               std::clamp<int64_t>(i - left, 0, columns);
  if (left < rows - 1)
    narrow(masks.left, left);
  if (right < columns - 1)
    narrow(masks.right, right);
  return missing == 0;
}

bool MaskMatcher::addStructure(const Element &condition, bool wanted) {
  if (auto constant = dyn_cast_or_null<BoolAttr>(condition.getConstant()))
    return constant.getValue() == wanted;
  if (wanted ? bool(condition.getDefiningOp<arith::AndIOp>())
             : bool(condition.getDefiningOp<arith::OrIOp>()))
    return addCondition(condition.getOperand(0), wanted) &&
           addCondition(condition.getOperand(1), wanted);
  if (auto op = condition.getDefiningOp<arith::XOrIOp>())
    return matchPattern(op.getRhs(), m_One()) &&
           addCondition(condition.getOperand(0), !wanted);
  if (condition.getDefiningOp<arith::CmpIOp>())
    return addComparison(condition, wanted);
  return addConstant(condition, [&](Attribute value) {
    return cast<BoolAttr>(value).getValue() == wanted;
  });
}

bool MaskMatcher::addCondition(const Element &condition, bool wanted) {
  Masks before = masks;
  if (addStructure(tracer.trace(condition), wanted))
    return true;
  masks = before;
  Element table = tracer.traceToTensor(condition);
  masks.tables.emplace_back(table, wanted);
  return static_cast<bool>(table);
}

bool MaskMatcher::addTerm(Element term) {
  term = tracer.traceFloat(term);
  if (term.getFloat() == 0.0)
    return true;
  if (term.getDefiningOp<arith::SelectOp>()) {
    bool wanted = isMinusInfinity(term.getOperand(2));
    return (wanted || isMinusInfinity(term.getOperand(1))) &&
           addCondition(term.getOperand(0), wanted) &&
           addTerm(term.getOperand(wanted ? 1 : 2));
  }
  return addConstant(term, [](Attribute value) -> std::optional<bool> {
    APFloat number = cast<FloatAttr>(value).getValue();
    if (!number.isZero() && !number.isNegInfinity())
      return std::nullopt;
    return number.isZero();
  });
}
