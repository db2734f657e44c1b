//===- TileToSimulator.cpp - Roles as threads -----------------------------===//

#include "attn/Conversion/TileToSimulator/Passes.h"
#include "attn/Dialect/Tile/IR/BoxOps.h"
#include "attn/Dialect/Tile/IR/IndexedOps.h"
#include "attn/Dialect/Tile/IR/PartOps.h"
#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_CONVERTTILETOSIMULATORPASS
#include "attn/Conversion/TileToSimulator/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

static constexpr int64_t kMaxThreads = 64;

/// The threads that run `op`, a role or an op in one.
static int64_t countThreads(Operation *op) {
  auto role =
      isa<RoleOp>(op) ? cast<RoleOp>(op) : op->getParentOfType<RoleOp>();
  return std::clamp<int64_t>(static_cast<int64_t>(role.getGroups()), 1,
                             kMaxThreads + 1);
}

static bool usesChannels(Operation *op) {
  return isa<FetchOp, SendOp, ReceiveOp, ReadOp, ReleaseOp, PostOp, TakeOp,
             ProductOp, AwaitOp, TakeTurnOp, PassTurnOp>(op);
}

static LogicalResult verifySimulable(Operation *op) {
  auto role = op->getParentOfType<RoleOp>();
  if (op->getAttrOfType<LayoutAttr>("layout"))
    return op->emitOpError("is distributed, which is too late to simulate");
  if (isa<AreaOp>(op))
    return op->emitError("the simulator has no tensor memory");
  if (!role && !isa<ChannelOp, RoleOp>(op) && !wouldOpBeTriviallyDead(op) &&
      !op->hasTrait<OpTrait::IsTerminator>())
    return op->emitOpError("has an effect outside the launch's roles");
  if (isa<memref::AtomicRMWOp, memref::GenericAtomicRMWOp>(op) &&
      countThreads(op) > 1)
    return op->emitOpError("would run once in each group of its role");
  auto isHandle = llvm::IsaPred<ChannelType, SlotType, FutureType>;
  if (!usesChannels(op) && llvm::any_of(op->getOperandTypes(), isHandle))
    return op->emitOpError("passes on a channel, a slot or a future");
  if (!role && usesChannels(op))
    return op->emitOpError("stands outside the launch's roles");
  return success();
}

namespace {
class Simulation {
public:
  explicit Simulation(LaunchOp launch)
      : launch(launch), b(launch.getLoc(), launch) {}

  LogicalResult convert();

private:
  struct Channel {
    Value number;
    /// A workspace with the stage as its first dimension.
    Value stages;
  };
  /// A payload, by its position in the channel's whole sequence.
  struct Slot {
    Value channel, ticket;
  };

  Expr hook(StringRef name, ValueRange arguments, const Twine &note);
  /// A hook whose note is the current location.
  Expr hook(StringRef name, ValueRange arguments = {});
  Expr hook(StringRef name, Slot slot) {
    return hook(name, ValueRange{channels[slot.channel].number, slot.ticket});
  }

  LogicalResult declare(ChannelOp op);
  void convert(RoleOp role, int64_t firstThread);
  void convert(Operation *op);

  Expr getStage(Slot slot);
  Slot receive(Value channel);
  void send(Value channel, function_ref<void(Slot)> write);
  void sendTile(Value channel, function_ref<Value()> getTile);
  Value read(Value slot);
  Value multiply(ProductOp op);

  LaunchOp launch;
  ImplicitLocOpBuilder b;
  DenseMap<Value, Channel> channels;
  DenseMap<Value, Slot> slots;
  /// Of the role being converted.
  Value isFirstGroup;
};
} // namespace

Expr Simulation::hook(StringRef name, ValueRange arguments, const Twine &note) {
  return {b, HookOp::create(b, b.getI32Type(), name, note.str(), arguments)};
}

