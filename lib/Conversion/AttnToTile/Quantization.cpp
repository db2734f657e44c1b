//===- Quantization.cpp - FP8 operands and their scales -------------------===//
//
// One pass over a tensor measures its rows, and a second rounds them. Between
// the two, small kernels take each document's largest size to its scale.
//
//===----------------------------------------------------------------------===//

#include "Quantization.h"

#include "Components.h"
#include "Intervals.h"
#include "Kernels.h"
#include "attn/Dialect/Attn/IR/Scales.h"
#include "attn/Dialect/Tile/IR/IndexedOps.h"
#include "attn/Support/Float8.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::attn;

namespace {
/// A tensor to round.
struct Source {
  /// Heads-first.
  Value wide, narrow;
  Scale descale;
  /// [batch, head, token]: each row's size; negative if the row is unused.
  Value sizes = {};
};

class Quantizer {
public:
  /// It keeps `count` maxima for each document.
  Quantizer(TileBuilder &b, const Problem &problem, tile::ScheduleAttr schedule,
            Value documents, Value scales, FloatType format, int64_t count);

  /// Checks a table of the op, which has so many fields, or none.
  void requireFit(StringRef name, Value table, int64_t fields = 0);

  // Each launches a kernel. The sources of one launch have the same rows.

  void measure(MutableArrayRef<Source> sources,
               function_ref<Expr(Expr, const Rows &)> getSizes);
  /// Raises each document's maxima, from that number on, to its rows' sizes in
  /// these tables.
  void gather(Sequence axis, ValueRange tables, int64_t firstNumber);
  /// `choose` takes a tile's place in `documents`, and its tokens' maxima.
  /// It gives their scales.
  void writeScales(function_ref<Values(const Rows &, ArrayRef<Expr>)> choose);
  void round(Sequence axis, ArrayRef<Source> sources);

  // In a kernel.

  Expr loadField(Value table, const Rows &place, Scale descale);
  /// The least power of two that brings `size` into the format's range.
  Expr chooseDescale(Expr size);

private:
  Expr getFirstToken(Sequence axis) {
    return axis == Sequence::Keys ? b.dim(problem.q, 1).toI32() : b.i32(0);
  }
  Expr getKeyHead(Sequence axis, Expr head) {
    Expr group = b.dim(problem.q, 2) / b.dim(problem.k, 2).max(1);
    return axis == Sequence::Keys ? head : head / group.toI32();
  }
  /// Where `maxima` has a document; 0 for none.
  Expr getSlot(Expr document) {
    return document.clamp(-1, b.dim(problem.k, 1).toI32() - 1) + 1;
  }
  /// Not if it is NaN.
  Expr fits(Expr size) const { return size <= largest * kLargestScale; }
  Expr load(Value buffer, const Rows &rows) {
    return b.load(buffer, rows, getPaddedDepth(buffer, schedule))
        .to(b.getF32Type());
  }

  TileBuilder &b;
  const Problem &problem;
  tile::ScheduleAttr schedule;
  Value documents, scales;
  double largest;
  /// [batch, KV head, slot, number]. Sizes are in the order of their bits,
  /// which have an atomic maximum.
  Value maxima;
};
} // namespace

static Expr bitcast(TileBuilder &b, Expr x, Type element) {
  auto tile = dyn_cast<VectorType>(x.getType());
  return b(
      arith::BitcastOp::create(b, tile ? tile.clone(element) : element, x));
}

/// One over the greatest power of two up to `x`, which is normal.
static Expr invertPower(TileBuilder &b, Expr x) {
  constexpr int32_t kExponent = 0xFF << 23, kTwiceBias = 254 << 23;
  Expr bits = bitcast(b, x, b.getI32Type()) & kExponent;
  return bitcast(b, bits.like(kTwiceBias) - bits, b.getF32Type());
}

static int64_t getField(Scale descale) {
  return llvm::find(kTokenFields, descale) - kTokenFields;
}

Quantizer::Quantizer(TileBuilder &b, const Problem &problem,
                     tile::ScheduleAttr schedule, Value documents, Value scales,
                     FloatType format, int64_t count)
    : b(b), problem(problem), schedule(schedule), documents(documents),
      scales(scales), largest(getLargest(format)) {
  requireFit("documents", documents);
  maxima = b.workspace(b.getI32Type(),
                       {b.dim(problem.k, 0), b.dim(problem.k, 2),
                        b.dim(problem.k, 1) + 1, Expr::index(b, count)},
                       /*zeroed=*/true);
}

void Quantizer::requireFit(StringRef name, Value table, int64_t fields) {
  Expr length = b.dim(table, fields ? 3 : 2);
  Expr tokens = b.dim(problem.q, 1) + b.dim(problem.k, 1);
  tile::RequireOp::create(
      b, length.eq(tokens),
      b.getStringAttr(name + " has length {}, but q and k have {} tokens"),
      ValueRange{length, tokens});
  if (fields)
    tile::RequireOp::create(b, b.dim(table, 2).eq(fields),
                            b.getStringAttr(name +
                                            " has {} fields, but must have " +
                                            Twine(fields)),
                            ValueRange{b.dim(table, 2)});
}

