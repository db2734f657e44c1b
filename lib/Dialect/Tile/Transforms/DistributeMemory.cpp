//===- DistributeMemory.cpp - One thread's loads and stores ---------------===//

#include "Distribution.h"
#include "Fetches.h"
#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/MapVector.h"

#include <numeric>

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// An argument gets a unit stride by asking for the target's alignment.
int64_t tile::getRowAlignment(Value buffer, const Target &target) {
  auto type = cast<MemRefType>(buffer.getType());
  if (buffer.getDefiningOp<WorkspaceOp>() && type.getShape().back() > 0)
    return std::gcd(
        type.getShape().back() *
            llvm::divideCeilSigned(type.getElementTypeBitWidth(), 8),
        target.bufferAlignment);
  if (!type.isLastDimUnitStride() || type.getLayout().isIdentity())
    return 1;
  return buffer.getDefiningOp<PagedOp>()
             ? getPoolAlignment(type, target.bufferAlignment)
             : target.bufferAlignment;
}

static Expr isInside(ThreadBuilder &b, Value buffer, ArrayRef<Expr> place) {
  Expr inside(b, b.getI1Type(), 1);
  for (auto [dim, i] : llvm::enumerate(place)) {
    // As an unsigned number, a negative index is out of bounds too.
    Value size = b(b.createOrFold<memref::DimOp>(buffer, dim)).toI32();
    inside = inside &
             b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, i, size);
  }
  return inside;
}

/// A place inside a buffer is not negative, which makes its address cheaper.
template <typename Range>
static Values toIndices(ThreadBuilder &b, const Range &place) {
  return llvm::map_to_vector<6>(place, [&](Value index) {
    return b.createOrFold<arith::IndexCastUIOp>(b.getIndexType(), index);
  });
}

namespace {
/// A thread's accesses to a box. Each covers a run of registers that is aligned
/// in memory, and wholly inside the buffer or wholly outside.
class Accesses {
public:
  template <typename Op>
  Accesses(ThreadBuilder &b, Op op, const Layout &layout)
      : Accesses(b, op.getBuffer(), op.getIndices(), op.getBox(), layout) {}

  /// With `rows`, a thread's share of them, those replace the box's own.
  Accesses(ThreadBuilder &b, Value buffer, ValueRange origin,
           ArrayRef<int64_t> box, const Layout &layout, Values rows = {})
      : b(b), buffer(buffer), origin(origin), box(box), layout(layout),
        rows(std::move(rows)) {
    auto type = cast<MemRefType>(buffer.getType());
    int64_t bytes = llvm::divideCeilSigned(type.getElementTypeBitWidth(), 8);
    std::optional<int64_t> start = getConstantIntValue(origin.back());
    if (start && !type.isDynamicDim(type.getRank() - 1))
      for (int64_t limit :
           {layout.getContiguity(), *start, box.back(), type.getShape().back(),
            std::max<int64_t>(getRowAlignment(buffer, b.target) / bytes, 1)})
        width = std::gcd(width, limit);
    width = std::max<int64_t>(width, 1);
    alignment = llvm::Align(width * bytes);
    for (int64_t dim = 0; dim < layout.getRank(); ++dim)
      first.push_back(b.getOrigin(layout, dim));
  }

  /// Calls `visit` with the first registers of runs that are in bounds
  /// together, and with whether they are. A branch for each run would have to
  /// repeat its row's address.
  void forEachBatch(function_ref<void(ArrayRef<int64_t>, Expr)> visit) {
    llvm::MapVector<std::pair<int64_t, int64_t>, SmallVector<int64_t>> batches;
    for (int64_t reg = 0; reg < layout.count(Unit::Register); reg += width)
      batches[{layout.getOffset(0, Unit::Register, reg),
               hasColumnInside(reg) ? -1 : reg}]
          .push_back(reg);
    for (const auto &[key, registers] : batches)
      visit(registers, isInside(b, buffer, locate(registers.front())));
  }

