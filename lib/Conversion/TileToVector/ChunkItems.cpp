//===- ChunkItems.cpp - Runs of scalar items ------------------------------===//

#include "attn/Conversion/TileToVector/Passes.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::attn::tile {
#define GEN_PASS_DEF_CHUNKITEMSPASS
#include "attn/Conversion/TileToVector/Passes.h.inc"
} // namespace mlir::attn::tile

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// Enough for threads to even out items of unequal cost.
static constexpr int64_t kChunksPerThread = 4;

static void chunkItems(LaunchOp launch) {
  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  Expr items(b, launch.getItems());
  Expr threads(b, ProcessorCountOp::create(b, b.getI32Type()));
  Expr chunks = items.min(threads * kChunksPerThread);
  launch.getItemsMutable().assign(chunks);

  Block *body = launch.getBody();
  Block *item = body->splitBlock(body->begin());
  b.setInsertionPointToStart(body);
  auto getStart = [&](Expr chunk) {
    return (chunk.toIndex() * items.toIndex() / chunks.toIndex()).toI32();
  };
  Expr chunk(b, launch.getItem());
  Value begin = getStart(chunk);
  Value end = getStart(chunk + 1);
  auto loop = scf::ForOp::create(b, begin, end, chunk.like(1));
  loop.getBody()->getOperations().splice(loop.getBody()->begin(),
                                         item->getOperations());
  item->erase();
  replaceAllUsesInRegionWith(chunk, loop.getInductionVar(), loop.getRegion());
}

namespace {
struct ChunkItems : attn::tile::impl::ChunkItemsPassBase<ChunkItems> {
  void runOnOperation() override {
    for (LaunchOp launch : getOperation().getOps<LaunchOp>())
      if (!launch.getSchedule() && !launch.getThreads())
        chunkItems(launch);
  }
};
} // namespace
