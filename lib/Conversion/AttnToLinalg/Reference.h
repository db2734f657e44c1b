//===- Reference.h - One attention op in linalg -----------------*- C++ -*-===//
//
// Attention as its definition, to be read rather than to be fast. The letters:
//
//   b  batch             i  query    d  element of a query or key
//   h  key head          j  key      e  element of a value
//   g  query head in h's group       H  query head, h * size(g) + g
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOLINALG_REFERENCE_H
#define ATTN_LIB_CONVERSION_ATTNTOLINALG_REFERENCE_H

#include "Einsum.h"
#include "Interpreter.h"
#include "attn/Dialect/Attn/IR/CacheOps.h"
#include "attn/Dialect/Attn/IR/QuantizeOps.h"
#include "attn/Dialect/Attn/IR/RowSumOps.h"
#include "attn/Dialect/Attn/IR/Scales.h"
#include "attn/Dialect/Attn/IR/TangentOps.h"
#include "attn/Dialect/Attn/Transforms/Pushforward.h"
#include "attn/Support/Expr.h"
#include "attn/Support/Float8.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"

namespace mlir::attn {

class Reference {
public:
  Reference(AttentionOpInterface op, const MaskSummary &mask,
            const Functions &functions, bool unfused);

  void lowerForward(ForwardOp forward);
  void lowerPaged(PagedOp paged);
  void lowerBackward(BackwardOp backward);
  void lowerRowSums(RowSumsOp sums);
  void lowerJvp(JvpOp jvp);
  void lowerHvp(HvpOp hvp);
  void lowerQuantize(QuantizeOp quantize);
  void lowerQuantizeDout(QuantizeDoutOp quantize);
  /// Follows any of them.
  void writeAmaxes();

private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  static constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

  /// Widens a tensor of the op, and splits its query heads into h and g.
  Term read(Value tensor, StringRef tensorLetters, StringRef letters);
  /// The inverse of `read`; the new tensor replaces `result`.
  void write(Term term, Value result, StringRef resultLetters);

  /// Within a body: the index along each of "bhgij".
  Values getPair();
  Interpreter interpret(ValueRange pair);
  Interpreter differentiate(const Pullback &pullback, ValueRange pair,
                            Value product, Value dscore);

  /// The scaled products, and what the score function and masks make of them.
  Term buildProducts(Term q, Term k);
  Term buildScores(Term products);
  /// Each row's sink; -inf if there are none.
  Term buildSinks();
  /// The share of each key and of the sink in a row, and the row's `lse`.
  struct Softmax {
    Term weights, sinkWeights, lse;
  };
  Softmax buildSoftmax(Term scores);
  Term applyDropout(Term weights);
  /// `contract`, without the terms in which `gate` equals `closed`. Not even a
  /// NaN in them counts.
  Term contractUnless(Term gate, double closed, StringRef letters, Term lhs,
                      Term rhs);
  Term contractVisible(Term scores, StringRef letters, Term lhs, Term rhs) {
    return contractUnless(scores, -kInfinity, letters, lhs, rhs);
  }
  /// Takes the gradients of the scores to those of the products.
  Term pullBack(Term products, Term dscores);
  /// Takes them to that of a captured tensor, which replaces `result`.
  void pullBack(Value tensor, Value result, Term products, Term dscores);
  /// Sums `getTerms` of each pair at the places that its reads of `tensor`
  /// read. The sums replace `result`.
  using ReadTerms = SmallVector<std::pair<Values, Value>>;
  void scatter(Value tensor, Value result,
               function_ref<ReadTerms(ValueRange pair)> getTerms);

  /// A term, and its derivative along the op's direction.
  struct Dual {
    Term value, tangent;
  };
  /// A null `tangent` is zero.
  Dual read(Value tensor, Value tangent, StringRef tensorLetters,
            StringRef letters);
  /// The tangent of a product, where `contract` multiplies.
  Term addCrosswise(Dual lhs, Dual rhs,
                    function_ref<Term(Term, Term)> contract) {
    Term first = contract(lhs.tangent, rhs.value);
    return combine<arith::AddFOp>(first, contract(lhs.value, rhs.tangent));
  }
  struct DualSoftmax {
    Dual q, k, v, products, weights, sinkWeights, lse;
    Term scores;
  };
  DualSoftmax buildDualSoftmax(TangentOpInterface along);
  /// `x` is a product and its tangent, and perhaps its score's gradient and
  /// that's.
  Interpreter differentiate(const Pushforward &function, ValueRange pair,
                            ValueRange x);

  /// The `lse` of a part, with its `residue` unless that is null.
  Term readLse(Value lse, Value residue);
  /// `exp(score - offset)`, and zero for a hidden pair.
  Term exponentiate(Term scores, Term offsets);
  /// Rounds to the type of `like`, where unfused attention would.
  Term round(Term term, Type element);
  Term round(Term term, Value like) {
    return round(term, getElementTypeOrSelf(like));
  }

  // Without scales, these change and record nothing.
  Term multiply(Term term, Scale scale);
  Term multiplyByTokens(Term term, Scale scale);
  void measure(Amax amax, Term term);
  /// Measures a result, and writes it times `scale`.
  void write(Term term, Amax amax, Scale scale, Value result,
             StringRef resultLetters);
  /// Between `scale` and `descale`, rounds a product's operand.
  Term quantize(Term term, Scale scale, Scale descale, Type element) {
    return multiply(round(multiply(term, scale), element), descale);
  }

  /// The document of each token, as "bht".
  Term buildDocuments();
  /// The part of such a term for the queries or the keys, as `letters` end.
  Term takeRows(Term tokens, StringRef letters);
  /// Gives each token the largest of its document's sizes that can be scaled.
  Term findMaxima(Term sizes, Term documents, double largest);
  /// Writes `term` in FP8, and gives the descales. A negative size is that of
  /// an unused row.
  Term roundRows(Term term, Term sizes, Term documents, Value result,
                 StringRef resultLetters);
  void writeFields(ArrayRef<Term> fields, Value result);

  template <typename OpT>
  Term combine(Term lhs, Term rhs) {
    return einsum.map(lhs.letters, wide, {lhs, rhs},
                      [&](ValueRange x) { return OpT::create(b, x[0], x[1]); });
  }
  Term multiply(Term term, double factor) {
    return einsum.map(term.letters, wide, term,
                      [&](ValueRange x) { return Expr(b, x[0]) * factor; });
  }
  Value getConstant(double value) {
    return arith::ConstantOp::create(b, b.getFloatAttr(wide, value));
  }
  Value isEqual(Value value, double constant) {
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, value,
                                 getConstant(constant));
  }
  Value convert(Value value, Type type) {
    return convertScalarToDtype(b, b.getLoc(), value, type,
                                /*isUnsignedCast=*/false);
  }

  /// With scales it saturates, whoever lowers the conversion.
  Value narrow(Value value, Type type) {
    if (isFloat8(type) || (type.isF16() && op.getScales())) {
      double largest = getLargest(cast<FloatType>(type));
      value = arith::MinimumFOp::create(b, value, getConstant(largest));
      value = arith::MaximumFOp::create(b, value, getConstant(-largest));
    }
    return convert(value, type);
  }

  AttentionOpInterface op;
  const MaskSummary &mask;
  const Functions &functions;
  bool unfused;
  ImplicitLocOpBuilder b;
  Einsum einsum;
  Type wide;
  SmallVector<Value> amaxes;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOLINALG_REFERENCE_H
