//===- StageBoxes.cpp - When and where warps copy their boxes -------------===//

#include "StageBoxes.h"

#include "WarpBoxes.h"
#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

//===----------------------------------------------------------------------===//
// The scalars of a step
//===----------------------------------------------------------------------===//

/// The innermost block around `op` that waits for operands, or that is no side
/// of a branch.
static Block *findStep(Operation *op) {
  Block *block = op->getBlock();
  while (isa<scf::IfOp>(block->getParentOp()) &&
         llvm::none_of(
             *block,
             llvm::IsaPred<ReceiveOp, TakeOverOp, nvgpu::DeviceAsyncWaitOp>))
    block = block->getParentOp()->getBlock();
  return block;
}

static SetVector<Value> getInputs(Operation *op) {
  SetVector<Value> inputs(op->operand_begin(), op->operand_end());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

static bool isScalarCode(Operation *root) {
  WalkResult search = root->walk([](Operation *op) {
    return WalkResult(
        failure(isa<TileDialect>(op->getDialect()) ||
                hasEffect<MemoryEffects::Write>(op) ||
                llvm::any_of(op->getResultTypes(), llvm::IsaPred<VectorType>)));
  });
  return !search.wasInterrupted();
}

/// Whether `value` can be computed anew before `step` gets to it.
static bool isForeseeable(Value value, Block *step) {
  auto loop = dyn_cast<scf::ForOp>(step->getParentOp());
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i) {
    Value source = sources[i];
    Operation *op = source.getDefiningOp();
    if (op && step->findAncestorOpInBlock(*op)) {
      if (!isScalarCode(op))
        return false;
      sources.insert_range(getInputs(op));
    } else if (loop && llvm::is_contained(loop.getRegionIterArgs(), source)) {
      sources.insert(
          loop.getTiedLoopYieldedValue(cast<BlockArgument>(source))->get());
    }
  }
  return true;
}

/// Computes such a value, where `known` replaces some that it follows from.
static Value foresee(OpBuilder &b, Value value, Block *step, IRMapping &known) {
  Operation *op = value.getDefiningOp();
  if (!known.contains(value) && op && step->findAncestorOpInBlock(*op)) {
    for (Value input : getInputs(op))
      foresee(b, input, step, known);
    b.clone(*op, known);
  }
  return known.lookupOrDefault(value);
}

static bool areAlike(Operation *first, Operation *second) {
  auto compare = [](Value x, Value y) {
    auto own = dyn_cast<OpResult>(x), other = dyn_cast<OpResult>(y);
    return success(x == y ||
                   (own && other &&
                    own.getResultNumber() == other.getResultNumber() &&
                    areAlike(own.getOwner(), other.getOwner())));
  };
  return OperationEquivalence::isEquivalentTo(
      first, second, compare, /*markEquivalent=*/nullptr,
      OperationEquivalence::IgnoreLocations);
}

/// The conditions under which `step` reaches `op`, and the value of each.
static SmallVector<std::pair<Value, bool>> getPath(Operation *op, Block *step) {
  SmallVector<std::pair<Value, bool>> path;
  for (; op->getBlock() != step; op = op->getParentOp()) {
    auto branch = cast<scf::IfOp>(op->getParentOp());
    path.emplace_back(branch.getCondition(),
                      op->getBlock() == branch.thenBlock());
  }
  return path;
}

static bool canStartEarly(LoadClampedOp op, Block *step) {
  auto isKnown = [&](Value value) { return isForeseeable(value, step); };
  // What a branch computes may be safe only there.
  auto isUnconditional = [&](Value value) {
    return value.getParentRegion()->isAncestor(step->getParent());
  };
  return op.getBuffer().getParentRegion()->isProperAncestor(
             step->getParent()) &&
         llvm::all_of(op.getIndices(), isKnown) &&
         llvm::all_of(getPath(op, step), [&](std::pair<Value, bool> fork) {
           return isUnconditional(fork.first) && isKnown(fork.first);
         });
}

//===----------------------------------------------------------------------===//
// Copies
//===----------------------------------------------------------------------===//