  Values getIndices(int64_t reg) {
    SmallVector<Expr> place = locate(isStretch() ? 0 : reg);
    Values indices = toIndices(b, place);
    // Added after the widening, the offset becomes part of an address.
    if (isStretch())
      indices.back() =
          place.back().toIndex() + layout.getOffset(0, Unit::Register, reg);
    return indices;
  }

  int64_t getWidth() const { return width; }
  llvm::Align getAlignment() const { return alignment; }

private:
  /// Whether the tile is one stretch of the buffer's last dimension.
  bool isStretch() const {
    return layout.getRank() == 1 && layout.getShape()[0] == box.back();
  }

  SmallVector<Expr> locate(int64_t reg) {
    auto getCoordinate = [&](int64_t dim) {
      return first[dim] + layout.getOffset(dim, Unit::Register, reg);
    };
    int64_t last = layout.getRank() - 1;
    SmallVector<Expr> at =
        b.locate(getCoordinate(0), box.drop_back(last), origin);
    if (!rows.empty())
      at.back() = b(rows[layout.getDroppedRegister(1, reg)]);
    if (last)
      at.push_back(getCoordinate(1) + origin.back());
    else if (isStretch())
      at.back() = getCoordinate(0) + origin.back();
    return at;
  }

  /// Whether a register's column lies within the buffer in every thread.
  bool hasColumnInside(int64_t reg) const {
    int64_t size = cast<MemRefType>(buffer.getType()).getShape().back();
    std::optional<int64_t> start = getConstantIntValue(origin.back());
    if (layout.getRank() != 2 || !start || *start < 0)
      return false;
    int64_t greatest =
        layout.getShape()[1] - 1 -
        layout.getOffset(1, Unit::Register, layout.count(Unit::Register) - 1) +
        layout.getOffset(1, Unit::Register, reg);
    return *start + greatest < size;
  }

  ThreadBuilder &b;
  Value buffer;
  ValueRange origin;
  ArrayRef<int64_t> box;
  const Layout &layout;
  Values rows;
  /// The coordinates of the thread's first register.
  SmallVector<Expr> first;
  int64_t width = 0;
  llvm::Align alignment;
};
} // namespace

/// What lane `source` has for `own`, a number of any width.
static Value readLane(ThreadBuilder &b, Value own, Expr source) {
  unsigned bits = own.getType().getIntOrFloatBitWidth();
  Expr number =
      b(b.createOrFold<arith::BitcastOp>(b.getIntegerType(bits), own));
  Expr whole = number.like(0);
  for (unsigned shift = 0; shift < bits; shift += 32) {
    Value word = gpu::ShuffleOp::create(b, (number >> shift).toI32(), source,
                                        b.i32(b.target.lanesPerWarp),
                                        gpu::ShuffleMode::IDX)
                     .getShuffleResult();
    Expr wide =
        b(bits > 32 ? arith::ExtUIOp::create(b, whole.getType(), word) : word);
    whole = whole | wide.to(whole.getType()) << shift;
  }
  return b.createOrFold<arith::BitcastOp>(own.getType(), whole);
}

/// Where several lanes hold the same part of a long 1-D tile, they divide its
/// loads and pass the elements round. That takes far fewer addresses, and so
/// spares registers. Null if the tile is not of that kind.
static Value loadTogether(ThreadBuilder &b, LoadOp op, const Layout &layout) {
  int64_t distinct = layout.count(Unit::Lane);
  int64_t copies = b.target.lanesPerWarp / distinct;
  int64_t registers = layout.count(Unit::Register);
  // The first `distinct` lanes must hold all the parts.
  auto skipsLanes = [&](const Digit &digit) {
    return digit.unit == Unit::Lane && digit.stride * digit.size > distinct;
  };
  if (layout.getRank() != 1 || copies == 1 || registers < copies ||
      llvm::any_of(layout.getDigits(0), skipsLanes))
    return {};

  Expr lane = b.getLane(), own;
  Values elements;
  for (int64_t reg = 0; reg < registers; ++reg) {
    if (reg % copies == 0) {
      Expr position =
          b.getOrigin(layout, 0) +
          b.getOffset(layout, 0, Unit::Register, lane / distinct + reg);
      SmallVector<Expr> place =
          b.locate(position, op.getBox(), op.getIndices());
      auto load = [&]() -> Values {
        return {memref::LoadOp::create(b, op.getBuffer(), toIndices(b, place))};
      };
      own = b(buildIf(b, isInside(b, op.getBuffer(), place), load,
                      Expr(b, op.getType().getElementType(), 0))[0]);
    }
    elements.push_back(
        readLane(b, own, lane % distinct + reg % copies * distinct));
  }
  return b.fromElements(elements);
}

