//===- DistributeReductions.cpp - Reductions across threads ---------------===//

#include "Distribution.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Target/Instructions.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// Gives the same lane's `own` in each other warp that `digits` tell apart.
static Values exchange(ThreadBuilder &b, LaunchOp launch, Value own,
                       ArrayRef<Digit> digits) {
  int64_t lanes = b.target.lanesPerWarp;
  int64_t threads =
      launch.getScheduleAttr().getGroups() * b.target.getThreadsPerGroup();
  auto offset = static_cast<int64_t>(launch.getSharedBytes().value_or(0));
  launch.setSharedBytes(offset +
                        threads * own.getType().getIntOrFloatBitWidth() / 8);
  auto getType = [&](int64_t size, Type element) {
    return MemRefType::get(
        size, element, AffineMap(),
        b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup));
  };
  Value memory = SharedMemoryOp::create(b, getType(0, b.getI8Type()));
  Value cells = memref::ViewOp::create(b, getType(threads, own.getType()),
                                       memory, Expr::index(b, offset), {});
  memref::StoreOp::create(b, own, cells, b.getThread().toIndex());
  gpu::BarrierOp::create(b);

  SmallVector<Expr> holders = {b.getThread()};
  for (const Digit &digit : digits) {
    int64_t stride = digit.stride * lanes;
    for (Expr thread : llvm::to_vector(holders))
      for (int64_t i = 1; digit.unit == Unit::Warp && i < digit.size; ++i) {
        Expr place = thread / stride % digit.size;
        holders.push_back(thread + ((place + i) % digit.size - place) * stride);
      }
  }
  Values others;
  for (Expr thread : llvm::drop_begin(holders))
    others.push_back(memref::LoadOp::create(b, cells, thread.toIndex()));
  // A block may go on to another item.
  if (!launch.getBody()->getOps<ChannelOp>().empty() ||
      b.getInsertionBlock()->getParent()->getParentOfType<scf::WhileOp>())
    gpu::BarrierOp::create(b);
  return others;
}

/// The sums of the even and of the odd terms.
static Values addInPairs(ThreadBuilder &b, ArrayRef<Value> terms) {
  Expr sums = b(b.fromElements(terms.take_front(2)));
  for (size_t i = 2; i < terms.size(); i += 2)
    sums = sums + b.fromElements(terms.slice(i, 2));
  return b.toElements(sums);
}

/// Combines a thread's elements of one row.
static Value combineOwn(ThreadBuilder &b, vector::CombiningKind kind,
                        Values row) {
  if (kind == vector::CombiningKind::ADD && row.size() % 2 == 0 &&
      b.target.getWarpInstructions().addsPairs)
    row = addInPairs(b, row);
  auto apply = [&](Value first, Value second) {
    return vector::makeArithReduction(b, b.getLoc(), kind, first, second);
  };
  // Two chains in register order. A tree would pair distant registers, and keep
  // more of them alive.
  for (size_t i = 2; i < row.size(); ++i)
    row[i % 2] = apply(row[i % 2], row[i]);
  return row.size() > 1 ? apply(row[0], row[1]) : row[0];
}

/// Gives the `own` of the lane whose number differs in `bit`.
static Value swapLanes(ThreadBuilder &b, Value own, int64_t bit) {
  return gpu::ShuffleOp::create(b, own, static_cast<int32_t>(bit),
                                static_cast<int32_t>(b.target.lanesPerWarp),
                                gpu::ShuffleMode::XOR)
      .getShuffleResult();
}

/// Combines `part` with those of the other threads that hold the same row.
static Value combineThreads(ThreadBuilder &b, vector::MultiDimReductionOp op,
                            const Layout &layout, Value part) {
  int64_t dim = op.getReductionDims().front();
  auto combine = [&](Value other) {
    part = vector::makeArithReduction(b, b.getLoc(), op.getKind(), part, other);
  };
  for (const Digit &digit : layout.getDigits(dim))
    for (int64_t bit = 1; digit.unit == Unit::Lane && bit < digit.size;
         bit *= 2)
      combine(swapLanes(b, part, bit * digit.stride));
  if (layout.count(Unit::Warp, dim) != 1)
    llvm::for_each(exchange(b, op->getParentOfType<LaunchOp>(), part,
                            layout.getDigits(dim)),
                   combine);
  return part;
}

OpResult tile::findRunningTotal(vector::MultiDimReductionOp op) {
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  bool adds = op.getKind() == vector::CombiningKind::ADD;
  if (!loop || !op->hasOneUse() || !isa<scf::YieldOp>(*op->user_begin()) ||
      (!adds && op.getKind() != vector::CombiningKind::MAXNUMF) ||
      op->hasAttr(TileDialect::kStepwiseAttr))
    return {};
  unsigned position = op->use_begin()->getOperandNumber();
  Value carried = loop.getRegionIterArg(position), old = op.getAcc();
  // Scaling the parts of a sum scales the sum.
  if (auto scaled = old.getDefiningOp<arith::MulFOp>();
      adds && scaled && scaled->hasOneUse() && scaled.getLhs() == carried)
    old = carried;
  return old == carried && carried.hasOneUse() ? loop->getResult(position)
                                               : OpResult();
}

Value tile::completeTotal(ThreadBuilder b, vector::MultiDimReductionOp op,
                          const Layout &layout, OpResult total) {
  auto loop = cast<scf::ForOp>(total.getOwner());
  b.setInsertionPoint(loop);
  if (op.getKind() == vector::CombiningKind::ADD) {
    OpOperand *start = loop.getTiedLoopInit(total);
    Expr offset = b.getOrigin(layout, op.getReductionDims().front());
    start->set(offset.eq(0).select(start->get(), 0));
  }
  auto uses = llvm::to_vector(llvm::make_pointer_range(total.getUses()));
  b.setInsertionPointAfter(loop);
  Values rows = b.toElements(total);
  for (Value &row : rows)
    row = combineThreads(b, op, layout, row);
  Value whole = b.fromElements(rows);
  for (OpOperand *use : uses)
    use->set(whole);
  return whole;
}