namespace {
/// A copy, with the loads that it serves: the sides of a branch may each have
/// one.
struct Copy {
  WarpBox box;
  SmallVector<LoadClampedOp, 2> loads;
  /// Within the warp's memory.
  int64_t offset;
};

/// Each warp has one stretch of memory, which steps and stores use in turn.
class Staging {
public:
  Staging(LaunchOp launch, const Target &target, int64_t spareBytes)
      : target(target),
        warps(launch.getScheduleAttr().getGroups() * target.warpsPerGroup),
        room(spareBytes / warps / kAlignment * kAlignment) {}

  /// Each returns whether the access goes through shared memory.
  bool add(LoadClampedOp op);
  bool add(StoreOp op);
  void lower(SharedMemory &memory);

  static constexpr int64_t kAlignment = 16;

private:
  bool reserve(int64_t end);
  Expr getHome(ThreadBuilder &b, int64_t offset) const;
  void start(ThreadBuilder &b, Block *step, IRMapping &known) const;
  void startAhead(scf::ForOp loop) const;

  const Target &target;
  int64_t warps, room, warpBytes = 0, base = 0;
  llvm::MapVector<Block *, SmallVector<Copy, 1>> steps;
  SmallVector<std::pair<StoreOp, WarpBox>, 2> stores;
};
} // namespace

bool Staging::reserve(int64_t end) {
  if (end <= room)
    warpBytes = std::max(warpBytes, end);
  return end <= room;
}

/// Whether another step or a store would need the memory while it holds the
/// copy for `op`.
static bool isInterrupted(LoadClampedOp op, Block *step) {
  auto end = isa<scf::ForOp>(step->getParentOp())
                 ? step->end()
                 : std::next(step->findAncestorOpInBlock(*op)->getIterator());
  WalkResult search = step->walk(step->begin(), end, [&](Operation *other) {
    return WalkResult(
        failure(isUnalignedAccess(other) &&
                (isa<StoreOp>(other) || findStep(other) != step)));
  });
  return search.wasInterrupted();
}

bool Staging::add(LoadClampedOp op) {
  Block *step = findStep(op);
  std::optional<WarpBox> box = WarpBox::match(op, target, warps);
  if (!box || !canStartEarly(op, step) || isInterrupted(op, step))
    return false;
  int64_t offset = 0;
  if (auto *found = steps.find(step); found != steps.end())
    for (Copy &copy : found->second) {
      if (areAlike(copy.loads.front(), op)) {
        copy.loads.push_back(op);
        return true;
      }
      offset += copy.box.getBytes();
    }
  if (!reserve(offset + box->getBytes()))
    return false;
  steps[step].push_back({*box, {op}, offset});
  return true;
}

bool Staging::add(StoreOp op) {
  std::optional<WarpBox> box = WarpBox::match(op, target, warps);
  if (!box || !reserve(box->getBytes()))
    return false;
  stores.emplace_back(op, *box);
  return true;
}

Expr Staging::getHome(ThreadBuilder &b, int64_t offset) const {
  return SharedMemory::getAddress(b, b.getWarp() * warpBytes + (base + offset));
}

/// Starts just the copies that the step will wait for.
void Staging::start(ThreadBuilder &b, Block *step, IRMapping &known) const {
  synchronizeWarp(b);
  for (const Copy &copy : steps.find(step)->second) {
    Expr isNeeded(b, b.getI1Type(), 0);
    for (LoadClampedOp load : copy.loads) {
      Expr isReached = isNeeded.like(1);
      for (auto [condition, holds] : getPath(load, step))
        isReached = b(foresee(b, condition, step, known)).eq(holds) & isReached;
      isNeeded = isReached | isNeeded;
    }
    buildWhen(b, isNeeded, [&] {
      IRMapping inside = known;
      LoadClampedOp load = copy.loads.front();
      Values origin = llvm::map_to_vector<6>(load.getIndices(), [&](Value i) {
        return foresee(b, i, step, inside);
      });
      copy.box.startCopy(b, load, origin, getHome(b, copy.offset));
    });
  }
}

