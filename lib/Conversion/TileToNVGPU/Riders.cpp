//===- Riders.cpp - Channels that share barriers --------------------------===//

#include "Riders.h"

#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"

using namespace mlir;
using namespace mlir::attn::tile;

namespace {
/// One place where a channel is fetched, and the one where warps hold that.
/// A channel has several routes if a loop's step has been peeled.
struct Route {
  static std::optional<Route> find(FetchOp fetch);

  bool encloses(Route other);

  FetchOp fetch;
  Operation *receive, *release;
  /// Its place among the channel's routes, and their count.
  std::pair<int64_t, int64_t> rank;
};
} // namespace

std::optional<Route> Route::find(FetchOp fetch) {
  Value channel = fetch.getChannel();
  SmallVector<Operation *> fetches, receives;
  fetch->getParentOfType<LaunchOp>().walk([&](Operation *op) {
    if (llvm::is_contained(op->getOperands(), channel))
      (isa<FetchOp>(op) ? fetches : receives).push_back(op);
  });
  if (fetches.size() != receives.size() ||
      !llvm::all_of(receives, llvm::IsaPred<ReceiveOp>))
    return std::nullopt;
  int64_t place = llvm::find(fetches, fetch) - fetches.begin();
  Operation *receive = receives[place];
  auto releases =
      llvm::filter_to_vector(receive->getUsers(), llvm::IsaPred<ReleaseOp>);
  if (releases.size() != 1 ||
      releases.front()->getBlock() != receive->getBlock() ||
      llvm::any_of(receive->getUsers(), llvm::IsaPred<MultiplyOp>))
    return std::nullopt;
  return Route{fetch, receive, releases.front(), {place, std::ssize(fetches)}};
}

bool Route::encloses(Route other) {
  return fetch.getChannel().getType().getStages() ==
             other.fetch.getChannel().getType().getStages() &&
         rank == other.rank &&
         receive->getBlock() == other.receive->getBlock() &&
         receive->isBeforeInBlock(other.receive) &&
         other.release->isBeforeInBlock(release);
}

DenseMap<Value, Value> mlir::attn::tile::findHosts(LaunchOp launch) {
  // Null for a channel whose routes do not all have the same host.
  DenseMap<Value, Value> found;
  launch.walk([&](Block *block) {
    // A host's payload is complete only with its riders', so the loader must
    // wait for nothing that comes later in between.
    std::optional<Route> host;
    for (Operation &op : *block) {
      auto fetch = dyn_cast<FetchOp>(op);
      if (!fetch && !isa<TileDialect>(op.getDialect()) && !op.getNumRegions())
        continue;
      std::optional<Route> route = fetch ? Route::find(fetch) : std::nullopt;
      bool rides = route && host && host->encloses(*route);
      Value own = rides ? host->fetch.getChannel() : Value();
      if (fetch &&
          found.try_emplace(fetch.getChannel(), own).first->second != own)
        found[fetch.getChannel()] = {};
      if (!rides)
        host = route;
    }
  });
  DenseMap<Value, Value> hosts;
  for (auto [rider, host] : found)
    if (host)
      hosts[rider] = host;
  return hosts;
}
