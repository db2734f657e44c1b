//===- Roles.cpp - Roles as branches on the warp --------------------------===//

#include "Roles.h"

#include "Pins.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;
using NVVM::SetMaxRegisterAction;

static constexpr int64_t kRegisterFile = 65536, kMostRegisters = 255,
                         kRegisterStep = 8;

/// The last of the named barriers; turns take the first ones.
static constexpr int64_t kRoleBarrier = 15;

/// What each thread has at its start, if a processor runs so many.
static int64_t getEntryRegisters(int64_t threads) {
  return std::min(kRegisterFile / threads / kRegisterStep * kRegisterStep,
                  kMostRegisters);
}

static void inlineRole(ThreadBuilder &b, RoleOp role) {
  role.walk([&](Operation *op) {
    if (isa<scf::ForOp, scf::WhileOp>(op))
      pinInvariants(b, op->getRegions().back());
  });
  for (auto barrier : collectOps<gpu::BarrierOp>(role)) {
    ThreadBuilder at(barrier, b.target);
    auto groups = static_cast<int64_t>(role.getGroups());
    NVVM::BarrierOp::create(at, Type(), at.i32(kRoleBarrier),
                            at.i32(groups * b.target.getThreadsPerGroup()),
                            nullptr, Value());
    barrier.erase();
  }
  b.getInsertionBlock()->getOperations().splice(
      b.getInsertionPoint(), role.getBody()->getOperations());
  role.erase();
}

LogicalResult tile::lowerRoles(ThreadBuilder &b, LaunchOp launch,
                               function_ref<void()> finish) {
  b.setInsertionPointToEnd(launch.getBody());
  auto roles = llvm::to_vector(launch.getBody()->getOps<RoleOp>());
  if (roles.empty()) {
    finish();
    return success();
  }
  SmallVector<RoleOp> single, whole;
  for (RoleOp role : roles)
    (role.getGroups() == 0 ? single : whole).push_back(role);
  auto getThreads = [](RoleOp role) {
    return static_cast<int64_t>(role.getSlabs());
  };
  if (whole.size() != 1 || single.empty() ||
      llvm::sum_of(llvm::map_range(single, getThreads)) >
          b.target.warpsPerGroup)
    return launch.emitOpError("needs one role of whole groups, and 1 to ")
           << b.target.warpsPerGroup << " roles of one thread";

  // The single threads share a group, which gives up registers to the others.
  auto groups = static_cast<int64_t>(whole.front().getGroups());
  int64_t entry =
      getEntryRegisters((groups + 1) * b.target.getThreadsPerGroup() *
                        launch.getScheduleAttr().getBlocks());
  int64_t pool = entry * (groups + 1);
  int64_t raised = (pool - launch.getScheduleAttr().getLoaderRegisters()) /
                   groups / kRegisterStep * kRegisterStep;
  if (entry < kMostRegisters && raised < entry)
    return launch.emitOpError("has 'loader_registers' beyond the ")
           << entry << " that each of its threads starts with";
  // ptxas honours setmaxnreg only if it knows the count at the start.
  if (entry < kMostRegisters)
    launch->setDiscardableAttr(
        NVVM::NVVMDialect::getMaxnregAttrName(),
        b.getI32IntegerAttr(static_cast<int32_t>(entry)));
  auto setRegisters = [&](int64_t count, SetMaxRegisterAction action) {
    if (entry < kMostRegisters)
      NVVM::SetMaxRegisterOp::create(b, count, action);
  };

  int64_t warps = groups * b.target.warpsPerGroup;
  auto branch =
      scf::IfOp::create(b, b.getWarp() < warps, /*withElseRegion=*/true);
  b.setInsertionPoint(branch.thenYield());
  setRegisters(raised, SetMaxRegisterAction::increase);
  inlineRole(b, whole.front());
  finish();

  b.setInsertionPoint(branch.elseYield());
  setRegisters(pool - raised * groups, SetMaxRegisterAction::decrease);
  for (RoleOp role : single) {
    warps += getThreads(role);
    branch = scf::IfOp::create(b, b.getWarp() < warps, /*withElseRegion=*/true);
    b.setInsertionPoint(branch.thenYield());
    buildWhen(b, NVVM::ElectSyncOp::create(b, b.getI1Type(), Value()),
              [&] { inlineRole(b, role); });
    b.setInsertionPoint(branch.elseYield());
  }
  return success();
}

Expr tile::getSlab(ThreadBuilder &b, RoleOp role, int64_t slabs) {
  // A scalar role's threads are those of consecutive warps.
  return role.getGroups() == 0 ? b.getWarp() % slabs
                               : b.getGroup() / (role.getGroups() / slabs);
}

// Each group has a named barrier, on which it meets the group before it.
// Barrier 0 is the whole block's.

static void giveTurn(ThreadBuilder &b, Expr group) {
  Value barrier = group + 1;
  NVVM::BarrierArriveOp::create(b, barrier,
                                b.i32(2 * b.target.getThreadsPerGroup()));
}

void tile::lower(ThreadBuilder &b, TakeTurnOp op) {
  Value barrier = b.getGroup() + 1;
  NVVM::BarrierOp::create(b, Type(), barrier,
                          b.i32(2 * b.target.getThreadsPerGroup()), nullptr,
                          Value());

  auto role = op->getParentOfType<RoleOp>();
  TakeTurnOp first;
  role.walk([&](TakeTurnOp take) { first = first ? first : take; });
  if (op != first)
    return;
  b.setInsertionPointToStart(role.getBody());
  buildWhen(b, b.getGroup().eq(role.getGroups() - 1),
            [&] { giveTurn(b, b.i32(0)); });
}

void tile::lower(ThreadBuilder &b, PassTurnOp op) {
  giveTurn(b, (b.getGroup() + 1) % op->getParentOfType<RoleOp>().getGroups());
}
