//===- Quantization.cpp - The reference's FP8 operands and scales ---------===//
//
// Beside the letters of Reference.h:
//
//   t  token: the queries and then the keys       f  field of the scales
//
//===----------------------------------------------------------------------===//

#include "Reference.h"
#include "Visibility.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

static double getLargestElement(Value tensor) {
  return getLargest(cast<FloatType>(getElementTypeOrSelf(tensor)));
}

/// Gives each token the first key that the pairs in `links` connect it with.
static Value connect(ImplicitLocOpBuilder &b, Einsum &einsum, Term links) {
  Expr queries(b, einsum.getSize('i')), keys(b, einsum.getSize('j'));
  Term own = einsum.map("bht", b.getI32Type(), {}, [&](ValueRange) {
    Expr t(b, einsum.getIndex('t'));
    return (t < queries).select(t + keys, t - queries).toI32();
  });
  auto addPair = [&](OpBuilder &body, Location, ValueRange pair,
                     ValueRange old) -> scf::ValueVector {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToEnd(body.getBlock());
    auto read = [&](Value labels, Value t) {
      return Expr(
          b, tensor::ExtractOp::create(b, labels, Values{pair[0], pair[1], t}));
    };
    Expr first = read(old[0], pair[2]),
         second = read(old[0], queries + pair[3]);
    Expr merges = first.ne(second) &
                  tensor::ExtractOp::create(b, links.tensor, pair).getResult();
    auto rename = [&](Expr t, ValueRange labels) -> Values {
      Expr label = read(labels[0], t);
      return {tensor::InsertOp::create(
          b, label.eq(first.max(second)).select(first.min(second), label),
          labels[0], Values{pair[0], pair[1], t})};
    };
    return {buildFor(b, merges.select(einsum.getSize('t'), 0), old, rename)[0]};
  };
  Values ends = llvm::map_to_vector<6>(
      links.letters, [&](char letter) { return einsum.getSize(letter); });
  return scf::buildLoopNest(
             b, b.getLoc(), Values(ends.size(), Expr::index(b, 0)), ends,
             Values(ends.size(), Expr::index(b, 1)), own.tensor, addPair)
      .results[0];
}

Term Reference::buildDocuments() {
  Type i1 = b.getI1Type();
  Term scores = buildScores(einsum.map(
      "bhgij", wide, {}, [&](ValueRange) { return getConstant(0); }));
  Term visible =
      einsum.reduce("bhij", Expr(b, i1, 0), scores, [&](ValueRange x) {
        return ~Expr(b, isEqual(x[0], -kInfinity)) | x[1];
      });
  Term links = visible;
  if (functions.masks.empty() && !(mask.querySegments && mask.queryOffsets)) {
    MaskSummary segments = mask;
    segments.left = segments.right = std::nullopt;
    links = einsum.map("bhij", i1, {}, [&](ValueRange) {
      Value batch = einsum.getIndex('b'), i = einsum.getIndex('i');
      return buildIsVisible(b, op, segments, batch, i, einsum.getIndex('j'));
    });
  }
  Term labels{connect(b, einsum, links), "bht"};
  return einsum.reduce(
      "bht", Expr::i32(b, -1), {labels, visible}, [&](ValueRange x) {
        Expr t(b, einsum.getIndex('t'));
        Expr isOwn = t.eq(einsum.getIndex('i')) |
                     (t - einsum.getSize('i')).eq(einsum.getIndex('j'));
        return (isOwn & x[1]).select(x[0], x[2]);
      });
}

Term Reference::takeRows(Term tokens, StringRef letters) {
  return einsum.map(
      letters, getElementTypeOrSelf(tokens.tensor), {}, [&](ValueRange) {
        Expr t(b, einsum.getIndex(letters.back()));
        Values place = {einsum.getIndex('b'), einsum.getIndex('h'),
                        letters.back() == 'j' ? t + einsum.getSize('i') : t};
        return tensor::ExtractOp::create(b, tokens.tensor, place);
      });
}

Term Reference::findMaxima(Term sizes, Term documents, double largest) {
  Term owners = takeRows(documents, sizes.letters);
  return einsum.reduce("bht", getConstant(0), {sizes, owners, documents},
                       [&](ValueRange x) {
                         Expr size(b, x[0]), owner(b, x[1]);
                         Expr counts = owner.eq(x[2]) & (owner >= 0) &
                                       (size <= largest * kLargestScale);
                         return counts.select(size.max(x[3]), x[3]);
                       });
}