void Staging::startAhead(scf::ForOp loop) const {
  Block *step = loop.getBody();
  auto startIfInRange = [&](ThreadBuilder &b, Expr number,
                            function_ref<Value(BlockArgument)> getCarried) {
    buildWhen(b, number < loop.getUpperBound(), [&] {
      IRMapping known;
      known.map(loop.getInductionVar(), number);
      for (BlockArgument carried : loop.getRegionIterArgs())
        if (carried.getType().isIntOrIndex() && isForeseeable(carried, step))
          known.map(carried, getCarried(carried));
      start(b, step, known);
    });
  };
  ThreadBuilder b(loop, target);
  startIfInRange(b, b(loop.getLowerBound()), [&](BlockArgument carried) {
    return loop.getTiedLoopInit(carried)->get();
  });

  // The memory is free after the last load. Its elements are used up first, and
  // products are started, so that neither registers nor the matrix unit wait.
  Operation *last = &step->front();
  for (const Copy &copy : steps.find(step)->second)
    for (LoadClampedOp load : copy.loads)
      if (Operation *op = step->findAncestorOpInBlock(*load);
          last->isBeforeInBlock(op))
        last = op;
  b.setInsertionPoint(&*std::find_if(
      std::next(last->getIterator()), step->end(), [](Operation &op) {
        return op.getNumRegions() > 0 ||
               isa<AwaitOp, TakeOverOp, gpu::BarrierOp, scf::YieldOp>(op);
      }));
  IRMapping current;
  startIfInRange(b, b(loop.getInductionVar()) + loop.getStep(),
                 [&](BlockArgument carried) {
                   Value next = loop.getTiedLoopYieldedValue(carried)->get();
                   return foresee(b, next, step, current);
                 });
}

/// A synchronous step has waited for all copies once it has its operands.
/// Another wait would hold it up until it has the next step's too.
static void awaitCopies(ThreadBuilder &b, LoadClampedOp op, Block *step) {
  if (std::any_of(step->begin(),
                  step->findAncestorOpInBlock(*op)->getIterator(),
                  llvm::IsaPred<nvgpu::DeviceAsyncWaitOp>))
    return;
  NVVM::CpAsyncCommitGroupOp::create(b);
  NVVM::CpAsyncWaitGroupOp::create(b, 0);
}

void Staging::lower(SharedMemory &memory) {
  if (warpBytes == 0)
    return;
  base = memory.allocate(warps * warpBytes, kAlignment);
  for (Block *step : steps.keys()) {
    if (auto loop = dyn_cast<scf::ForOp>(step->getParentOp())) {
      startAhead(loop);
      continue;
    }
    ThreadBuilder b(&step->front(), target);
    IRMapping known;
    start(b, step, known);
  }
  for (auto &[step, copies] : steps)
    for (const Copy &copy : copies)
      for (LoadClampedOp load : copy.loads) {
        ThreadBuilder b(load, target);
        awaitCopies(b, load, step);
        load.replaceAllUsesWith(
            copy.box.read(b, load, getHome(b, copy.offset)));
        load.erase();
      }
  for (auto &[store, box] : stores) {
    ThreadBuilder b(store, target);
    box.store(b, store, getHome(b, 0));
    store.erase();
  }
}

void tile::lowerUnalignedAccesses(LaunchOp launch, const Target &target,
                                  SharedMemory &memory, int64_t limit) {
  if (!launch.getSchedule())
    return;
  Staging staging(launch, target, limit - memory.size());
  for (LoadClampedOp op : collectOps<LoadClampedOp>(launch)) {
    if (!isUnalignedAccess(op) || staging.add(op))
      continue;
    ThreadBuilder b(op, target);
    op.replaceAllUsesWith(loadDirectly(b, op, op.getLayoutAttr().getValue()));
    op.erase();
  }
  for (StoreOp op : collectOps<StoreOp>(launch)) {
    if (!isUnalignedAccess(op) || staging.add(op))
      continue;
    ThreadBuilder b(op, target);
    storeDirectly(b, op, op.getLayoutAttr().getValue());
    op.erase();
  }
  staging.lower(memory);
}
