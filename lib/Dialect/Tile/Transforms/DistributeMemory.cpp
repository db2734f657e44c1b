//===- DistributeMemory.cpp - One thread's loads and stores ---------------===//

#include "Distribution.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

#include <numeric>

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// An argument gets a unit stride by asking for the target's alignment.
int64_t tile::getRowAlignment(Value buffer, const Target &target) {
  auto type = cast<MemRefType>(buffer.getType());
  return type.isLastDimUnitStride() && !type.getLayout().isIdentity()
             ? target.bufferAlignment
             : 1;
}

namespace {
/// A thread's accesses to a box. Each covers a run of registers that is aligned
/// in memory, and wholly inside the buffer or wholly outside.
class Accesses {
public:
  template <typename Op>
  Accesses(ThreadBuilder &b, Op op, const Layout &layout)
      : b(b), buffer(op.getBuffer()), origin(op.getIndices()), box(op.getBox()),
        layout(layout) {
    MemRefType type = op.getBuffer().getType();
    int64_t bytes = llvm::divideCeilSigned(type.getElementTypeBitWidth(), 8);
    std::optional<int64_t> start = getConstantIntValue(origin.back());
    if (start && !type.isDynamicDim(type.getRank() - 1))
      for (int64_t limit :
           {layout.getContiguity(), *start, box.back(), type.getShape().back(),
            std::max<int64_t>(getRowAlignment(buffer, b.target) / bytes, 1)})
        width = std::gcd(width, limit);
    width = std::max<int64_t>(width, 1);
    alignment = llvm::Align(width * bytes);
  }

  /// Calls `visit` with each run's first register, its indices, and whether
  /// those are in bounds.
  void forEach(function_ref<void(int64_t, ValueRange, Expr)> visit) {
    int64_t last = layout.getRank() - 1;
    SmallVector<Expr> first;
    for (int64_t dim = 0; dim <= last; ++dim)
      first.push_back(b.getOrigin(layout, dim));
    for (int64_t reg = 0; reg < layout.count(Unit::Register); reg += width) {
      auto getCoordinate = [&](int64_t dim) {
        return first[dim] + layout.getOffset(dim, Unit::Register, reg);
      };
      SmallVector<Expr> at =
          b.locate(getCoordinate(0), box.drop_back(last), origin);
      if (last)
        at.push_back(getCoordinate(1) + origin.back());

      Values indices;
      Expr inside(b, b.getI1Type(), 1);
      for (auto [dim, i] : llvm::enumerate(at)) {
        // As an unsigned number, a negative index is out of bounds too.
        Value size = b(b.createOrFold<memref::DimOp>(buffer, dim)).toI32();
        inside = inside & b.createOrFold<arith::CmpIOp>(
                              arith::CmpIPredicate::ult, i, size);
        indices.push_back(i.toIndex());
      }
      visit(reg, indices, inside);
    }
  }

  int64_t getWidth() const { return width; }
  llvm::Align getAlignment() const { return alignment; }

private:
  ThreadBuilder &b;
  Value buffer;
  ValueRange origin;
  ArrayRef<int64_t> box;
  const Layout &layout;
  int64_t width = 0;
  llvm::Align alignment;
};
} // namespace

Value tile::distribute(ThreadBuilder &b, LoadOp op, const Layout &layout) {
  Accesses accesses(b, op, layout);
  auto type =
      VectorType::get(accesses.getWidth(), op.getType().getElementType());
  Values elements;
  accesses.forEach([&](int64_t, ValueRange indices, Expr inside) {
    auto load = [&]() -> Values {
      if (accesses.getWidth() == 1)
        return {b.fromElements(
            memref::LoadOp::create(b, op.getBuffer(), indices).getResult())};
      return {vector::LoadOp::create(b, type, op.getBuffer(), indices,
                                     /*nontemporal=*/false,
                                     accesses.getAlignment())};
    };
    elements.append(
        b.toElements(buildIf(b, inside, load, Expr(b, type, 0))[0]));
  });
  return b.fromElements(elements);
}

void tile::distribute(ThreadBuilder &b, StoreOp op, const Layout &layout) {
  Accesses accesses(b, op, layout);
  Values elements = b.toElements(op.getTile());
  Expr isWriter = b.isFirstHolder(layout);
  accesses.forEach([&](int64_t reg, ValueRange indices, Expr inside) {
    ArrayRef<Value> run = ArrayRef(elements).slice(reg, accesses.getWidth());
    buildWhen(b, isWriter & inside, [&] {
      if (run.size() == 1)
        memref::StoreOp::create(b, run.front(), op.getBuffer(), indices);
      else
        vector::StoreOp::create(b, b.fromElements(run), op.getBuffer(), indices,
                                /*nontemporal=*/false, accesses.getAlignment());
    });
  });
}

/// Calls `visit` with the first register and the indices of each of a thread's
/// runs in a shared sum. Sums are kept in thread order, so that a warp's access
/// is one stretch of memory.
static void
forEachSumRun(ThreadBuilder &b, Value sums, ValueRange which,
              const Layout &layout,
              function_ref<void(int64_t, Value, ValueRange)> visit) {
  int64_t width = b.target.atomicWidth;
  auto rank = static_cast<int64_t>(which.size());
  SmallVector<ReassociationIndices> groups;
  Values indices;
  for (auto [dim, index] : llvm::enumerate(which)) {
    groups.push_back({static_cast<int64_t>(dim)});
    indices.push_back(b(index).toIndex());
  }
  groups.push_back({rank, rank + 1});
  Value flat = memref::CollapseShapeOp::create(b, sums, groups);
  Expr first = (b.getThread() * width).toIndex();
  int64_t threads = layout.count(Unit::Lane) * layout.count(Unit::Warp);
  indices.emplace_back();
  for (int64_t reg = 0; reg < layout.count(Unit::Register); reg += width) {
    indices.back() = first + reg * threads;
    visit(reg, flat, indices);
  }
}

Value tile::distribute(ThreadBuilder &b, CollectOp op, const Layout &layout) {
  int64_t width = b.target.atomicWidth;
  auto type = VectorType::get(width, b.getF32Type());
  Values elements;
  forEachSumRun(b, op.getSums(), op.getIndices(), layout,
                [&](int64_t, Value sums, ValueRange indices) {
                  elements.append(b.toElements(vector::LoadOp::create(
                      b, type, sums, indices, /*nontemporal=*/false,
                      llvm::Align(width * sizeof(float)))));
                });
  return b.fromElements(elements);
}

void tile::distribute(ThreadBuilder &b, AccumulateOp op, const Layout &layout) {
  int64_t width = b.target.atomicWidth;
  Values elements = b.toElements(op->getOperand(0));
  forEachSumRun(b, op.getSums(), op.getIndices(), layout,
                [&](int64_t reg, Value sums, ValueRange indices) {
                  AtomicAddOp::create(
                      b, b.fromElements(ArrayRef(elements).slice(reg, width)),
                      sums, indices);
                });
}