/// Fills the runs of `elements` that start at `registers`: by `load` if they
/// are `inside` their buffer, or else with zeros.
static void loadBatch(ThreadBuilder &b, ArrayRef<int64_t> registers,
                      Expr inside, VectorType run,
                      function_ref<Value(int64_t)> load, Values &elements) {
  Values runs = buildIf(
      b, inside,
      [&]() -> Values { return llvm::map_to_vector(registers, load); },
      Values(registers.size(), Expr(b, run, 0)));
  for (auto [reg, loaded] : llvm::zip_equal(registers, runs))
    llvm::copy(b.toElements(loaded), elements.begin() + reg);
}

static Value loadRuns(ThreadBuilder &b, Value buffer, Accesses accesses,
                      const Layout &layout) {
  auto type =
      VectorType::get(accesses.getWidth(), getElementTypeOrSelf(buffer));
  auto load = [&](int64_t reg) -> Value {
    Values indices = accesses.getIndices(reg);
    if (accesses.getWidth() == 1)
      return b.fromElements(
          memref::LoadOp::create(b, buffer, indices).getResult());
    return vector::LoadOp::create(b, type, buffer, indices,
                                  /*nontemporal=*/false,
                                  accesses.getAlignment());
  };
  Values elements(layout.count(Unit::Register));
  accesses.forEachBatch([&](ArrayRef<int64_t> registers, Expr inside) {
    loadBatch(b, registers, inside, type, load, elements);
  });
  return b.fromElements(elements);
}

Value tile::distribute(ThreadBuilder &b, LoadOp op, const Layout &layout) {
  // Where the hardware checks the bounds of a box, a load needs no branch.
  if (b.target.boxBytes || op.getBuffer().getDefiningOp<PagedOp>())
    return loadShare(b, op, layout);
  if (Value share = loadTogether(b, op, layout))
    return share;
  return loadRuns(b, op.getBuffer(), {b, op, layout}, layout);
}

Value tile::distribute(ThreadBuilder &b, LoadRowsOp op, const Layout &layout) {
  Values origin(op.getIndices());
  SmallVector<int64_t> box(origin.size(), 1);
  origin.append(2, b.i32(0));
  box.append(layout.getShape());
  Values rows = b.toElements(op.getRows());
  return loadRuns(b, op.getBuffer(),
                  {b, op.getBuffer(), origin, box, layout, rows}, layout);
}

/// Where neighbouring lanes hold the same few elements of a 1-D tile, each
/// stores one of them. Fails if the tile is not of that kind.
static LogicalResult storeTogether(ThreadBuilder &b, StoreOp op,
                                   const Layout &layout) {
  int64_t registers = layout.count(Unit::Register);
  auto tellsApart = [&](const Digit &digit) {
    return digit.unit == Unit::Lane && digit.stride % registers != 0;
  };
  if (layout.getRank() != 1 || registers == 1 ||
      b.target.lanesPerWarp % registers != 0 ||
      llvm::any_of(layout.getDigits(0), tellsApart))
    return failure();

  Expr reg = b.getLane() % registers;
  Values elements = b.toElements(op.getTile());
  Value own = elements.front();
  for (int64_t i = 1; i < registers; ++i)
    own = reg.eq(i).select(elements[i], own);
  SmallVector<Expr> place = b.locate(
      b.getOrigin(layout, 0) + b.getOffset(layout, 0, Unit::Register, reg),
      op.getBox(), op.getIndices());
  Expr isWriter = b.isFirstHolder(layout, b.getLane() - reg);
  buildWhen(b, isWriter & isInside(b, op.getBuffer(), place), [&] {
    memref::StoreOp::create(b, own, op.getBuffer(), toIndices(b, place));
  });
  return success();
}

