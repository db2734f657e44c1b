//===- TileToNVGPU.cpp - Distributed launches to NVIDIA's instructions ----===//

#include "Float8.h"
#include "MmaSync.h"
#include "Pins.h"
#include "Roles.h"
#include "StageBoxes.h"
#include "Stores.h"
#include "Tcgen05.h"
#include "Transposes.h"
#include "Wgmma.h"
#include "attn/Conversion/TileToNVGPU/Passes.h"
#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Products.h"
#include "attn/Dialect/Tile/Transforms/UnalignedBoxes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_CONVERTTILETONVGPUPASS
#include "attn/Conversion/TileToNVGPU/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// Each warp decides for its own rows.
static void lowerAny(ThreadBuilder &b, AnyOp op) {
  Value own = llvm::accumulate(b.toElements(op.getRows()),
                               Expr(b, b.getI1Type(), 0), std::bit_or());
  Value vote = NVVM::VoteSyncOp::create(b, b.getI1Type(), b.i32(-1), own,
                                        NVVM::VoteSyncKind::any);
  // LLVM does not fold a vote on a constant, as a peeled step often has.
  op.replaceAllUsesWith(
      b(LLVM::IsConstantOp::create(b, own)).select(own, vote));
}

/// LLVM would scale the divisor first, in case it is subnormal.
static void lowerApproximateQuotients(ThreadBuilder &b, LaunchOp launch) {
  for (arith::DivFOp op : collectOps<arith::DivFOp>(launch)) {
    if (!bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn |
                                                  arith::FastMathFlags::arcp))
      continue;
    b.setInsertionPoint(op);
    bool isTile = isa<VectorType>(op.getType());
    Values elements = isTile ? b.toElements(op.getRhs()) : Values{op.getRhs()};
    for (Value &element : elements)
      element = NVVM::RcpApproxFtzF32Op::create(b, b.getF32Type(), element);
    Value inverse = isTile ? b.fromElements(elements) : elements.front();
    op.replaceAllUsesWith(b(inverse) * op.getLhs());
    op.erase();
  }
}

/// LLVM would first move the upper half of a register down.
static void lowerWidenings(ThreadBuilder &b, LaunchOp launch) {
  for (arith::ExtFOp op : collectOps<arith::ExtFOp>(launch)) {
    auto type = dyn_cast<VectorType>(op.getIn().getType());
    if (!type || !type.getElementType().isBF16() ||
        type.getNumElements() % 2 != 0)
      continue;
    b.setInsertionPoint(op);
    Values words;
    for (Value pair : packRegisters(b, op.getIn()))
      words.append({b(pair) << 16, b(pair) & -(1 << 16)});
    op.replaceAllUsesWith(
        vector::BitCastOp::create(b, op.getType(), b.fromElements(words))
            .getResult());
    op.erase();
  }
}

/// A shuffle tells ptxas that the warp's number is the same in all lanes, so
/// that addresses and branches that follow from it stay in uniform registers.
static void lowerWarpNumbers(ThreadBuilder &b, LaunchOp launch) {
  b.setInsertionPointToStart(launch.getBody());
  SmallVector<gpu::SubgroupIdOp> ops = collectOps<gpu::SubgroupIdOp>(launch);
  if (ops.empty())
    return;
  auto lanes = static_cast<int32_t>(b.target.lanesPerWarp);
  auto shuffle = gpu::ShuffleOp::create(b, b.getThread() / lanes, 0, lanes,
                                        gpu::ShuffleMode::IDX);
  Value warp = b(shuffle.getShuffleResult()).toIndex();
  for (gpu::SubgroupIdOp op : ops) {
    op.replaceAllUsesWith(warp);
    op.erase();
  }
}

/// ptxas spills to make room for more blocks. That gains nothing where each
/// processor gets only one, and on Blackwell it would do so in scalar code too.
static void spareRegisters(ThreadBuilder &b, LaunchOp launch) {
  ScheduleAttr schedule = launch.getScheduleAttr();
  auto items = launch.getItems().getDefiningOp<arith::MinSIOp>();
  bool isAlone = schedule && schedule.getSynchronous() && items &&
                 items.getLhs().getDefiningOp<ProcessorCountOp>();
  if (isAlone || (!schedule && b.target.tensorMemoryColumns))
    launch->setDiscardableAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                               b.getI32IntegerAttr(1));
  if (isAlone)
    for (scf::ForOp loop : collectOps<scf::ForOp>(launch))
      pinInvariants(b, loop.getRegion());
}

/// The shared memory of each of the blocks that share a processor. Each of them
/// costs the system a KiB.
static int64_t getSharedRoom(const Target &target, int64_t blocks) {
  constexpr int64_t kReserved = 1024;
  return (target.sharedBytes + kReserved) / blocks - kReserved;
}

