//===- DistributeVectors.cpp - Ops that mix a tile's elements -------------===//

#include "Distribution.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

static auto getRegisters(const Layout &layout) {
  return llvm::seq(layout.count(Unit::Register));
}

Value tile::distribute(ThreadBuilder &b, IotaOp, const Layout &layout) {
  Expr origin = b.getOrigin(layout, 0);
  Values elements;
  for (int64_t reg : getRegisters(layout))
    elements.push_back(origin + layout.getOffset(0, Unit::Register, reg));
  return b.fromElements(elements);
}

Value tile::distribute(ThreadBuilder &b, BroadcastOp op, const Layout &layout) {
  auto picks = llvm::map_to_vector(getRegisters(layout), [&](int64_t reg) {
    return layout.getDroppedRegister(static_cast<int64_t>(op.getAlong()), reg);
  });
  return vector::ShuffleOp::create(b, op.getSource(), op.getSource(), picks);
}

//===----------------------------------------------------------------------===//
// Reductions
//===----------------------------------------------------------------------===//

Value tile::distribute(ThreadBuilder &b, vector::MultiDimReductionOp op,
                       const Layout &layout) {
  int64_t dim = op.getReductionDims().front();
  if (layout.count(Unit::Warp, dim) != 1) {
    op.emitOpError(
        "reduces across warps, which needs more rows or fewer groups");
    return {};
  }
  Values results = b.toElements(op.getAcc());
  SmallVector<SmallVector<int64_t>> picks(results.size());
  for (int64_t reg : getRegisters(layout))
    picks[layout.getDroppedRegister(dim, reg)].push_back(reg);

  for (auto [result, own] : llvm::zip_equal(results, picks)) {
    Value part = vector::ReductionOp::create(
        b, op.getKind(),
        vector::ShuffleOp::create(b, op.getSource(), op.getSource(), own),
        arith::FastMathFlags::reassoc);
    auto combine = [&](Value other) {
      part =
          vector::makeArithReduction(b, b.getLoc(), op.getKind(), part, other);
    };
    for (const Digit &digit : layout.getDigits(dim))
      for (int64_t bit = 1; digit.unit == Unit::Lane && bit < digit.size;
           bit *= 2)
        combine(gpu::ShuffleOp::create(
                    b, part, static_cast<int32_t>(bit * digit.stride),
                    static_cast<int32_t>(b.target.lanesPerWarp),
                    gpu::ShuffleMode::XOR)
                    .getShuffleResult());
    combine(result);
    result = part;
  }
  return b.fromElements(results);
}

//===----------------------------------------------------------------------===//
// Interval masks
//===----------------------------------------------------------------------===//

/// Selects element by element, since LLVM would widen a vector of conditions to
/// integers and back.
Value tile::distribute(ThreadBuilder &b, arith::SelectOp op, const Layout &) {
  Values elements = b.toElements(op.getTrueValue());
  Values others = b.toElements(op.getFalseValue());
  Values conditions = b.toElements(op.getCondition());
  for (auto [element, other, condition] :
       llvm::zip_equal(elements, others, conditions))
    element = b(condition).select(element, other);
  return b.fromElements(elements);
}

/// How many of a thread's registers in one row lie before column `limit`, which
/// counts from the first of them.
static Expr countRegistersBefore(ThreadBuilder &b, const Layout &layout,
                                 Expr limit) {
  Expr count = b.i32(0);
  int64_t place = layout.getShape()[1];
  for (const Digit &digit : layout.getDigits(1)) {
    place /= digit.size;
    if (digit.unit != Unit::Register)
      continue;
    Expr passed = (limit / place).min(digit.size);
    count = count * digit.size + passed;
    limit = passed.eq(digit.size).select(0, limit % place);
  }
  return count;
}

/// Whether `column % period` is the sum of a thread's part and a register's.
static bool fitsPeriod(const Layout &layout, int64_t period) {
  int64_t place = 1;
  for (const Digit &digit : llvm::reverse(layout.getDigits(1))) {
    if (period > place && period < place * digit.size)
      return period % place == 0 && place * digit.size % period == 0;
    place *= digit.size;
  }
  return true;
}

/// A row's interval becomes a word with one bit for each of its registers. A
/// GPU moves such bits to predicates several at a time, where two comparisons
/// for each element would cost more than the select that they steer.
Value tile::distribute(ThreadBuilder &b, InRangeOp op, const Layout &layout) {
  auto period = static_cast<int64_t>(op.getPeriod());
  if (!fitsPeriod(layout, period)) {
    op.emitOpError("has a period that does not suit its layout");
    return {};
  }
  auto getColumn = [&](int64_t reg) {
    return layout.getOffset(1, Unit::Register, reg) % period;
  };
  auto columns = llvm::map_to_vector(getRegisters(layout), getColumn);
  llvm::sort(columns);
  columns.erase(llvm::unique(columns), columns.end());

  constexpr int64_t kWordBits = 32;
  Expr origin = b.getOrigin(layout, 1) % period;
  auto getBitsBefore = [&](Value column, int64_t word) {
    Expr limit = b(column).clamp(origin, period) - origin;
    Expr bits = (countRegistersBefore(b, layout, limit) - word * kWordBits)
                    .clamp(0, kWordBits);
    return (Expr(b, b.getI64Type(), 1) << bits.to(b.getI64Type())).toI32() - 1;
  };
  Values begins = b.toElements(op.getBegin()), ends = b.toElements(op.getEnd());
  DenseMap<std::pair<int64_t, int64_t>, Expr> words;
  Values elements;
  for (int64_t reg : getRegisters(layout)) {
    int64_t row = layout.getDroppedRegister(1, reg);
    int64_t bit = llvm::lower_bound(columns, getColumn(reg)) - columns.begin();
    Expr &word = words[{row, bit / kWordBits}];
    if (!word) {
      Expr hidden = getBitsBefore(begins[row], bit / kWordBits);
      word = getBitsBefore(ends[row], bit / kWordBits) & (hidden ^ -1);
    }
    elements.push_back(
        (word & static_cast<int32_t>(1U << bit % kWordBits)).ne(0));
  }
  return b.fromElements(elements);
}
