//===- Channels.cpp - Channels as buffers and barriers --------------------===//

#include "Channels.h"

#include "PageRuns.h"
#include "Pins.h"
#include "Riders.h"
#include "Roles.h"
#include "Runs.h"
#include "TensorMemory.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Dialect/Tile/Transforms/Products.h"
#include "attn/Support/Float8.h"
#include "attn/Target/Instructions.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

Counter::Counter(ThreadBuilder &b)
    : cell(memref::AllocaOp::create(b, MemRefType::get({}, b.getI32Type()))) {
  memref::StoreOp::create(b, b.i32(0), cell);
}

Expr Counter::get(ThreadBuilder &b) const {
  return b(memref::LoadOp::create(b, cell));
}

Expr Counter::advance(ThreadBuilder &b) const {
  Expr count = get(b);
  memref::StoreOp::create(b, count + 1, cell);
  return count;
}

/// The arrivals that complete a phase, if the roles that hold the channel's
/// users of these kinds each arrive once for each warp.
template <typename... Kinds>
static int64_t countArrivals(ChannelOp channel, const Target &target) {
  SmallPtrSet<Operation *, 2> roles;
  int64_t arrivals = 0;
  for (Operation *user : channel->getUsers())
    if (auto role = user->getParentOfType<RoleOp>();
        isa<Kinds...>(user) && roles.insert(role).second)
      arrivals += static_cast<int64_t>(
          role.getGroups() ? role.getGroups() * target.warpsPerGroup
                           : role.getSlabs());
  return std::max<int64_t>(arrivals, 1);
}

static int64_t countCopies(ChannelOp channel) {
  uint64_t copies = 1;
  for (Operation *user : channel->getUsers())
    if (isa<HandOverOp, TakeOverOp>(user))
      copies = std::max(copies, user->getParentOfType<RoleOp>().getSlabs());
  return static_cast<int64_t>(copies);
}

int64_t tile::getNarrowPanelColumns(Value channel) {
  for (Operation *end : channel.getUsers())
    for (OpOperand &use : end->getUses()) {
      auto product = dyn_cast<ProductOp>(use.getOwner());
      if (!product || &use != &product.getRhsMutable() ||
          product.getTransposeRhs() || !product.getLayout())
        continue;
      Layout layout = product.getLayout()->getValue();
      int64_t groups = layout.count(Unit::Warp, 1);
      if (int64_t share = layout.getShape()[1] / groups;
          groups > 1 && share < kPanelColumns)
        return share;
    }
  return 0;
}

/// Only the copy engine fills narrow panels.
static LogicalResult verifyNarrowPanels(ChannelOp channel) {
  int64_t columns = getNarrowPanelColumns(channel);
  if (!columns)
    return success();
  auto tile = cast<VectorType>(channel.getType().getPayload());
  if (columns % kBlockSize != 0 || isFloat8(tile) ||
      llvm::any_of(channel->getUsers(), llvm::IsaPred<SendOp>))
    return channel.emitOpError("cannot give each group ")
           << columns << " columns";
  return success();
}

static LogicalResult verifyChannel(ChannelOp channel) {
  auto tile = dyn_cast<VectorType>(channel.getType().getPayload());
  if (tile && tile.getRank() == 2 &&
      ((tile.getElementTypeBitWidth() != 16 && !isFloat8(tile)) ||
       tile.getDimSize(0) % 8 != 0))
    return channel.emitOpError(
        "must carry FP8 or 16-bit tiles with a multiple of 8 rows");
  for (Operation *user : channel->getUsers())
    if (!user->getParentOfType<RoleOp>())
      return user->emitOpError("must stand in a role");
  return verifyNarrowPanels(channel);
}

/// What a stage holds. The copy engine cannot place single rows that are
/// narrow, so a pool's are padded.
static Type getStoredType(Value channel) {
  Type payload = cast<ChannelType>(channel.getType()).getPayload();
  auto isPaged = [](Operation *user) {
    auto fetch = dyn_cast<FetchOp>(user);
    return fetch && fetch.getBuffer().getDefiningOp<PagedOp>();
  };
  auto tile = dyn_cast<VectorType>(payload);
  if (int64_t columns = getNarrowPanelColumns(channel))
    return VectorType::get(
        {tile.getDimSize(0), tile.getDimSize(1) / columns * kPanelColumns},
        tile.getElementType());
  if (!tile || !isFloat8(tile) || llvm::none_of(channel.getUsers(), isPaged))
    return payload;
  return VectorType::get(
      {tile.getDimSize(0), std::max(tile.getDimSize(1), kPanelRowBytes)},
      tile.getElementType());
}

