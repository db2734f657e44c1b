//===- Tracer.cpp - Follows one element back through linalg ---------------===//

#include "Tracer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn::raising;
using linalg::LinalgOp;

/// Null if the indices do not name a whole ranked tensor.
static Element getElement(Value tensor, Indices indices) {
  auto type = dyn_cast<RankedTensorType>(tensor.getType());
  if (!type || type.getEncoding())
    return {};
  for (auto [index, size] : llvm::zip_equal(indices, type.getShape())) {
    if (size == 1)
      index = kZero;
    else if (index == kZero)
      return {};
  }
  return {tensor, std::move(indices)};
}

Index IndexSpace::add(int64_t size) {
  if (size == 1)
    return kZero;
  sizes.push_back(size);
  return static_cast<Index>(sizes.size()) - 1;
}

Element Element::getOperand(unsigned number) const {
  return {value.getDefiningOp()->getOperand(number), indices, scope};
}

TypedAttr Element::getConstant() const {
  Attribute constant;
  if (!value || !matchPattern(value, m_Constant(&constant)))
    return {};
  if (auto splat = dyn_cast<SplatElementsAttr>(constant))
    constant = splat.getSplatValue<Attribute>();
  return isa<IntegerAttr, FloatAttr>(constant) ? cast<TypedAttr>(constant)
                                               : TypedAttr();
}

std::optional<double> Element::getFloat() const {
  if (auto constant = dyn_cast_or_null<FloatAttr>(getConstant()))
    return constant.getValueAsDouble();
  return std::nullopt;
}

/// What an argument of the body holds in this iteration.
static Element stepOutOfLoops(BlockArgument argument, const Element &scalar) {
  LinalgOp op = scalar.scope;
  if (argument.getOwner() != op.getBlock())
    return {};
  OpOperand *operand = op.getMatchingOpOperand(argument);
  if (op.isDpsInit(operand) && op.getNumReductionLoops() > 0)
    return {};
  if (op.isScalar(operand))
    return {operand->get()};

  Indices indices;
  for (AffineExpr expr : op.getMatchingIndexingMap(operand).getResults()) {
    if (auto loop = dyn_cast<AffineDimExpr>(expr))
      indices.push_back(scalar.indices[loop.getPosition()]);
    else if (expr == 0)
      indices.push_back(kZero);
    else
      return {};
  }
  return getElement(operand->get(), indices);
}

