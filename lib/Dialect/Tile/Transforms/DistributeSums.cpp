//===- DistributeSums.cpp - One thread's part in a shared sum -------------===//

#include "Distribution.h"
#include "attn/Dialect/Tile/Transforms/SumOrder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "llvm/ADT/MapVector.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

bool tile::addsInBulk(LaunchOp launch, const Target &target) {
  return target.hasCopyEngine && launch.getScheduleAttr().getBulkSums();
}

/// Calls `visit` with registers that lie within a sum of `columns` together, in
/// the sum's order, and with whether they do. That is null if they always do.
static void forEachBatch(ThreadBuilder &b, const SumOrder &order,
                         const Layout &layout, int64_t columns,
                         function_ref<void(ArrayRef<int64_t>, Expr)> visit) {
  auto registers = llvm::to_vector(llvm::seq(layout.count(Unit::Register)));
  llvm::sort(registers, [&](int64_t first, int64_t second) {
    return order.getDistance(first) < order.getDistance(second);
  });
  int64_t warps = layout.count(Unit::Warp, 1);
  int64_t perWarp = layout.getShape()[1] / warps;
  // By the number of warps across in which they lie within it.
  llvm::MapVector<int64_t, SmallVector<int64_t>> batches;
  for (int64_t reg : registers)
    if (int64_t room = columns - layout.getOffset(1, Unit::Register, reg);
        room > 0)
      batches[std::min(llvm::divideCeilSigned(room, perWarp), warps)].push_back(
          reg);
  Expr start = b.getOffset(layout, 1, Unit::Warp, b.getWarp());
  for (const auto &[inside, batch] : batches)
    visit(batch, inside == warps ? Expr() : start < inside * perWarp);
}

/// The indices of an element of a 1-D tile in its sum, which lies in order.
template <typename Op>
static Values locateInSum(ThreadBuilder &b, Op op, Expr element) {
  Values indices(op.getIndices());
  indices.resize(op.getSums().getType().getRank(), b.i32(0));
  indices.back() = element + indices.back();
  return llvm::map_to_vector<6>(
      indices, [&](Value index) -> Value { return b(index).toIndex(); });
}

static Expr getElement(ThreadBuilder &b, const Layout &layout, int64_t reg) {
  return b.getOrigin(layout, 0) + layout.getOffset(0, Unit::Register, reg);
}

void tile::addToSum(ThreadBuilder &b, AccumulateOp op, Expr element,
                    Value term) {
  AtomicAddOp::create(b, b.fromElements(term), op.getSums(),
                      locateInSum(b, op, element));
}

Value tile::distribute(ThreadBuilder &b, CollectOp op, const Layout &layout) {
  if (layout.getRank() == 1)
    return b.fromElements(llvm::map_to_vector(
        llvm::seq(layout.count(Unit::Register)), [&](int64_t reg) -> Value {
          return memref::LoadOp::create(
              b, op.getSums(), locateInSum(b, op, getElement(b, layout, reg)));
        }));
  Expr zero(b, b.getF32Type(), 0);
  Values elements(layout.count(Unit::Register), zero);
  SumOrder order(b, op.getSums(), op.getIndices(), layout);
  auto type =
      VectorType::get(order.getRun(), op.getSums().getType().getElementType());
  auto collect = [&](ArrayRef<int64_t> registers, Expr inside) {
    auto load = [&] {
      Values loaded;
      for (size_t i = 0; i < registers.size(); i += order.getRun()) {
        Expr run = b(vector::LoadOp::create(
            b, type, order.getBuffer(), order.getIndices(registers[i]),
            /*nontemporal=*/false,
            llvm::Align(b.target.atomicWidth * sizeof(float))));
        loaded.append(b.toElements(run.to(b.getF32Type())));
      }
      return loaded;
    };
    Values found =
        inside ? buildIf(b, inside, load, Values(registers.size(), zero))
               : load();
    for (auto [reg, element] : llvm::zip_equal(registers, found))
      elements[reg] = element;
  };
  forEachBatch(b, order, layout, op.getSums().getType().getShape().back(),
               collect);
  return b.fromElements(elements);
}

void tile::distribute(ThreadBuilder &b, AccumulateOp op, const Layout &layout) {
  Values elements = b.toElements(op->getOperand(0));
  if (layout.getRank() == 1)
    return buildWhen(b, b.isFirstHolder(layout), [&] {
      for (int64_t reg : llvm::seq(std::ssize(elements)))
        addToSum(b, op, getElement(b, layout, reg), elements[reg]);
    });
  SumOrder order(b, op.getSums(), op.getIndices(), layout);
  auto accumulate = [&](ArrayRef<int64_t> registers, Expr inside) {
    auto add = [&] {
      for (size_t i = 0; i < registers.size(); i += order.getRun()) {
        Values run =
            llvm::map_to_vector<6>(registers.slice(i, order.getRun()),
                                   [&](int64_t reg) { return elements[reg]; });
        AtomicAddOp::create(b, order.round(b, run), order.getBuffer(),
                            order.getIndices(registers[i]));
      }
    };
    inside ? buildWhen(b, inside, add) : add();
  };
  forEachBatch(b, order, layout, op.getSums().getType().getShape().back(),
               accumulate);
}
