//===- Launches.cpp - Visiting a program's launches -----------------------===//

#include "attn/Dialect/Tile/Transforms/Launches.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::attn;

LogicalResult tile::forEachLaunch(
    ProgramOp program,
    function_ref<LogicalResult(LaunchOp, const Target &)> visit) {
  const Target *target = lookupTarget(program.getTarget());
  if (!target || target->lanesPerWarp == 0)
    return program.emitOpError("needs a GPU target, but has '")
           << program.getTarget() << "'";
  for (auto launch : llvm::to_vector(program.getBody()->getOps<LaunchOp>()))
    if (failed(visit(launch, *target)))
      return failure();
  return success();
}

LogicalResult tile::forEachProductLaunch(
    ProgramOp program,
    function_ref<LogicalResult(LaunchOp, const Target &)> visit) {
  return forEachLaunch(program, [&](LaunchOp launch, const Target &target) {
    WalkResult search = launch.walk([](Operation *op) {
      return isa<vector::ContractionOp, ProductOp>(op) ? WalkResult::interrupt()
                                                       : WalkResult::advance();
    });
    return launch.getSchedule() && search.wasInterrupted()
               ? visit(launch, target)
               : success();
  });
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