/// A thread's elements, by the register that they are reduced into.
static SmallVector<Values> groupElements(ThreadBuilder &b, Value share,
                                         const Layout &layout, int64_t dim) {
  SmallVector<Values> rows(layout.drop(dim).count(Unit::Register));
  for (auto [reg, element] : llvm::enumerate(b.toElements(share)))
    rows[layout.getDroppedRegister(dim, static_cast<int64_t>(reg))].push_back(
        element);
  return rows;
}

AccumulateOp tile::findSharedTotal(vector::MultiDimReductionOp op) {
  if (op.getKind() != vector::CombiningKind::ADD || !op->hasOneUse() ||
      !matchPattern(op.getAcc(), m_AnyZeroFloat()))
    return {};
  auto total = dyn_cast<AccumulateOp>(*op->user_begin());
  return total && total->getBlock() == op->getBlock() ? total : nullptr;
}

/// At each exchange two lanes divide their sums between them, which takes about
/// one shuffle for each sum in all.
void tile::distribute(ThreadBuilder &b, vector::MultiDimReductionOp op,
                      const Layout &layout, AccumulateOp total) {
  int64_t dim = op.getReductionDims().front();
  Layout kept = layout.drop(dim);
  SmallVector<Expr> sums, places;
  for (auto [reg, row] :
       llvm::enumerate(groupElements(b, op.getSource(), layout, dim))) {
    sums.push_back(
        llvm::accumulate(llvm::drop_begin(row), b(row.front()), std::plus()));
    places.push_back(
        b.i32(kept.getOffset(0, Unit::Register, static_cast<int64_t>(reg))));
  }

  Expr isWriter = b.isFirstHolder(layout);
  for (const Digit &digit : layout.getDigits(dim))
    for (int64_t bit = 1; digit.unit == Unit::Lane && bit < digit.size;
         bit *= 2) {
      Expr isUpper = (b.getLane() & bit * digit.stride).ne(0);
      bool divides = sums.size() % 2 == 0;
      size_t half = divides ? sums.size() / 2 : 0, count = sums.size() - half;
      for (size_t i = 0; i < count; ++i) {
        Expr given = isUpper.select(sums[i], sums[i + half]);
        sums[i] = isUpper.select(sums[i + half], sums[i]) +
                  swapLanes(b, given, bit * digit.stride);
        places[i] = isUpper.select(places[i + half], places[i]);
      }
      sums.truncate(count);
      if (!divides)
        isWriter = isWriter & ~isUpper;
    }

  b.setInsertionPoint(total);
  buildWhen(b, isWriter, [&] {
    for (auto [sum, place] : llvm::zip(sums, places))
      addToSum(b, total, place + b.getOrigin(kept, 0), sum);
  });
}

Value tile::distribute(ThreadBuilder &b, vector::MultiDimReductionOp op,
                       const Layout &layout, bool staysInParts) {
  int64_t dim = op.getReductionDims().front();
  bool crossesWarps = layout.count(Unit::Warp, dim) != 1;
  // That takes barriers for all the groups, which a step cannot afford.
  if (crossesWarps && !staysInParts && op->getParentOfType<scf::ForOp>()) {
    op.emitOpError(
        "reduces across warps, which needs more rows or fewer groups");
    return {};
  }
  Values results = b.toElements(op.getAcc());
  SmallVector<Values> rows = groupElements(b, op.getSource(), layout, dim);

  for (auto [result, row] : llvm::zip_equal(results, rows)) {
    Value part = combineOwn(b, op.getKind(), row);
    result = vector::makeArithReduction(
        b, b.getLoc(), op.getKind(),
        staysInParts ? part : combineThreads(b, op, layout, part), result);
  }
  return b.fromElements(results);
}

/// The bits of a lane's number that tell apart no elements of `layout`.
static int64_t findSpareLaneBits(const Target &target, const Layout &layout) {
  int64_t spare = target.lanesPerWarp - 1;
  for (int64_t dim = 0; dim < layout.getRank(); ++dim)
    for (const Digit &digit : layout.getDigits(dim))
      if (digit.unit == Unit::Lane)
        spare &= ~((digit.size - 1) * digit.stride);
  return spare;
}

Value tile::distribute(ThreadBuilder &b, PartSumsOp op, const Layout &layout) {
  if (layout.count(Unit::Warp, 1) != 1 &&
      !collectOps<TotalOp>(op->getParentOfType<LaunchOp>()).empty()) {
    op.emitOpError("has parts in several warps, which no total can join");
    return {};
  }
  Expr isFirst = (b.getLane() & findSpareLaneBits(b.target, layout)).eq(0);
  Values parts;
  for (const Values &row : groupElements(b, op->getOperand(0), layout, 1))
    parts.push_back(
        isFirst.select(combineOwn(b, vector::CombiningKind::ADD, row), 0));
  return b.fromElements(parts);
}

Value tile::distribute(ThreadBuilder &b, TotalOp op, const Layout &layout) {
  int64_t spare = findSpareLaneBits(b.target, layout);
  Values sums = b.toElements(op.getParts());
  for (Value &sum : sums)
    for (int64_t bit = 1; bit <= spare; bit *= 2)
      if (spare & bit)
        sum = b(sum) + swapLanes(b, sum, bit);
  return b.fromElements(sums);
}