/// What the body yields for a result. Reduction loops get new indices.
Element Tracer::stepIntoLoops(LinalgOp op, const Element &result) {
  auto opResult = cast<OpResult>(result.value);
  AffineMap map = op.getIndexingMapMatchingResult(opResult);
  if (!op.hasPureTensorSemantics() ||
      !map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return {};

  Indices loops;
  for (auto [loop, kind, size] :
       llvm::enumerate(op.getIteratorTypesArray(), op.getStaticLoopRanges())) {
    std::optional<unsigned> dim =
        map.getResultPosition(getAffineDimExpr(loop, op.getContext()));
    if (dim.has_value() != (kind == utils::IteratorType::parallel))
      return {};
    loops.push_back(dim ? result.indices[*dim] : space.add(size));
  }
  for (auto [expr, index] : llvm::zip_equal(map.getResults(), result.indices))
    if (expr == 0 && index != kZero)
      return {};
  Operation *yield = op.getBlock()->getTerminator();
  return {yield->getOperand(opResult.getResultNumber()), loops, op};
}

static Indices dropZeros(ArrayRef<Index> indices) {
  return llvm::filter_to_vector(indices, [](Index i) { return i != kZero; });
}

Element Tracer::stepThroughCollapse(tensor::CollapseShapeOp op,
                                    const Indices &at) {
  ArrayRef<int64_t> shape = op.getSrcType().getShape();
  Indices indices(shape.size(), kZero);
  for (auto [whole, dims] : llvm::zip(at, op.getReassociationIndices())) {
    auto split = llvm::filter_to_vector(
        dims, [&](int64_t dim) { return shape[dim] != 1; });
    if (split.size() == 1) {
      indices[split.front()] = whole;
    } else if (!split.empty()) {
      Indices parts;
      for (int64_t dim : split)
        parts.push_back(indices[dim] = space.add(shape[dim]));
      space.wholes[parts] = whole;
    }
  }
  return getElement(op.getSrc(), indices);
}

Element Tracer::stepThroughExpand(tensor::ExpandShapeOp op, const Indices &at) {
  Indices indices;
  for (const ReassociationIndices &dims : op.getReassociationIndices()) {
    Indices parts = dropZeros(ArrayRef(at).slice(dims.front(), dims.size()));
    if (parts.size() <= 1)
      indices.push_back(parts.empty() ? kZero : parts.front());
    else if (auto whole = space.wholes.find(parts); whole != space.wholes.end())
      indices.push_back(whole->second);
    else
      return {};
  }
  return getElement(op.getSrc(), indices);
}

Element Tracer::step(const Element &element) {
  if (element.scope) {
    auto argument = dyn_cast<BlockArgument>(element.value);
    return argument ? stepOutOfLoops(argument, element) : Element();
  }
  if (auto op = element.getDefiningOp<LinalgOp>())
    return op.getNumReductionLoops() ? Element() : stepIntoLoops(op, element);
  if (auto op = element.getDefiningOp<tensor::CollapseShapeOp>())
    return stepThroughCollapse(op, element.indices);
  if (auto op = element.getDefiningOp<tensor::ExpandShapeOp>())
    return stepThroughExpand(op, element.indices);
  if (auto op = element.getDefiningOp<tensor::CastOp>())
    return getElement(op.getSource(), element.indices);
  if (auto op = element.getDefiningOp<tensor::SplatOp>())
    return {op.getInput()};
  return {};
}

Element Tracer::start(Value tensor) {
  Indices indices;
  for (int64_t size : cast<ShapedType>(tensor.getType()).getShape())
    indices.push_back(space.add(size));
  return getElement(tensor, indices);
}

Element Tracer::trace(Element element) {
  while (element && stepsLeft-- > 0) {
    Element earlier = step(element);
    if (!earlier)
      return element;
    element = earlier;
  }
  return {};
}

/// Rounding to a narrower type would be quantization, which has a meaning.
static bool isUsualCast(const Element &element) {
  return element.getDefiningOp<arith::ExtFOp>() ||
         (element.getDefiningOp<arith::TruncFOp>() &&
          isa<Float16Type, BFloat16Type, Float32Type>(
              getElementTypeOrSelf(element.value)));
}

Element Tracer::traceFloat(Element element) {
  element = trace(element);
  while (isUsualCast(element))
    element = trace(element.getOperand(0));
  return element;
}

Element Tracer::traceToTensor(Element element) {
  if (element.getDefiningOp<arith::ExtFOp>() && element.scope)
    element = element.getOperand(0);
  if (element && element.scope)
    element = step(element);
  if (!element || !isa<RankedTensorType>(element.value.getType()))
    return {};

  Element earliest = element;
  Indices wanted = dropZeros(element.indices);
  while (stepsLeft-- > 0 && (element = step(element)))
    if (!element.scope && isa<RankedTensorType>(element.value.getType()) &&
        llvm::all_of(dropZeros(element.indices),
                     [&](Index i) { return llvm::is_contained(wanted, i); }))
      earliest = element;
  return earliest;
}

std::optional<Sum> Tracer::matchSum(const Element &element) {
  auto op = element.getDefiningOp<LinalgOp>();
  if (!op || element.scope || op.getNumReductionLoops() != 1)
    return std::nullopt;
  OpOperand *init =
      op.getDpsInitOperand(cast<OpResult>(element.value).getResultNumber());
  Element yielded = stepIntoLoops(op, element);
  auto add = yielded.getDefiningOp<arith::AddFOp>();
  if (!add || traceFloat({init->get(), element.indices}).getFloat() != 0.0)
    return std::nullopt;

  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  Index index = yielded.indices[loops.front()];
  for (unsigned side : {0, 1})
    if (add->getOperand(side) == op.getMatchingBlockArgument(init) &&
        index != kZero)
      return Sum{traceFloat(yielded.getOperand(1 - side)), index};
  return std::nullopt;
}

bool Tracer::varies(const Element &element, Index index) const {
  return !element || element.has(index) ||
         llvm::any_of(space.wholes, [&](const auto &entry) {
           return entry.second == index &&
                  llvm::any_of(entry.first, [&](Index part) {
                    return varies(element, part);
                  });
         });
}

bool Tracer::isRenamed(const Element &copy, Element original, Index index,
                       Index replacement) {
  llvm::replace(original.indices, index, replacement);
  return copy && copy.value == original.value &&
         copy.indices == original.indices;
}