static LogicalResult lowerLaunch(LaunchOp launch, const Target &target,
                                 Transposes &transposes) {
  if (!launch.getThreads())
    return launch.emitOpError("must be distributed first");
  lowerWarpOps(launch, target);
  lowerFloat8Conversions(launch, target);
  if (failed(transposes.apply(launch, target)))
    return failure();
  SmallVector<Operation *> ops = collectOps<Operation *>(launch);
  llvm::erase_if(ops, [](Operation *op) {
    return !isa<TileDialect>(op->getDialect()) ||
           isa<LaunchOp, RoleOp, AtomicAddOp, SharedMemoryOp>(op) ||
           isUnalignedAccess(op);
  });

  ThreadBuilder b(launch, target);
  if (hasFloat8Products(launch))
    pinCarriedSums(b, launch);
  separateAccumulators(b, launch);
  separateJoins(b, launch);
  b.setInsertionPointToStart(launch.getBody());
  SharedMemory memory;
  memory.allocate(static_cast<int64_t>(launch.getSharedBytes().value_or(0)), 1);
  Stores stores;
  Channels channels;
  Products products(channels);
  stores.initialize(b, launch, memory);
  if (failed(channels.initialize(b, launch, memory)))
    return failure();
  products.initialize(b, launch, memory);
  TensorMemory tensorMemory;
  if (failed(tensorMemory.initialize(b, launch, memory)))
    return failure();
  int64_t blocks =
      launch.getSchedule() ? launch.getScheduleAttr().getBlocks() : 1;
  int64_t room = getSharedRoom(target, blocks);
  if (memory.size() > room)
    return launch.emitOpError("needs ")
           << memory.size() << " bytes of shared memory, but " << target.name
           << " has " << room
           << (blocks > 1 ? " for each of " + Twine(blocks) + " blocks"
                          : Twine());
  // Synchronous kernels must also fit the consumer cards.
  constexpr int64_t kLeastSharedBytes = int64_t{99} * 1024;
  lowerUnalignedAccesses(launch, target, memory,
                         target.hasCopyEngine ? room : kLeastSharedBytes);
  launch.setSharedBytes(memory.size());

  for (Operation *op : ops) {
    if (isa<SendOp, ReadOp, ProductOp, StoreOp, AccumulateOp, GetOp, PutOp,
            ScaleRowsOp>(op) &&
        !op->hasAttr("layout"))
      return op->emitOpError("must be distributed first");
    ThreadBuilder at(op, target);
    LogicalResult lowered =
        TypeSwitch<Operation *, LogicalResult>(op)
            .Case<FetchOp, SendOp, ReceiveOp, ReadOp, ReleaseOp, PostOp, TakeOp,
                  HandOverOp, TakeOverOp>(
                [&](auto op) { return channels.lower(at, op); })
            .Case<ProductOp, AwaitOp>(
                [&](auto op) { return products.lower(at, op); })
            .Case<GetOp, PutOp, ScaleRowsOp>(
                [&](auto op) { return tensorMemory.lower(at, op); })
            .Case([&](MultiplyOp op) {
              return lower(at, op, channels, tensorMemory);
            })
            .Case<StoreOp, AccumulateOp>(
                [&](auto op) { return stores.lower(at, op); })
            .Case<TakeTurnOp, PassTurnOp>([&](auto op) {
              lower(at, op);
              return success();
            })
            .Case([&](AnyOp op) {
              lowerAny(at, op);
              return success();
            })
            .Case<AreaOp, ChannelOp, LhsSumsOp, PagedOp>(
                [](auto) { return success(); })
            .Default([](Operation *op) {
              return op->emitOpError("must be distributed first");
            });
    if (failed(lowered))
      return failure();
  }
  for (Operation *op : llvm::reverse(ops))
    op->erase();
  lowerApproximateQuotients(b, launch);
  lowerWidenings(b, launch);
  pinGuardedLoads(b, launch);
  if (target.hasAsyncProducts())
    pinVectorWork(b, launch);
  pinClippedStores(b, launch);

  if (failed(lowerRoles(b, launch, [&] { stores.drain(b); })))
    return failure();
  spareRegisters(b, launch);
  lowerWarpNumbers(b, launch);
  return success();
}

namespace {
struct ConvertTileToNVGPUPass
    : tile::impl::ConvertTileToNVGPUPassBase<ConvertTileToNVGPUPass> {
  void runOnOperation() override {
    Transposes transposes;
    auto lower = [&](LaunchOp launch, const Target &target) {
      return lowerLaunch(launch, target, transposes);
    };
    if (failed(forEachLaunch(getOperation(), lower)))
      signalPassFailure();
  }
};
} // namespace