static bool isWriter(Operation *op) {
  return isa<FetchOp, SendOp, PostOp, HandOverOp>(op);
}

/// Of a role's outer loop, the body, if `op` stands in the test before it.
static Block *getTestedBody(Operation *op) {
  auto loop = dyn_cast<scf::WhileOp>(op->getParentOp());
  bool isTest = loop && op->getBlock() == loop.getBeforeBody() &&
                isa<RoleOp>(loop->getParentOp());
  return isTest ? loop.getAfterBody() : nullptr;
}

/// Ends that are used in the same blocks move in step. They share a counter,
/// since a role has few registers to spare.
void Channels::countPayloads(ThreadBuilder &b) {
  llvm::MapVector<std::tuple<Operation *, Value, unsigned>,
                  SmallVector<Operation *>>
      ends;
  launch.walk([&](Operation *op) {
    if (isWriter(op) || isa<ReceiveOp, TakeOp, TakeOverOp>(op))
      ends[{op->getParentOfType<RoleOp>(), op->getOperand(0), isWriter(op)}]
          .push_back(op);
  });
  auto getBlocks = [](ArrayRef<Operation *> users) {
    return llvm::map_range(users, [users](Operation *user) {
      Block *body = users.size() == 1 ? getTestedBody(user) : nullptr;
      return body ? body : user->getBlock();
    });
  };
  SmallVector<ArrayRef<Operation *>> pending(llvm::make_second_range(ends));
  while (!pending.empty()) {
    ArrayRef<Operation *> leader = pending.front();
    auto isTwin = [&](ArrayRef<Operation *> end) {
      return llvm::equal(getBlocks(end), getBlocks(leader));
    };
    auto twins = llvm::make_filter_range(pending, isTwin);
    Counter counter(b);
    for (auto [use, first] : llvm::enumerate(leader)) {
      // The leader comes first in the walk, and so in a test if any twin does.
      Operation *earliest = first;
      for (ArrayRef<Operation *> twin : twins)
        if (twin[use]->getBlock() == first->getBlock() &&
            twin[use]->isBeforeInBlock(earliest))
          earliest = twin[use];
      ThreadBuilder at(earliest, b.target);
      Value count = counter.advance(at);
      for (ArrayRef<Operation *> twin : twins) {
        if (twin[use]->getBlock() == first->getBlock()) {
          counts[twin[use]] = count;
          continue;
        }
        // Unpinned, its stage and parity would be kept from the test on.
        at.setInsertionPoint(twin[use]);
        counts[twin[use]] = at(pin(at, counter.get(at))[0]) - 1;
      }
    }
    llvm::erase_if(pending, isTwin);
  }
}

LogicalResult Channels::initialize(ThreadBuilder &b, LaunchOp launch,
                                   SharedMemory &memory) {
  this->launch = launch;
  auto ops = llvm::to_vector(launch.getBody()->getOps<ChannelOp>());
  if (ops.empty())
    return success();
  // The swizzle repeats every 1024 bytes. Panels go first, to waste none.
  auto getAlignment = [](ChannelOp op) -> int64_t {
    auto tile = dyn_cast<VectorType>(op.getType().getPayload());
    return tile && tile.getRank() == 2 ? 1024 : 128;
  };
  // A product reads a row of one chunk twice. compute-sanitizer takes that for
  // a tile of twice the size, so such a tile must not come last.
  auto getRank = [&](ChannelOp op) {
    auto tile = dyn_cast<VectorType>(op.getType().getPayload());
    return std::pair(-getAlignment(op),
                     !tile || getPanelRowBytes(tile) != kChunkBytes);
  };
  llvm::sort(ops, [&](ChannelOp first, ChannelOp second) {
    if (getRank(first) != getRank(second))
      return getRank(first) < getRank(second);
    return first->isBeforeInBlock(second);
  });

  hosts = findHosts(launch);
  SmallVector<int64_t> arrivals;
  for (ChannelOp op : ops) {
    if (failed(verifyChannel(op)))
      return failure();
    int64_t stages = op.getType().getStages(), alignment = getAlignment(op);
    int64_t bytes =
        llvm::divideCeilSigned(getSharedBytes(getStoredType(op)), alignment) *
        alignment;
    int64_t copies = countCopies(op);
    channels[op] = {stages, memory.allocate(stages * bytes, alignment), bytes,
                    std::ssize(arrivals), copies};
    for (int64_t copy = 0; copy < copies && !hosts.contains(op); ++copy)
      for (int64_t count :
           {countArrivals<FetchOp, SendOp, PostOp, HandOverOp>(op, b.target),
            countArrivals<ReceiveOp, TakeOp, TakeOverOp>(op, b.target)})
        arrivals.append(stages, count / copies);
  }
  for (auto [rider, host] : hosts) {
    Channel &channel = channels[rider];
    channel.firstBarrier = channels.at(host).firstBarrier;
    for (int64_t stage = 0; stage < channel.stages; ++stage)
      ++arrivals[channel.firstBarrier + stage];
  }

  countPayloads(b);

  // The upstream op would make them static, and the alignment of the memory
  // after them would waste most of a KiB.
  constexpr int64_t kBarrierBytes = sizeof(int64_t);
  int64_t count = std::ssize(arrivals);
  Value cells = SharedMemory::view(
      b, b.i32(memory.allocate(count * kBarrierBytes, kBarrierBytes)), count,
      b.getI64Type());
  Type group = b.getType<nvgpu::MBarrierGroupType>(
      b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup),
      static_cast<unsigned>(count));
  barriers = UnrealizedConversionCastOp::create(b, group, cells).getResult(0);
  buildWhen(b, b.getThread().eq(0), [&] {
    for (int64_t i = 0; i < count; ++i) {
      Value expected = Expr::index(b, arrivals[i]);
      nvgpu::MBarrierInitOp::create(b, barriers, expected, Expr::index(b, i),
                                    Value());
    }
    NVVM::FenceMbarrierInitOp::create(b);
  });
  NVVM::BarrierOp::create(b);
  return success();
}