Expr Simulation::hook(StringRef name, ValueRange arguments) {
  auto loc = b.getLoc()->findInstanceOf<FileLineColLoc>();
  return hook(name, arguments,
              loc ? loc.getFilename().strref() + ":" + Twine(loc.getLine())
                  : "an unknown place");
}

LogicalResult Simulation::declare(ChannelOp op) {
  DenseSet<Operation *> writers, readers;
  for (Operation *user : op->getUsers())
    (isa<ReceiveOp, TakeOp>(user) ? readers : writers)
        .insert(user->getParentOfType<RoleOp>());
  if (writers.size() > 1)
    return op.emitOpError("is written by several roles");

  ChannelType type = op.getType();
  SmallVector<int64_t> shape = {type.getStages()};
  Type element = b.getI32Type();
  if (auto tile = dyn_cast<VectorType>(type.getPayload())) {
    llvm::append_range(shape, tile.getShape());
    element = tile.getElementType();
  } else {
    shape.push_back(
        static_cast<int64_t>(cast<TupleType>(type.getPayload()).size()));
  }
  b.setInsertionPoint(launch);
  Value stages = WorkspaceOp::create(b, MemRefType::get(shape, element),
                                     ValueRange(), /*zeroed=*/false);

  b.setInsertionPoint(op);
  auto count = [&](const DenseSet<Operation *> &roles) {
    // A missing side is one that never comes.
    return Expr::i32(
        b, std::max<int64_t>(llvm::sum_of(llvm::map_range(roles, countThreads)),
                             1));
  };
  Value number = hook(
      "channel",
      {Expr::i32(b, type.getStages()), count(writers), count(readers)},
      llvm::formatv("channel {0} of {1}", channels.size(), type.getPayload()));
  channels[op] = {number, stages};
  return success();
}

Expr Simulation::getStage(Slot slot) {
  return Expr(b, slot.ticket) %
         cast<ChannelType>(slot.channel.getType()).getStages();
}

Simulation::Slot Simulation::receive(Value channel) {
  return {channel, hook("receive", channels[channel].number)};
}

void Simulation::send(Value channel, function_ref<void(Slot)> write) {
  Slot slot{channel, hook("reserve", channels[channel].number)};
  buildWhen(b, isFirstGroup, [&] { write(slot); });
  hook("publish", slot);
}

/// The indices and the box of a whole stage.
static std::pair<Values, SmallVector<int64_t>> getBox(Expr stage,
                                                      VectorType tile) {
  Values indices(tile.getRank() + 1, stage.like(0));
  indices.front() = stage;
  SmallVector<int64_t> box = {1};
  llvm::append_range(box, tile.getShape());
  return {indices, box};
}

void Simulation::sendTile(Value channel, function_ref<Value()> getTile) {
  send(channel, [&](Slot slot) {
    Value tile = getTile();
    auto [indices, box] =
        getBox(getStage(slot), cast<VectorType>(tile.getType()));
    StoreOp::create(b, tile, channels[channel].stages, indices, box);
  });
}

Value Simulation::read(Value value) {
  auto type = dyn_cast<SlotType>(value.getType());
  if (!type)
    return value;
  Slot slot = slots[value];
  hook("read", slot);
  auto [indices, box] = getBox(getStage(slot), type.getTile());
  return LoadOp::create(b, type.getTile(), channels[slot.channel].stages,
                        indices, box);
}

