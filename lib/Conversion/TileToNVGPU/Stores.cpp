//===- Stores.cpp - Stores through the copy engine ------------------------===//

#include "Stores.h"

#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/SumOrder.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

static constexpr int64_t kWarpPanelBytes = kBlockSize * kPanelRowBytes;

void Stores::initialize(ThreadBuilder &b, LaunchOp launch,
                        SharedMemory &memory) {
  this->launch = launch;
  ScheduleAttr schedule = launch.getScheduleAttr();
  addsSums = !collectOps<AccumulateOp>(launch).empty();
  if (!schedule || (!addsSums && collectOps<StoreOp>(launch).empty()))
    return;
  panels = schedule.getStorePanels();
  int64_t warps = schedule.getGroups() * b.target.warpsPerGroup;
  offset = memory.allocate(warps * panels * kWarpPanelBytes, 1024);
  stored = Counter(b);
}

static void waitForCopies(ThreadBuilder &b, int64_t pending) {
  NVVM::CpAsyncBulkWaitGroupOp::create(b, pending, b.getUnitAttr());
}

LogicalResult Stores::lower(ThreadBuilder &b, StoreOp op) {
  Layout layout = op.getLayoutAttr().getValue();
  int64_t columnGroups = layout.count(Unit::Warp, 1);
  int64_t columns = layout.getShape()[1] / columnGroups;
  // A last, partial panel is stored whole, so the buffer must end within it.
  MemRefType type = op.getBuffer().getType();
  int64_t start = getConstantIntValue(op.getIndices().back()).value_or(0);
  bool isClipped = columnGroups == 1 &&
                   !type.isDynamicDim(type.getRank() - 1) &&
                   type.getShape().back() <= start + columns;
  if (panels == 0 || columns % (isClipped ? kBlockSize : kPanelColumns) != 0)
    return op.emitOpError("cannot store ")
           << columns << " columns of each warp through " << panels
           << " panels";

  SmallVector<int64_t> box(type.getRank(), 1);
  box[box.size() - 2] = kBlockSize;
  int64_t rowBytes = kPanelColumns * type.getElementTypeBitWidth() / 8;
  Values registers = packRegisters(b, op.getTile());
  ArrayRef<Value> blocks = registers;
  Expr warp = b.getWarp();
  Expr warpRow = b.getOffset(layout, 0, Unit::Warp, warp);
  Expr warpColumn = b.getOffset(layout, 1, Unit::Warp, warp);

  for (int64_t reg = 0; reg < layout.count(Unit::Register);
       reg += columns / 2) {
    Expr row = warpRow + layout.getOffset(0, Unit::Register, reg);
    Values indices;
    llvm::append_range(indices,
                       b.locate(row, op.getBox().drop_back(), op.getIndices()));
    indices.push_back(warpColumn + op.getIndices().back());

    // Narrow elements share a panel, and so the wait and the fence.
    int64_t round = kPanelColumns * kPanelRowBytes / rowBytes;
    for (int64_t first = 0; first < columns; first += round) {
      Expr panel =
          (warp * panels + stored.advance(b) % panels) * kWarpPanelBytes +
          offset;
      auto getPart = [&](int64_t column) {
        return panel + column / kPanelColumns * kBlockSize * rowBytes;
      };
      int64_t count = std::min(round, columns - first);
      // The copy before a store's first may be a sum's, from all the panels.
      waitForCopies(b, addsSums && reg + first == 0 ? 0 : panels - 1);
      synchronizeWarp(b);
      for (int64_t column = 0; column < count; column += kBlockSize) {
        if (type.getElementTypeBitWidth() == 8)
          storeNarrowBlock(b, getPart(column), column % kPanelColumns,
                           blocks.take_front(4));
        else
          storeBlock(
              b, getBlockPointer(b, panel, kBlockSize, b.i32(0), b.i32(column)),
              blocks.take_front(4));
        blocks = blocks.drop_front(4);
      }
      publishStores(b);
      buildWhen(b, b.getLane().eq(0), [&] {
        for (int64_t column = 0; column < count; column += kPanelColumns) {
          auto [descriptor, source] = getCopyOperands(
              b, launch, op.getBuffer(), box, rowBytes, getPart(column));
          nvgpu::TmaAsyncStoreOp::create(
              b, source, descriptor,
              getCopyCoordinates(b, indices, first + column), Value());
        }
        NVVM::CpAsyncBulkCommitGroupOp::create(b);
      });
    }
  }
  return success();
}