Term Reference::roundRows(Term term, Term sizes, Term documents, Value result,
                          StringRef resultLetters) {
  double largest = getLargestElement(result);
  Term descales = einsum.map(
      "bht", wide, findMaxima(sizes, documents, largest), [&](ValueRange x) {
        // Doubles the least descale for as long as that is too small.
        auto grow = [&](Expr, ValueRange old) -> Values {
          Expr descale(b, old[0]);
          return {(descale * largest < x[0]).select(descale * 2, descale)};
        };
        return buildFor(b, Expr::index(b, 2 * std::ilogb(kLargestScale)),
                        getConstant(1 / kLargestScale), grow)[0];
      });
  Term scaled =
      einsum.map(term.letters, wide,
                 {term, sizes, takeRows(descales, sizes.letters),
                  takeRows(documents, sizes.letters)},
                 [&](ValueRange x) {
                   Expr size(b, x[1]);
                   Expr quotient = Expr(b, x[0]) / x[2];
                   Expr kept = (size <= largest * kLargestScale)
                                   .select(quotient, getConstant(kNaN));
                   return ((Expr(b, x[3]) < 0) | (size < 0)).select(0, kept);
                 });
  write(scaled, result, resultLetters);
  return descales;
}

void Reference::writeFields(ArrayRef<Term> fields, Value result) {
  einsum.setSize('f', Expr::index(b, std::ssize(fields)));
  write(einsum.map("bhft", wide, fields,
                   [&](ValueRange x) {
                     Expr field(b, einsum.getIndex('f')), chosen(b, x[0]);
                     for (int64_t i = 1; i < std::ssize(fields); ++i)
                       chosen = field.eq(i).select(x[i], chosen);
                     return chosen;
                   }),
        result, "bhft");
}

void Reference::lowerQuantize(QuantizeOp quantize) {
  einsum.setSize('t', Expr(b, einsum.getSize('i')) + einsum.getSize('j'));
  Term documents = buildDocuments();
  auto lower = [&](Value tensor, Value result, StringRef tensorLetters,
                   StringRef letters) {
    Term term = read(tensor, tensorLetters, letters);
    Term sizes = einsum.reduce(letters.drop_back(), getConstant(0), term,
                               [&](ValueRange x) {
                                 return arith::MaximumFOp::create(
                                     b, math::AbsFOp::create(b, x[0]), x[1]);
                               });
    return roundRows(term, sizes, documents, result, tensorLetters);
  };
  writeFields({lower(op.getQ(), quantize.getRoundedQ(), "biHd", "bhgid"),
               lower(op.getK(), quantize.getRoundedK(), "bjhd", "bhjd"),
               lower(op.getV(), quantize.getRoundedV(), "bjhe", "bhje")},
              quantize.getTokenScales());
  Value result = quantize.getDocuments();
  result.replaceAllUsesWith(
      b.createOrFold<tensor::CastOp>(result.getType(), documents.tensor));
}

void Reference::lowerQuantizeDout(QuantizeDoutOp quantize) {
  einsum.setSize('t', Expr(b, einsum.getSize('i')) + einsum.getSize('j'));
  auto extract = [&](Value table, Type element, ValueRange field) {
    return einsum.map("bht", element, {}, [&](ValueRange) {
      Values place = {einsum.getIndex('b'), einsum.getIndex('h')};
      llvm::append_range(place, field);
      place.push_back(einsum.getIndex('t'));
      return convert(tensor::ExtractOp::create(b, table, place), element);
    });
  };
  Term documents = extract(quantize.getDocuments(), b.getI32Type(), {});
  SmallVector<Term> fields;
  for (int64_t field : llvm::seq(kForwardTokenScales))
    fields.push_back(extract(op.getScales(), wide, Expr::index(b, field)));
  Term valueDescales = fields.back();

  Term dout = read(quantize.getDout(), "biHe", "bhgie");
  Term weights = read(op.getAmaxes(), "bHi", "bhgi");
  Term norms = einsum.map(
      "bhgi", wide, {einsum.contract("bhgi", {dout, dout}), weights},
      [&](ValueRange x) {
        // A sum of squares that f32 cannot hold is infinite.
        Expr isHuge = Expr(b, x[0]) > std::numeric_limits<float>::max();
        Expr norm = isHuge.select(kInfinity, math::SqrtOp::create(b, x[0]));
        return Expr(b, isEqual(x[1], 0)).select(-1, norm);
      });
  fields.push_back(
      roundRows(dout, norms, documents, quantize.getRoundedDout(), "biHe"));

  double largest = getLargestElement(op.getQ());
  Term weight =
      einsum.map("bht", wide, findMaxima(weights, documents, largest),
                 [&](ValueRange x) { return Expr(b, x[0]).max(kLeastWeight); });
  fields.push_back(multiply(weight, 1 / largest));

  // |dP| <= weight * scale * |dout| * |v - out|, in the L2 norm.
  double scale = std::abs(op.getEffectiveScale());
  double values = largest * std::sqrt(op.getV().getType().getShape().back());
  fields.push_back(einsum.map(
      "bht", wide,
      {weight, findMaxima(norms, documents, largest), valueDescales},
      [&](ValueRange x) {
        Expr bound = Expr(b, x[0]).max(kLeastBoundWeight) * scale * x[1] *
                     x[2] * (2 * values);
        return (bound * (1 / kLargestScoreGrad))
            .max(std::max(scale, 1.0) / (kLargestScale * kLargestScale));
      }));
  writeFields(fields, quantize.getAllScales());
}