void tile::distribute(ThreadBuilder &b, StoreOp op, const Layout &layout) {
  if (succeeded(storeTogether(b, op, layout)))
    return;
  Accesses accesses(b, op, layout);
  Values elements = b.toElements(op.getTile());
  Expr isWriter = b.isFirstHolder(layout);
  auto store = [&](int64_t reg) {
    ArrayRef<Value> run = ArrayRef(elements).slice(reg, accesses.getWidth());
    Values indices = accesses.getIndices(reg);
    if (run.size() == 1)
      memref::StoreOp::create(b, run.front(), op.getBuffer(), indices);
    else
      vector::StoreOp::create(b, b.fromElements(run), op.getBuffer(), indices,
                              /*nontemporal=*/false, accesses.getAlignment());
  };
  accesses.forEachBatch([&](ArrayRef<int64_t> registers, Expr inside) {
    buildWhen(b, isWriter & inside, [&] { llvm::for_each(registers, store); });
  });
}

static Values getPlace(ThreadBuilder &b, ValueRange indices, int64_t reg,
                       Elements &scalars) {
  return llvm::map_to_vector<6>(
      indices, [&](Value index) { return scalars.get(b, index, reg); });
}

Value tile::distribute(ThreadBuilder &b, GatherOp op, const Layout &layout,
                       Elements &scalars) {
  Values elements;
  for (int64_t reg : llvm::seq(layout.count(Unit::Register)))
    elements.push_back(memref::LoadOp::create(
        b, op.getBuffer(),
        toIndices(b, getPlace(b, op.getIndices(), reg, scalars))));
  return b.fromElements(elements);
}

/// A thread sums each run of its elements that have one place. It takes them
/// diagonal by diagonal, since places so often follow from a distance.
void tile::distribute(ThreadBuilder &b, ScatterAddOp op, const Layout &layout,
                      Elements &scalars) {
  auto registers = llvm::to_vector(llvm::seq(layout.count(Unit::Register)));
  llvm::sort(registers, [&](int64_t first, int64_t second) {
    auto getRank = [&](int64_t reg) {
      return std::pair(layout.getOffset(1, Unit::Register, reg) -
                           layout.getOffset(0, Unit::Register, reg),
                       reg);
    };
    return getRank(first) < getRank(second);
  });
  Values terms = b.toElements(op->getOperand(0));
  Expr isWriter = b.isFirstHolder(layout), sum = b(terms[registers.front()]);
  Values place = getPlace(b, op.getIndices(), registers.front(), scalars);
  auto addIf = [&](Expr condition) {
    buildWhen(b, condition, [&] {
      AtomicAddOp::create(b, b.fromElements(sum), op.getBuffer(),
                          toIndices(b, place));
    });
  };
  for (int64_t reg : llvm::drop_begin(registers)) {
    Values next = getPlace(b, op.getIndices(), reg, scalars);
    Expr moves(b, b.getI1Type(), 0);
    for (auto [old, index] : llvm::zip_equal(place, next))
      moves = b(old).ne(index) | moves;
    addIf(isWriter & moves);
    sum = moves.select(terms[reg], sum + terms[reg]);
    place = next;
  }

  // Often that is one run, and the whole warp's has one place.
  sum = isWriter.select(sum, 0);
  auto lanes = static_cast<int32_t>(b.target.lanesPerWarp);
  for (int32_t bit = 1; bit < lanes; bit *= 2) {
    auto exchange = [&](Value own) {
      return b(gpu::ShuffleOp::create(b, own, bit, lanes, gpu::ShuffleMode::XOR)
                   .getShuffleResult());
    };
    Expr shares(b, b.getI1Type(), 1);
    for (auto [index, own] : llvm::zip_equal(op.getIndices(), place))
      if (isa<VectorType>(index.getType()))
        shares = exchange(own).eq(own) & shares;
    Expr total = exchange(sum) + sum;
    sum = shares.select((b.getLane() & bit).eq(0).select(total, 0), sum);
  }
  addIf(
      b(arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, sum, sum.like(0))));
}