static Expr getAddress(ThreadBuilder &b, Value buffer, ValueRange indices) {
  auto metadata = memref::ExtractStridedMetadataOp::create(b, buffer);
  Expr element = Expr::index(b, 0);
  for (auto [index, stride] : llvm::zip_equal(indices, metadata.getStrides()))
    element = element + b(index) * stride;
  Value base = memref::ExtractAlignedPointerAsIndexOp::create(b, buffer);
  int64_t bytes =
      cast<MemRefType>(buffer.getType()).getElementTypeBitWidth() / 8;
  return (element * bytes + base).to(b.getI64Type());
}

/// A fence right after the stores would wait for them. But a send fences too,
/// and at the await that follows it the warp has time to start a copy. Null if
/// there is none before the panels are needed again.
static Operation *findLaterStart(AccumulateOp op) {
  bool isPublished = false;
  for (Operation *next = op->getNextNode(); next; next = next->getNextNode()) {
    if (isPublished && isa<AwaitOp>(next))
      return next;
    if (!collectOps<StoreOp>(next).empty() ||
        !collectOps<AccumulateOp>(next).empty())
      break;
    isPublished |= isa<SendOp>(next);
  }
  return nullptr;
}

/// A thread's own atomics would hold up its barriers and shared loads, which
/// queue behind them.
LogicalResult Stores::lower(ThreadBuilder &b, AccumulateOp op) {
  if (panels == 0)
    return op.emitOpError("needs store panels");
  Layout layout = op.getLayoutAttr().getValue();
  if (layout.getShape()[1] > op.getSums().getType().getShape().back())
    return op.emitOpError("cannot drop columns through the copy engine");
  SumOrder order(b, op.getSums(), op.getIndices(), layout);
  int64_t elementBytes = op.getSums().getType().getElementTypeBitWidth() / 8;
  int64_t run = order.getRun(), runBytes = run * elementBytes;
  int64_t ringBytes = panels * kWarpPanelBytes;
  Expr ring = b.getWarp() * ringBytes + offset;
  Values elements = b.toElements(op.getTile());
  for (int64_t reg = 0, count = std::ssize(elements); reg < count;) {
    waitForCopies(b, 0);
    synchronizeWarp(b);
    int64_t bytes = 0, first = reg;
    auto continues = [&] {
      int64_t distance = order.getDistance(reg) - order.getDistance(first);
      return distance * elementBytes == bytes;
    };
    for (; bytes < ringBytes && reg < count && continues(); reg += run) {
      storeAt(b, ring + b.getLane() * runBytes + bytes,
              order.round(b, ArrayRef(elements).slice(reg, run)));
      bytes += b.target.lanesPerWarp * runBytes;
    }
    if (Operation *later = reg == count ? findLaterStart(op) : nullptr)
      b.setInsertionPoint(later);
    else
      publishStores(b);
    // NVVM has this copy only with a tensor map.
    buildWhen(b, NVVM::ElectSyncOp::create(b, b.getI1Type(), Value()), [&] {
      NVVM::InlinePtxOp::create(
          b, TypeRange(),
          ValueRange{
              getAddress(b, order.getBuffer(), order.getWarpIndices(first)),
              SharedMemory::getAddress(b, ring), b.i32(bytes)},
          ValueRange(),
          "cp.reduce.async.bulk.global.shared::cta.bulk_group.add." +
              std::string(elementBytes == 2 ? "noftz.f16" : "f32") +
              " [{$r0}], [{$r1}], {$r2};",
          Value());
      NVVM::CpAsyncBulkCommitGroupOp::create(b);
    });
  }
  return success();
}

void Stores::drain(ThreadBuilder &b) const {
  if (panels > 0)
    waitForCopies(b, 0);
}
