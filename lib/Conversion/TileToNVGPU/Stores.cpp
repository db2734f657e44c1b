//===- Stores.cpp - Stores through the copy engine ------------------------===//

#include "Stores.h"

#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

static constexpr int64_t kWarpPanelBytes = kBlockSize * kPanelRowBytes;

void Stores::initialize(ThreadBuilder &b, LaunchOp launch,
                        SharedMemory &memory) {
  this->launch = launch;
  ScheduleAttr schedule = launch.getScheduleAttr();
  if (!schedule || collectOps<StoreOp>(launch).empty())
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
  bool isClipped = columnGroups == 1 &&
                   !type.isDynamicDim(type.getRank() - 1) &&
                   type.getShape().back() <= columns;
  if (panels == 0 || columns % (isClipped ? kBlockSize : kPanelColumns) != 0)
    return op.emitOpError("cannot store ")
           << columns << " columns of each warp through " << panels
           << " panels";

  SmallVector<int64_t> box(type.getRank(), 1);
  box[box.size() - 2] = kBlockSize;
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

    for (int64_t first = 0; first < columns; first += kPanelColumns) {
      Expr panel =
          (warp * panels + stored.advance(b) % panels) * kWarpPanelBytes +
          offset;
      waitForCopies(b, panels - 1);
      synchronizeWarp(b);
      for (int64_t column = 0;
           column < std::min(kPanelColumns, columns - first);
           column += kBlockSize) {
        storeBlock(
            b, getBlockPointer(b, panel, kBlockSize, b.i32(0), b.i32(column)),
            blocks.take_front(4));
        blocks = blocks.drop_front(4);
      }
      publishStores(b);
      buildWhen(b, b.getLane().eq(0), [&] {
        auto [descriptor, source] = getCopyOperands(b, launch, op.getBuffer(),
                                                    box, kPanelRowBytes, panel);
        nvgpu::TmaAsyncStoreOp::create(b, source, descriptor,
                                       getCopyCoordinates(b, indices, first),
                                       Value());
        NVVM::CpAsyncBulkCommitGroupOp::create(b);
      });
    }
  }
  return success();
}

void Stores::drain(ThreadBuilder &b) const {
  if (panels > 0)
    waitForCopies(b, 0);
}