Value Simulation::multiply(ProductOp op) {
  AffineExpr m, n, k;
  bindDims(b.getContext(), m, n, k);
  auto order = [](AffineExpr first, AffineExpr second, bool isTransposed) {
    return isTransposed ? SmallVector{second, first}
                        : SmallVector{first, second};
  };
  Value lhs = read(op.getLhs());
  Value rhs = read(op.getRhs());
  if (getElementTypeOrSelf(lhs) != getElementTypeOrSelf(rhs))
    for (Value *operand : {&lhs, &rhs})
      *operand = Expr(b, *operand).to(b.getF32Type());
  for (Operation *user :
       llvm::make_early_inc_range(op->user_begin()->getUsers()))
    if (auto sums = dyn_cast<LhsSumsOp>(user)) {
      bool isTransposed = op.getTransposeLhs();
      sums.replaceAllUsesWith(
          vector::MultiDimReductionOp::create(
              b, Expr(b, lhs).to(b.getF32Type()), Expr(b, sums.getType(), 0),
              {isTransposed, !isTransposed}, vector::CombiningKind::ADD)
              .getResult());
      sums.erase();
    }
  Value acc = op.getEarlier() ? multiply(op.getEarlier()) : op.getAcc();
  using enum vector::IteratorType;
  return vector::ContractionOp::create(
      b, lhs, rhs, acc ? acc : Expr(b, op.getType().getValue(), 0),
      {order(m, k, op.getTransposeLhs()),
       order(k, n, op.getTransposeRhs()),
       {m, n}},
      {parallel, parallel, reduction});
}

void Simulation::convert(Operation *op) {
  b.setInsertionPoint(op);
  b.setLoc(op->getLoc());
  auto getPosition = [&](Slot slot, size_t i) -> Values {
    return {getStage(slot).toIndex(), Expr::index(b, static_cast<int64_t>(i))};
  };
  llvm::TypeSwitch<Operation *>(op)
      .Case([&](FetchOp op) {
        sendTile(op.getChannel(), [&] {
          return LoadOp::create(b, op.getChannel().getType().getPayload(),
                                op.getBuffer(), op.getIndices(), op.getBox());
        });
      })
      .Case([&](SendOp op) {
        sendTile(op.getChannel(), [&] { return op.getTile(); });
      })
      .Case([&](PostOp op) {
        send(op.getChannel(), [&](Slot slot) {
          for (auto [i, value] : llvm::enumerate(op.getValues()))
            memref::StoreOp::create(b, value, channels[slot.channel].stages,
                                    getPosition(slot, i));
        });
      })
      .Case([&](TakeOp op) {
        Slot slot = receive(op.getChannel());
        for (auto [i, value] : llvm::enumerate(op.getValues()))
          value.replaceAllUsesWith(memref::LoadOp::create(
              b, channels[slot.channel].stages, getPosition(slot, i)));
        hook("release", slot);
      })
      .Case([&](ReceiveOp op) { slots[op] = receive(op.getChannel()); })
      .Case([&](ReadOp op) { op.replaceAllUsesWith(read(op.getSlot())); })
      .Case([&](ReleaseOp op) { hook("release", slots[op.getSlot()]); })
      .Case([&](AwaitOp op) {
        op.replaceAllUsesWith(
            multiply(op.getFuture().getDefiningOp<ProductOp>()));
      })
      .Case([&](ProductOp op) {
        if (op->use_empty())
          hook("abandon");
      })
      .Case([&](TakeTurnOp) { hook("take_turn"); })
      .Case([&](PassTurnOp) { hook("pass_turn"); })
      .Case<StoreOp, AccumulateOp, ScatterAddOp, memref::StoreOp>(
          [&](Operation *write) {
            buildWhen(b, isFirstGroup, [&] { b.clone(*write); });
          });
}

void Simulation::convert(RoleOp role, int64_t firstThread) {
  SmallVector<Operation *> ops;
  role.walk([&](Operation *op) {
    if (usesChannels(op) ||
        isa<StoreOp, AccumulateOp, ScatterAddOp, memref::StoreOp>(op))
      ops.push_back(op);
  });
  b.setInsertionPoint(role);
  Expr group = hook(
      "role", {Expr::i32(b, firstThread), Expr::i32(b, countThreads(role))},
      role.getLabel());
  isFirstGroup = group.eq(0);
  Block *body = scf::IfOp::create(b, group >= 0).thenBlock();
  body->getOperations().splice(body->begin(), role.getBody()->getOperations());
  role.erase();
  for (Operation *op : ops)
    convert(op);
  for (Operation *op : llvm::reverse(ops))
    op->erase();
}

