//===- Riders.cpp - Channels that share barriers --------------------------===//

#include "Riders.h"

#include "attn/Dialect/Tile/IR/TensorMemoryOps.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"

using namespace mlir;
using namespace mlir::attn::tile;

namespace {
/// A channel that is fetched in one place, and held by warps in one other.
struct Route {
  static std::optional<Route> find(FetchOp fetch);

  bool encloses(Route other);

  FetchOp fetch;
  Operation *receive, *release;
};
} // namespace

std::optional<Route> Route::find(FetchOp fetch) {
  auto users = llvm::to_vector(fetch.getChannel().getUsers());
  llvm::erase(users, fetch);
  if (users.size() != 1 || !isa<ReceiveOp>(users.front()) ||
      llvm::any_of(users.front()->getUsers(), llvm::IsaPred<MultiplyOp>))
    return std::nullopt;
  Operation *receive = users.front();
  auto releases =
      llvm::filter_to_vector(receive->getUsers(), llvm::IsaPred<ReleaseOp>);
  if (releases.size() != 1 ||
      releases.front()->getBlock() != receive->getBlock())
    return std::nullopt;
  return Route{fetch, receive, releases.front()};
}

bool Route::encloses(Route other) {
  return fetch.getChannel().getType().getStages() ==
             other.fetch.getChannel().getType().getStages() &&
         receive->getBlock() == other.receive->getBlock() &&
         receive->isBeforeInBlock(other.receive) &&
         other.release->isBeforeInBlock(release);
}

DenseMap<Value, Value> mlir::attn::tile::findHosts(LaunchOp launch) {
  DenseMap<Value, Value> hosts;
  launch.walk([&](Block *block) {
    // A host's payload is complete only with its riders', so the loader must
    // wait for nothing that comes later in between.
    std::optional<Route> host;
    for (Operation &op : *block) {
      auto fetch = dyn_cast<FetchOp>(op);
      if (!fetch && !isa<TileDialect>(op.getDialect()) && !op.getNumRegions())
        continue;
      std::optional<Route> route = fetch ? Route::find(fetch) : std::nullopt;
      if (route && host && host->encloses(*route))
        hosts[fetch.getChannel()] = host->fetch.getChannel();
      else
        host = route;
    }
  });
  return hosts;
}
