//===- Einsum.h - linalg.generic in index notation --------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOLINALG_EINSUM_H
#define ATTN_LIB_CONVERSION_ATTNTOLINALG_EINSUM_H

#include "mlir/IR/Builders.h"

namespace mlir::attn {

/// A tensor with a letter for each dimension, as in "bij".
struct Term {
  Value tensor;
  StringRef letters;
};

/// Builds one `linalg.generic` for each call. Results have dynamic sizes.
class Einsum {
public:
  /// Computes an element from those of the operands.
  using Body = function_ref<Value(ValueRange elements)>;

  explicit Einsum(ImplicitLocOpBuilder &b) : b(b) {}

  void setSize(char letter, Value size) { sizes[letter] = size; }
  Value getSize(char letter) const { return sizes.at(letter); }

  /// Within a body: the current index along `letter`.
  Value getIndex(char letter) const;

  Term map(StringRef letters, Type element, ArrayRef<Term> operands, Body body);

  /// Folds over the letters that the result lacks. The body's last element is
  /// the accumulator.
  Term reduce(StringRef letters, Value initial, ArrayRef<Term> operands,
              Body body);

  /// The sum of products, over the letters that the result lacks.
  Term contract(StringRef letters, ArrayRef<Term> factors);

private:
  Value buildEmpty(StringRef letters, Type element);
  Term buildGeneric(Term output, ArrayRef<Term> operands, Body body);

  ImplicitLocOpBuilder &b;
  DenseMap<char, Value> sizes;
  /// The letters of the latest op's loops.
  std::string loops;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOLINALG_EINSUM_H
