//===- Launches.cpp - Visiting a program's launches -----------------------===//

#include "attn/Dialect/Tile/Transforms/Launches.h"

#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"
#include "attn/Support/Expr.h"
#include "attn/Target/Instructions.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::attn;

/// The target as a synchronous schedule uses it. A group is one warp, with the
/// largest instruction that fits a step, and of which every warp can have its
/// own rows.
static Target getSynchronousView(Target target, tile::ScheduleAttr schedule) {
  auto heights = llvm::map_to_vector(target.getWarpInstructions().products,
                                     std::mem_fn(&MatrixInstruction::getRows));
  target.getGroupInstruction = nullptr;
  target.hasCopyEngine = target.hasSplitBarriers = false;
  target.tensorMemoryColumns = 0;
  target.warpsPerGroup = 1;
  target.rowsPerGroup = *llvm::min_element(heights);
  for (int64_t rows : heights)
    if (schedule.getRows() % (rows * schedule.getGroups()) == 0 &&
        schedule.getColumns() % rows == 0)
      target.rowsPerGroup = std::max(target.rowsPerGroup, rows);
  return target;
}

LogicalResult tile::forEachLaunch(
    ProgramOp program,
    function_ref<LogicalResult(LaunchOp, const Target &)> visit) {
  const Target *target = lookupTarget(program.getTarget());
  if (!target || target->lanesPerWarp == 0)
    return program.emitOpError("needs a GPU target, but has '")
           << program.getTarget() << "'";
  for (auto launch : llvm::to_vector(program.getBody()->getOps<LaunchOp>())) {
    ScheduleAttr schedule = launch.getScheduleAttr();
    bool synchronous = schedule && schedule.getSynchronous();
    if (schedule && !synchronous && !target->runsAsyncSchedules())
      return launch.emitOpError("needs a synchronous schedule on ")
             << target->name;
    if (failed(visit(launch, synchronous ? getSynchronousView(*target, schedule)
                                         : *target)))
      return failure();
  }
  return success();
}

LogicalResult tile::forEachProductLaunch(
    ProgramOp program,
    function_ref<LogicalResult(LaunchOp, const Target &)> visit) {
  return forEachLaunch(program, [&](LaunchOp launch, const Target &target) {
    WalkResult search = launch.walk([](Operation *op) {
      return isa<vector::ContractionOp, ProductOp, MultiplyOp>(op)
                 ? WalkResult::interrupt()
                 : WalkResult::advance();
    });
    return launch.getSchedule() && search.wasInterrupted()
               ? visit(launch, target)
               : success();
  });
}

Value tile::createChannel(LaunchOp launch, Location loc, int64_t stages,
                          Type payload) {
  OpBuilder b(&*llvm::find_if_not(*launch.getBody(), llvm::IsaPred<ChannelOp>));
  return ChannelOp::create(b, loc,
                           ChannelType::get(b.getContext(), stages, payload));
}

Operation *tile::getFirstUser(Value value) {
  Operation *first = nullptr;
  for (Operation *user : value.getUsers()) {
    user = value.getParentBlock()->findAncestorOpInBlock(*user);
    if (!first || user->isBeforeInBlock(first))
      first = user;
  }
  return first;
}

void tile::applyGuard(LaunchOp launch) {
  if (!launch.getGuard())
    return;
  Block *body = launch.getBody();
  auto b = ImplicitLocOpBuilder::atBlockBegin(launch.getLoc(), body);
  // Allocations stay at the top, where they can become registers.
  auto ops = llvm::filter_to_vector(
      llvm::make_pointer_range(*body),
      [](Operation *op) { return !isa<memref::AllocaOp>(op); });
  b.setInsertionPointToEnd(body);
  Expr guard(b, memref::LoadOp::create(b, launch.getGuard()));
  buildWhen(b, guard > 0, [&] {
    for (Operation *op : ops)
      op->moveBefore(b.getInsertionBlock()->getTerminator());
  });
  launch.getGuardMutable().clear();
}