bool Channels::rides(Operation *op) const {
  if (auto release = dyn_cast<ReleaseOp>(op))
    op = release.getSlot().getDefiningOp();
  return isa<FetchOp, ReceiveOp>(op) && hosts.contains(op->getOperand(0));
}

Channels::Stage Channels::acquire(ThreadBuilder &b, Operation *op) {
  const Channel &channel = channels.at(op->getOperand(0));
  bool writes = isWriter(op);
  Expr count = b(counts.at(op));
  Expr index = count % channel.stages;
  Expr full = index + channel.firstBarrier;
  if (channel.copies > 1)
    full = full + getSlab(b, op->getParentOfType<RoleOp>(), channel.copies) *
                      (2 * channel.stages);
  Stage stage{index * channel.stageBytes + channel.offset, full.toIndex(),
              (full + channel.stages).toIndex()};
  if (rides(op))
    return stage;
  // The writer waits for the round before, which at first counts as complete.
  Value parity = (count / channel.stages + writes).to(b.getI1Type());
  constexpr int64_t kSuspendNanoseconds = 10'000'000;
  nvgpu::MBarrierTryWaitParityOp::create(b, barriers, parity,
                                         Expr::index(b, kSuspendNanoseconds),
                                         writes ? stage.empty : stage.full);
  return stage;
}

void Channels::arrive(ThreadBuilder &b, Operation *op, Value barrier) {
  if (op->getParentOfType<RoleOp>().getGroups() == 0) {
    nvgpu::MBarrierArriveOp::create(b, barriers, barrier);
    return;
  }
  // The upstream op has no predicate, and across a branch LLVM would sink
  // vector work out of the shadow of the products.
  Value address =
      nvgpu::MBarrierGetOp::create(b, b.getI32Type(), barriers, barrier);
  NVVM::InlinePtxOp::create(
      b, TypeRange(), address, ValueRange(),
      "mbarrier.arrive.shared.b64 _, [{$r0}];",
      NVVM::ElectSyncOp::create(b, b.getI1Type(), Value()));
}

void Channels::commit(ThreadBuilder &b, Value barrier) {
  Value address =
      nvgpu::MBarrierGetOp::create(b, b.getI32Type(), barriers, barrier);
  NVVM::Tcgen05CommitOp::create(b, SharedMemory::toPointer(b, address),
                                /*multicastMask=*/Value());
}

Expr Channels::getOffset(ThreadBuilder &b, Value slot) const {
  return b(slots.at(slot).offset);
}