/// A simulated group holds whole rows, so their sums have one part.
static void joinParts(LaunchOp launch) {
  launch.walk([](PartSumsOp op) {
    ImplicitLocOpBuilder b(op.getLoc(), op);
    op.replaceAllUsesWith(vector::MultiDimReductionOp::create(
                              b, op.getTile(), Expr(b, op.getType(), 0),
                              {false, true}, vector::CombiningKind::ADD)
                              .getResult());
    op.erase();
  });
  launch.walk([](TotalOp op) {
    op.replaceAllUsesWith(op.getParts());
    op.erase();
  });
}

LogicalResult Simulation::convert() {
  joinParts(launch);
  Block *body = launch.getBody();
  auto declared = llvm::to_vector(body->getOps<ChannelOp>());
  if (body->getOps<RoleOp>().empty()) {
    if (declared.empty())
      return success();
    // Until it is split, the whole body is one role.
    b.setInsertionPointToEnd(body);
    auto role = RoleOp::create(b, "main", 1);
    Block &inside = role.getBodyRegion().emplaceBlock();
    for (Operation &op : llvm::make_early_inc_range(*body))
      if (!isa<ChannelOp, RoleOp>(op))
        op.moveBefore(&inside, inside.end());
  }
  if (body->walk([](Operation *op) { return WalkResult(verifySimulable(op)); })
          .wasInterrupted())
    return failure();
  for (ChannelOp op : declared)
    if (failed(declare(op)))
      return failure();

  int64_t threads = 0;
  for (RoleOp role : llvm::make_early_inc_range(body->getOps<RoleOp>()))
    convert(role, std::exchange(threads, threads + countThreads(role)));
  if (threads > kMaxThreads)
    return launch.emitOpError("has more than ") << kMaxThreads << " groups";
  for (ChannelOp op : declared)
    op.erase();
  launch.setThreads(threads);
  return success();
}

static void expandToGather(LoadClampedOp op) {
  ImplicitLocOpBuilder b(op.getLoc(), op);
  VectorType tile = op.getType();
  Values place(op.getBox().size());
  int64_t last = std::ssize(place) - 1, period = 1;
  for (int64_t dim = last; dim >= 0; --dim) {
    int64_t along = dim == last ? op.getAlong() : 1 - op.getAlong();
    auto type = VectorType::get(tile.getDimSize(along), b.getI32Type());
    Expr index = Expr(b, IotaOp::create(b, type)) / period % op.getBox()[dim] +
                 op.getIndices()[dim];
    place[dim] = tile::BroadcastOp::create(
        b, tile.clone(b.getI32Type()),
        clampToBuffer(b, index, op.getBuffer(), dim), 1 - along);
    if (dim != last)
      period *= op.getBox()[dim];
  }
  op.replaceAllUsesWith(
      GatherOp::create(b, tile, op.getBuffer(), place).getResult());
  op.erase();
}

namespace {
struct ConvertTileToSimulator
    : tile::impl::ConvertTileToSimulatorPassBase<ConvertTileToSimulator> {
  using Base::Base;

  void runOnOperation() override {
    ProgramOp program = getOperation();
    program.setTarget("cpu");
    program.walk([](LoadClampedOp op) {
      if (!op.getLayout())
        expandToGather(op);
    });
    for (auto op :
         llvm::make_early_inc_range(program.getOps<ProcessorCountOp>())) {
      ImplicitLocOpBuilder b(op.getLoc(), op);
      op.replaceAllUsesWith(Expr::i32(b, std::max<int32_t>(processors, 1)));
      op.erase();
    }
    for (LaunchOp launch : program.getOps<LaunchOp>())
      if (failed(Simulation(launch).convert()))
        return signalPassFailure();
  }
};
} // namespace
