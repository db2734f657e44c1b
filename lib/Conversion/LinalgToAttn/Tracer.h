//===- Tracer.h - Follows one element back through linalg -------*- C++ -*-===//
//
// Named ops, generics, transposes, broadcasts and reshapes are many spellings
// of one formula. Following a single element at symbolic indices recovers the
// formula, so that a pattern is stated once, on scalars.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_LINALGTOATTN_TRACER_H
#define ATTN_LIB_CONVERSION_LINALGTOATTN_TRACER_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

#include <map>

namespace mlir::attn::raising {

/// A symbolic index.
using Index = int;
using Indices = SmallVector<Index>;
/// Always 0: the index of every dimension of size 1.
constexpr Index kZero = -1;

/// An element of a tensor, or a scalar in one iteration of a linalg op.
struct Element {
  Value value;
  /// Along the tensor's dimensions, or along the loops of `scope`.
  Indices indices{};
  linalg::LinalgOp scope = nullptr;

  explicit operator bool() const { return static_cast<bool>(value); }
  bool has(Index index) const { return llvm::is_contained(indices, index); }

  /// Null if another op defines it, or one outside its scope.
  template <typename Op>
  Op getDefiningOp() const {
    Op op = value ? value.getDefiningOp<Op>() : Op();
    bool isInScope = op && (scope ? op->getParentOp() == scope
                                  : isa<RankedTensorType>(value.getType()));
    return isInScope ? op : Op();
  }

  /// An operand of the elementwise op that defines it.
  Element getOperand(unsigned number) const;

  /// Null unless it is one constant at all indices.
  TypedAttr getConstant() const;
  std::optional<double> getFloat() const;
};

/// The indices that a search has made.
struct IndexSpace {
  Index add(int64_t size);

  /// Of each index; may be dynamic.
  SmallVector<int64_t> sizes;
  /// For the indices into which a reshape has split one index, that index.
  std::map<Indices, Index> wholes;
};

/// The sum of `term` over `index`.
struct Sum {
  Element term;
  Index index;
};

class Tracer {
public:
  /// An element of `tensor` at new indices.
  Element start(Value tensor);

  /// Goes back through ops that only move elements, to where one is computed.
  /// Null once the search has gone on for too long.
  Element trace(Element element);

  /// The same, also through casts among the usual floats.
  Element traceFloat(Element element);

  /// The earliest tensor that holds the element, or what it was widened from,
  /// and that needs no other indices to name it. Null if there is none.
  Element traceToTensor(Element element);

  /// If a linalg op computes the element as a sum, from zero, along one loop.
  std::optional<Sum> matchSum(const Element &element);

  /// Whether the element may change with `index`.
  bool varies(const Element &element, Index index) const;

  /// Whether `copy` is `original`, with `replacement` in place of `index`.
  static bool isRenamed(const Element &copy, Element original, Index index,
                        Index replacement);

  IndexSpace space;

private:
  /// One step of `trace`; null if there is none.
  Element step(const Element &element);
  Element stepIntoLoops(linalg::LinalgOp op, const Element &result);
  Element stepThroughCollapse(tensor::CollapseShapeOp op, const Indices &at);
  Element stepThroughExpand(tensor::ExpandShapeOp op, const Indices &at);

  /// Bounds the time and the depth of a search. Attention takes about 100.
  int stepsLeft = 2000;
};

} // namespace mlir::attn::raising

#endif // ATTN_LIB_CONVERSION_LINALGTOATTN_TRACER_H
