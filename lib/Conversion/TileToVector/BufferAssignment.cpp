//===- BufferAssignment.cpp - Which tiles share a buffer ------------------===//
//
// Register allocation without spills: coalesce the copies that control flow
// implies, then colour what is left, first fit.
//
//===----------------------------------------------------------------------===//

#include "BufferAssignment.h"

#include "attn/Dialect/Tile/Transforms/Dataflow.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;
using namespace mlir::attn::tile;

/// Whether `tile` is still needed once `other` has been defined.
static bool isLiveAtDefinition(Value tile, Value other) {
  Block *block = other.getParentBlock();
  // The point of interest is just after this op, or else the block's start.
  Operation *point = other.getDefiningOp();
  bool isUsedLater = false;
  while (true) {
    isUsedLater |= llvm::any_of(tile.getUsers(), [&](Operation *user) {
      Operation *ancestor = block->findAncestorOpInBlock(*user);
      return ancestor && (!point || point->isBeforeInBlock(ancestor));
    });
    if (block == tile.getParentBlock())
      break;
    point = block->getParentOp();
    if (isa<LaunchOp>(point))
      return false;
    // The next trip repeats the uses that came before.
    if (isa<LoopLikeOpInterface>(point))
      isUsedLater |= llvm::any_of(tile.getUsers(), [&](Operation *user) {
        return point->isProperAncestor(user);
      });
    block = point->getBlock();
  }
  Operation *producer = tile.getDefiningOp();
  bool isDefined = !producer || producer == other.getDefiningOp() ||
                   (point && producer->isBeforeInBlock(point));
  return isDefined && isUsedLater;
}

/// Whether defining `other` in the buffer of `tile` would lose some of `tile`.
static bool isClobberedBy(Value tile, Value other) {
  auto nest = other.getDefiningOp<scf::ExecuteRegionOp>();
  auto isReadAcrossPositions = [&](OpOperand &use) {
    return nest->isProperAncestor(use.getOwner()) && !isPointwise(use);
  };
  return (nest && llvm::any_of(tile.getUses(), isReadAcrossPositions)) ||
         isLiveAtDefinition(tile, other);
}

SmallVector<SmallVector<Value>>
mlir::attn::tile::assignBuffers(LaunchOp launch) {
  SmallVector<Value> tiles;
  SmallVector<std::pair<Value, Value>> copies;
  llvm::EquivalenceClasses<Value> sets;
  // Inner ops come first, and so the copies that run most often.
  launch.walk([&](Operation *op) {
    if (isa<scf::ExecuteRegionOp>(op->getParentOp()))
      return;
    llvm::copy_if(op->getResults(), std::back_inserter(tiles), isTile);
    for (OpOperand &use : op->getOpOperands()) {
      if (!isTile(use.get()))
        continue;
      SmallVector<Value, 2> targets = getForwardedValues(use);
      if (targets.empty())
        continue;
      tiles.push_back(targets.front());
      sets.unionSets(targets.front(), targets.back());
      copies.emplace_back(use.get(), targets.front());
    }
  });
  for (Value tile : tiles)
    sets.insert(tile);

  auto tryToMerge = [&](Value first, Value second) {
    if (sets.isEquivalent(first, second))
      return true;
    if (first.getType() != second.getType())
      return false;
    for (Value a : sets.members(first))
      for (Value b : sets.members(second))
        if (isClobberedBy(a, b) || isClobberedBy(b, a))
          return false;
    sets.unionSets(first, second);
    return true;
  };
  for (auto [source, target] : copies)
    tryToMerge(source, target);

  SmallVector<Value> colours;
  for (Value tile : tiles) {
    auto isSame = [&](Value colour) { return sets.isEquivalent(colour, tile); };
    auto accepts = [&](Value colour) { return tryToMerge(colour, tile); };
    if (llvm::none_of(colours, isSame) && llvm::none_of(colours, accepts))
      colours.push_back(tile);
  }
  return llvm::map_to_vector(colours, [&](Value colour) {
    return SmallVector<Value>(sets.members(colour));
  });
}