void Quantizer::measure(MutableArrayRef<Source> sources,
                        function_ref<Expr(Expr, const Rows &)> getSizes) {
  Value owner = sources.front().wide;
  for (Source &source : sources)
    source.sizes = b.workspace(
        b.getF32Type(), {b.dim(owner, 0), b.dim(owner, 1), b.dim(owner, 2)});
  b.launchOnTiles(
      "measure", schedule, owner, 1, schedule.getRows(), [&](const Rows &rows) {
        // All the loads come first, so that they are under way together.
        auto tiles = llvm::map_to_vector(
            sources, [&](const Source &x) { return load(x.wide, rows); });
        for (auto [source, tile] : llvm::zip_equal(sources, tiles))
          b.store(getSizes(tile, rows), source.sizes, rows);
      });
}

void Quantizer::gather(Sequence axis, ValueRange tables, int64_t firstNumber) {
  // An item makes one atomic update for each document among its tokens.
  constexpr int64_t kTokensPerItem = 16;
  Value owner = tables.front();
  Expr heads = b.dim(owner, 1).toI32(), length = b.dim(owner, 2).toI32();
  Expr spans = length.ceilDiv(kTokensPerItem);
  Expr items = b.dim(owner, 0).toI32() * heads * spans;
  b.launch("maxima", items, {}, [&](Expr item) {
    Expr row = item / spans, batch = row / heads, head = row % heads;
    Expr first = item % spans * kTokensPerItem;
    Expr keyHead = getKeyHead(axis, head);
    // All the loads come first, so that they are under way together.
    SmallVector<Expr> slots;
    SmallVector<SmallVector<Expr>> bits(kTokensPerItem);
    for (int64_t i : llvm::seq(kTokensPerItem)) {
      Expr token = (first + i).min(length - 1);
      slots.push_back(getSlot(
          b.read(documents, {batch, keyHead, getFirstToken(axis) + token})));
      for (Value table : tables) {
        Expr size = b.read(table, {batch, head, token});
        bits[i].push_back(
            bitcast(b, fits(size).select(size, 0), b.getI32Type()));
      }
    }
    slots.push_back(b.i32(0));
    for (int64_t i : llvm::seq(kTokensPerItem)) {
      if (i > 0)
        for (auto [own, earlier] : llvm::zip_equal(bits[i], bits[i - 1]))
          own = slots[i].eq(slots[i - 1]).select(own.max(earlier), own);
      buildWhen(b, (slots[i] > 0) & slots[i].ne(slots[i + 1]), [&] {
        for (int64_t n : llvm::seq(std::ssize(bits[i])))
          b.update(arith::AtomicRMWKind::maxs, bits[i][n], maxima,
                   {batch, keyHead, slots[i], b.i32(firstNumber + n)});
      });
    }
  });
}

Expr Quantizer::chooseDescale(Expr size) {
  Expr room = size.like(largest) / size;
  return invertPower(b, room.clamp(1 / kLargestScale, kLargestScale));
}

Expr Quantizer::loadField(Value table, const Rows &place, Scale descale) {
  return b(tile::LoadOp::create(
      b, VectorType::get(place.tokens, b.getF32Type()), table,
      ValueRange{place.batch, place.head, b.i32(getField(descale)),
                 place.token},
      ArrayRef<int64_t>{1, 1, 1, place.tokens}));
}

void Quantizer::writeScales(
    function_ref<Values(const Rows &, ArrayRef<Expr>)> choose) {
  constexpr int64_t kTokens = 256;
  b.launchOnTiles(
      "scales", schedule, documents, 1, kTokens, [&](const Rows &place) {
        Expr slots = getSlot(b.load(documents, place));
        SmallVector<Expr> found;
        for (int64_t number : llvm::seq(getDepth(maxima))) {
          Expr bits = b(tile::GatherOp::create(
              b, slots.getType(), maxima,
              Values{place.batch, place.head, slots, b.i32(number)}));
          found.push_back(bitcast(b, bits, b.getF32Type()));
        }
        Values chosen = choose(place, found);
        for (int64_t field : llvm::seq(std::ssize(chosen)))
          tile::StoreOp::create(
              b, chosen[field], scales,
              ValueRange{place.batch, place.head, b.i32(field), place.token},
              ArrayRef<int64_t>{1, 1, 1, kTokens});
      });
}

void Quantizer::round(Sequence axis, ArrayRef<Source> sources) {
  Value owner = sources.front().wide;
  int64_t tokens = schedule.getRows();
  b.launchOnTilesInReverse(
      "round", schedule, owner, 1, tokens, [&](const Rows &rows) {
        Rows place{rows.batch, getKeyHead(axis, rows.head),
                   getFirstToken(axis) + rows.token, 1, tokens};
        SmallVector<Expr> tiles, factors;
        for (const Source &source : sources) {
          tiles.push_back(load(source.wide, rows));
          Expr sizes = b.load(source.sizes, rows);
          Expr descales = loadField(scales, place, source.descale);
          Expr factor =
              fits(sizes).select(invertPower(b, descales), sizes.like(NAN));
          factors.push_back(
              ((b.load(documents, place) < 0) | (sizes < 0)).select(0, factor));
        }
        for (auto [source, tile, factor] :
             llvm::zip_equal(sources, tiles, factors)) {
          Expr spread = b.broadcast(factor, 1, tile);
          b.store(spread.eq(0).select(0, tile * spread), source.narrow, rows);
        }
      });
}

