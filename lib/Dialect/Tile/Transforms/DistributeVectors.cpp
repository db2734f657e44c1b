//===- DistributeVectors.cpp - Ops that mix a tile's elements -------------===//

#include "Distribution.h"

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
// Interval masks
//===----------------------------------------------------------------------===//

/// In this order, neighbours take their conditions from one word of bits.
static SmallVector<int64_t> getRegistersByRow(const Layout &layout) {
  auto registers = llvm::to_vector(getRegisters(layout));
  auto getRank = [&](int64_t reg) {
    return std::pair(layout.getOffset(0, Unit::Register, reg), reg);
  };
  llvm::sort(registers, [&](int64_t first, int64_t second) {
    return getRank(first) < getRank(second);
  });
  return registers;
}

/// Selects element by element, since LLVM would widen a vector of conditions to
/// integers and back.
Value tile::distribute(ThreadBuilder &b, arith::SelectOp op,
                       const Layout &layout, Elements &scalars) {
  Values elements = b.toElements(op.getTrueValue());
  Values others = b.toElements(op.getFalseValue());
  auto gathered = op.getCondition().getDefiningOp<vector::FromElementsOp>();
  if (!gathered && layout.getRank() == 2) {
    for (int64_t reg : getRegisters(layout))
      elements[reg] = b(scalars.get(b, op.getCondition(), reg))
                          .select(elements[reg], others[reg]);
    return b.fromElements(elements);
  }
  Values conditions = b.toElements(op.getCondition());
  bool isOnlyUser = gathered && gathered->hasOneUse();
  for (int64_t reg : getRegistersByRow(layout)) {
    // Few predicates can be live at once, so each is made where it is used.
    auto test = conditions[reg].getDefiningOp<arith::CmpIOp>();
    if (isOnlyUser && test && test->hasOneUse()) {
      if (Operation *bit = test.getLhs().getDefiningOp();
          bit && bit->hasOneUse())
        bit->moveBefore(op);
      test->moveBefore(op);
    }
    elements[reg] = b(conditions[reg]).select(elements[reg], others[reg]);
  }
  if (isOnlyUser)
    gathered->moveBefore(op);
  return b.fromElements(elements);
}

/// How many of a thread's registers in one row lie before column `limit`, which
/// counts from the first of them. Past the row's end, it may give more.
static Expr countRegistersBefore(ThreadBuilder &b, const Layout &layout,
                                 Expr limit) {
  Expr count = b.i32(0);
  int64_t place = layout.getShape()[1];
  for (const Digit &digit : layout.getDigits(1)) {
    place /= digit.size;
    if (digit.unit != Unit::Register)
      continue;
    bool isFirst = place * digit.size == layout.getShape()[1];
    Expr passed = isFirst ? limit / place : (limit / place).min(digit.size);
    count = count * digit.size + passed;
    limit = isFirst ? limit % place
                    : passed.eq(digit.size).select(0, limit % place);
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
    Expr limit = b(column).max(origin) - origin;
    Expr bits = (countRegistersBefore(b, layout, limit) - word * kWordBits)
                    .clamp(0, kWordBits);
    return (Expr(b, b.getI64Type(), 1) << bits.to(b.getI64Type())).toI32() - 1;
  };
  Values begins = b.toElements(op.getBegin()), ends = b.toElements(op.getEnd());
  DenseMap<std::pair<int64_t, int64_t>, Expr> words;
  Values elements(layout.count(Unit::Register));
  for (int64_t reg : getRegistersByRow(layout)) {
    int64_t row = layout.getDroppedRegister(1, reg);
    int64_t bit = llvm::lower_bound(columns, getColumn(reg)) - columns.begin();
    Expr &word = words[{row, bit / kWordBits}];
    if (!word) {
      Expr hidden = getBitsBefore(begins[row], bit / kWordBits);
      word = getBitsBefore(ends[row], bit / kWordBits) & (hidden ^ -1);
    }
    elements[reg] = (word & static_cast<int32_t>(1U << bit % kWordBits)).ne(0);
  }
  return b.fromElements(elements);
}