LogicalResult Channels::lower(ThreadBuilder &b, FetchOp op) {
  constexpr int64_t kLargestBox = 256;
  if (op->getParentOfType<RoleOp>().getGroups() != 0)
    return op.emitOpError("must stand in a role of one thread");
  auto tile = cast<VectorType>(getStoredType(op.getChannel()));
  int64_t bytes = getSharedBytes(tile), rowBytes = getPanelRowBytes(tile);
  int64_t panelBytes = rowBytes ? tile.getDimSize(0) * rowBytes : bytes;
  int64_t panelColumns = getNarrowPanelColumns(op.getChannel());
  if (!panelColumns)
    panelColumns = rowBytes * 8 / tile.getElementTypeBitWidth();
  if (*llvm::max_element(op.getBox().drop_back(rowBytes ? 1 : 0)) > kLargestBox)
    return op.emitOpError("has a box beyond the copy engine's ") << kLargestBox;

  Stage stage = acquire(b, op);
  // LLVM would keep each panel's constant address in a register of its own.
  if (op.getChannel().getType().getStages() == 1)
    stage.offset = pin(b, stage.offset)[0];
  nvgpu::MBarrierArriveExpectTxOp::create(b, barriers, Expr::index(b, bytes),
                                          stage.full, Value());
  auto copy = [&](Value buffer, ValueRange indices, ArrayRef<int64_t> box,
                  Expr offset) {
    for (int64_t panel = 0; panel < bytes / panelBytes; ++panel) {
      auto [descriptor, destination] = getCopyOperands(
          b, launch, buffer, box, rowBytes, offset + panel * panelBytes);
      nvgpu::TmaAsyncLoadOp::create(
          b, destination, barriers, descriptor,
          getCopyCoordinates(b, indices, panel * panelColumns), stage.full,
          Value(), Value());
    }
  };
  auto view = op.getBuffer().getDefiningOp<PagedOp>();
  if (!view) {
    copy(op.getBuffer(), op.getIndices(), op.getBox(), b(stage.offset));
    return success();
  }
  copyPageRuns(b, op, view, [&](ValueRange indices, Expr first, int64_t rows) {
    SmallVector<int64_t> box(op.getBox());
    box[box.size() - 2] = rows;
    copy(view.getPool(), indices, box, first * rowBytes + stage.offset);
  });
  return success();
}

/// Calls `visit` with the pointer to each block that this warp holds of a tile,
/// in register order. The tile must be laid out like a product's result.
static LogicalResult forEachBlock(ThreadBuilder &b, Operation *op,
                                  Value channel, const Layout &layout,
                                  Expr offset,
                                  function_ref<void(Value)> visit) {
  auto groups = static_cast<int64_t>(op->getParentOfType<RoleOp>().getGroups());
  SmallVector<int64_t> shape = layout.getShape();
  if (shape.size() != 2 ||
      layout != getProductLayout(b.target, groups, shape) ||
      shape[1] / layout.count(Unit::Warp, 1) % kBlockSize != 0)
    return op->emitOpError("needs a product's layout, with a multiple of ")
           << kBlockSize << " columns in each warp";
  Expr row = b.getOffset(layout, 0, Unit::Warp, b.getWarp());
  Expr column = b.getOffset(layout, 1, Unit::Warp, b.getWarp());
  for (int64_t reg = 0; reg < layout.count(Unit::Register); reg += 8) {
    Expr blockRow = row + layout.getOffset(0, Unit::Register, reg);
    Expr blockColumn = column + layout.getOffset(1, Unit::Register, reg);
    if (int64_t narrow = getNarrowPanelColumns(channel))
      blockColumn = blockColumn / narrow * kPanelColumns + blockColumn % narrow;
    visit(getBlockPointer(b, offset, shape[0], blockRow, blockColumn));
  }
  return success();
}

LogicalResult Channels::lower(ThreadBuilder &b, SendOp op) {
  // A wait would cut the vector work in two. Behind a product it is free.
  Operation *place = op, *count = counts.at(op).getDefiningOp();
  auto isQuiet = [&](Operation *other) {
    return !isa<TileDialect>(other->getDialect()) || rides(other) ||
           isa<AwaitOp, ReadOp, AnyOp, SharedMemoryOp>(other);
  };
  for (Operation *earlier = op->getPrevNode();
       earlier && earlier != count &&
       llvm::all_of(collectOps<Operation *>(earlier), isQuiet);
       earlier = earlier->getPrevNode())
    place = earlier;
  ThreadBuilder early(place, b.target);
  Stage stage = acquire(early, op);
  Layout layout = op.getLayout()->getValue();
  auto tile = cast<VectorType>(op.getChannel().getType().getPayload());
  if (isFloat8(tile) && b.target.getGroupInstruction().transposesFloat8) {
    storeRows(b, op.getTile(), layout, tile, b(stage.offset));
  } else if (isFloat8(tile)) {
    if (layout.getShape()[1] / layout.count(Unit::Warp, 1) % 32 != 0)
      return op.emitOpError("needs a multiple of 32 columns in each warp");
    storeTransposed(b, op.getTile(), layout, tile, b(stage.offset));
  } else if (hasRuns(layout)) {
    storeRuns(b, op.getTile(), layout, b(stage.offset));
  } else {
    Values registers = packRegisters(b, op.getTile());
    ArrayRef<Value> rest = registers;
    auto store = [&](Value pointer) {
      storeBlock(b, pointer, rest.take_front(4));
      rest = rest.drop_front(4);
    };
    if (failed(forEachBlock(b, op, op.getChannel(), layout, b(stage.offset),
                            store)))
      return failure();
  }
  publishStores(b);
  arrive(b, op, stage.full);
  return success();
}