static FloatType getFormat(Value tensor) {
  return cast<FloatType>(getElementTypeOrSelf(tensor));
}

LogicalResult mlir::attn::buildQuantize(ImplicitLocOpBuilder &builder,
                                        const Problem &problem, QuantizeOp op,
                                        Signature &signature) {
  TileBuilder b(builder);
  auto schedule = getSchedule(b.getLoc(), problem, Kernel::Prepare);
  if (failed(schedule))
    return failure();
  auto pair = [&](Value wide, Value narrow, Scale descale) -> Source {
    return {b.headsFirst(wide), b.headsFirst(signature.claim(narrow)), descale};
  };
  Source q = pair(problem.q, op.getRoundedQ(), Scale::DescaleQ);
  Source kv[] = {pair(problem.k, op.getRoundedK(), Scale::DescaleK),
                 pair(problem.v, op.getRoundedV(), Scale::DescaleV)};
  Value documents = signature.claim(op.getDocuments());
  Value scales = signature.claim(op.getTokenScales());
  Quantizer quantizer(b, problem, *schedule, documents, scales,
                      getFormat(op.getRoundedQ()), kForwardTokenScales);
  quantizer.requireFit("scales", scales, kForwardTokenScales);

  auto getSizes = [&](Expr tile, const Rows &) { return b.getRowSizes(tile); };
  quantizer.measure(q, getSizes);
  quantizer.measure(kv, getSizes);
  // The scalar kernels come together, so that they can be chained.
  labelDocuments(b, problem, documents);
  quantizer.gather(Sequence::Queries, q.sizes, getField(q.descale));
  quantizer.gather(Sequence::Keys, {kv[0].sizes, kv[1].sizes},
                   getField(kv[0].descale));
  quantizer.writeScales([&](const Rows &, ArrayRef<Expr> maxima) {
    return llvm::map_to_vector<6>(
        maxima, [&](Expr x) -> Value { return quantizer.chooseDescale(x); });
  });
  quantizer.round(Sequence::Keys, kv);
  quantizer.round(Sequence::Queries, q);
  return success();
}

static Expr getMagnitude(TileBuilder &b, const Factor &factor) {
  return factor.bits ? bitcast(b, b(factor.bits).toI32(), b.getF32Type())
                     : Expr(b, b.getF32Type(), std::abs(factor.known));
}

LogicalResult mlir::attn::buildQuantize(ImplicitLocOpBuilder &builder,
                                        const Problem &problem,
                                        QuantizeDoutOp op,
                                        Signature &signature) {
  TileBuilder b(builder);
  auto schedule = getSchedule(b.getLoc(), problem, Kernel::Prepare);
  if (failed(schedule))
    return failure();
  Source dout{b.headsFirst(signature.claim(op.getDout())),
              b.headsFirst(signature.claim(op.getRoundedDout())),
              Scale::DescaleDO};
  Value scales = signature.claim(op.getAllScales());
  enum Maximum : uint8_t { Norm, Weight, NumMaxima };
  FloatType format = getFormat(op.getQ());
  Quantizer quantizer(b, problem, *schedule, signature.claim(op.getDocuments()),
                      scales, format, NumMaxima);
  quantizer.requireFit("scales", problem.scales, kForwardTokenScales);
  quantizer.requireFit("all_scales", scales, kTokenScales);

  quantizer.measure(dout, [&](Expr tile, const Rows &rows) {
    Expr weights = b.load(problem.amaxes, rows);
    Expr squares = b.addRows(tile * tile, weights.like(0));
    return weights.eq(0).select(-1, b(math::SqrtOp::create(b, squares)));
  });
  quantizer.gather(Sequence::Queries, {dout.sizes, problem.amaxes}, Norm);
  quantizer.writeScales([&](const Rows &place, ArrayRef<Expr> maxima) {
    Values fields;
    for (Scale descale : ArrayRef(kTokenFields).take_front(kForwardTokenScales))
      fields.push_back(quantizer.loadField(problem.scales, place, descale));
    // dP is a weight times scale * dout . (v - out).
    double largest = getLargest(format);
    double reach = 2 * largest * std::sqrt(getDepth(problem.v));
    Expr scale = getMagnitude(b, problem.scale);
    Expr weight = maxima[Weight].max(kLeastWeight);
    Expr bound = maxima[Norm] * fields[getField(Scale::DescaleV)] *
                 weight.max(kLeastBoundWeight) *
                 (scale * (reach / kLargestScoreGrad));
    Expr least = scale.max(1) * (1 / (kLargestScale * kLargestScale));
    fields.append({quantizer.chooseDescale(maxima[Norm]),
                   weight * (1 / largest), bound.max(least)});
    return fields;
  });
  quantizer.round(Sequence::Queries, dout);
  return success();
}