LogicalResult Channels::lower(ThreadBuilder &b, ReceiveOp op) {
  slots[op] = acquire(b, op);
  return success();
}

LogicalResult Channels::lower(ThreadBuilder &b, ReadOp op) {
  Layout layout = op.getLayoutAttr().getValue();
  Expr offset = getOffset(b, op.getSlot());
  Type element = op.getType().getElementType();
  Value channel = op.getSlot().getDefiningOp<ReceiveOp>().getChannel();
  if (layout.getRank() == 2 && isFloat8(element)) {
    if (!hasRuns(layout) || getPanelRowBytes(cast<VectorType>(
                                getStoredType(channel))) != kPanelRowBytes)
      return op.emitOpError("can bring FP8 into registers only to widen it");
    op.replaceAllUsesWith(loadRuns(b, layout, element, offset));
    return success();
  }
  Values parts;
  if (layout.getRank() == 1) {
    Value tile = SharedMemory::view(b, offset, layout.getShape(), element);
    int64_t width = std::gcd(layout.getContiguity(), 4);
    Expr origin = b.getOrigin(layout, 0);
    for (int64_t reg = 0; reg < layout.count(Unit::Register); reg += width)
      parts.append(b.toElements(vector::LoadOp::create(
          b, VectorType::get(width, element), tile,
          (origin + layout.getOffset(0, Unit::Register, reg)).toIndex(),
          /*nontemporal=*/false,
          llvm::Align(width * element.getIntOrFloatBitWidth() / 8))));
  } else if (failed(forEachBlock(b, op, channel, layout, offset,
                                 [&](Value pointer) {
                                   parts.append(loadBlock(b, pointer));
                                 }))) {
    return failure();
  }
  op.replaceAllUsesWith(
      b.createOrFold<vector::BitCastOp>(op.getType(), b.fromElements(parts)));
  return success();
}

LogicalResult Channels::lower(ThreadBuilder &b, ReleaseOp op) {
  if (llvm::any_of(op.getSlot().getUsers(), llvm::IsaPred<MultiplyOp>)) {
    commit(b, slots.at(op.getSlot()).empty);
    return success();
  }
  if (rides(op))
    return success();
  // One lane speaks for the warp, so the others' reads must be over.
  if (llvm::any_of(op.getSlot().getUsers(), llvm::IsaPred<ReadOp>) ||
      llvm::is_contained(llvm::make_second_range(hosts),
                         op.getSlot().getDefiningOp()->getOperand(0)))
    synchronizeWarp(b);
  arrive(b, op, slots.at(op.getSlot()).empty);
  return success();
}

LogicalResult Channels::lower(ThreadBuilder &b, PostOp op) {
  Stage stage = acquire(b, op);
  int64_t count = std::ssize(op.getValues());
  Value cells = SharedMemory::view(b, stage.offset, count, b.getI32Type());
  for (int64_t i = 0; i < count; ++i)
    memref::StoreOp::create(b, op.getValues()[i], cells, Expr::index(b, i));
  arrive(b, op, stage.full);
  return success();
}

LogicalResult Channels::lower(ThreadBuilder &b, TakeOp op) {
  Stage stage = acquire(b, op);
  Value cells =
      SharedMemory::view(b, stage.offset, op.getNumResults(), b.getI32Type());
  for (OpResult result : op.getResults())
    result.replaceAllUsesWith(memref::LoadOp::create(
        b, cells, Expr::index(b, result.getResultNumber())));
  if (op->getParentOfType<RoleOp>().getGroups() != 0)
    synchronizeWarp(b);
  arrive(b, op, stage.empty);
  return success();
}

LogicalResult Channels::lower(ThreadBuilder &b, HandOverOp op) {
  Stage stage = acquire(b, op);
  if (op.getIssuer()) {
    commit(b, stage.full);
    return success();
  }
  fenceBeforeArrival(b);
  synchronizeWarp(b);
  arrive(b, op, stage.full);
  return success();
}

LogicalResult Channels::lower(ThreadBuilder &b, TakeOverOp op) {
  Stage stage = acquire(b, op);
  fenceAfterWait(b);
  if (!op.getIssuer())
    synchronizeWarp(b);
  arrive(b, op, stage.empty);
  return success();
}
