//===- PagedWork.cpp - The work items of a paged forward ------------------===//

#include "PagedWork.h"

#include "Invariance.h"
#include "Kernels.h"
#include "MaskTerms.h"
#include "attn/Dialect/Attn/IR/CacheOps.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::attn;
using arith::AtomicRMWKind;

/// Parts of a whole share go first, and each later bin has those half as long.
static constexpr int64_t kBins = 6;
/// A smaller part would cost more to start and to merge than it saves.
static constexpr int64_t kFewestKeys = 256;
/// Every slot is a work item too, even if it stays empty.
static constexpr int64_t kMostSlotFactor = 8;
/// At most so many items check one request's pages.
static constexpr int64_t kMostCheckers = 128;

/// A power of two. Heads past the end of a group only fill the tile, which
/// costs nothing while memory is the limit.
static int64_t countHeadsPerTile(const Problem &problem, int64_t rows) {
  int64_t group = problem.hints.groupSize;
  auto heads = std::gcd(static_cast<int64_t>(llvm::PowerOf2Ceil(group)), rows);
  if (!problem.hints.fewQueries)
    while (3 * llvm::divideCeilSigned(group, heads) * heads > 4 * group)
      heads /= 2;
  return heads;
}

PagedWork::PagedWork(TileBuilder &b, const Problem &problem,
                     tile::ScheduleAttr schedule)
    : b(b), problem(problem), requests(b, problem),
      columns(schedule.getColumns()),
      heads(countHeadsPerTile(problem, schedule.getRows())),
      tokens(schedule.getRows() / heads) {
  Expr keyHeads = b.dim(problem.k, 2);
  group = b.dim(problem.q, 2) / keyHeads.max(1);
  tilesPerGroup = group.ceilDiv(heads);
  headTiles = tilesPerGroup * keyHeads;

  Expr batch = b.dim(problem.q, 0), length = b.dim(problem.q, 1);
  Expr tiles = problem.cache.offsets
                   ? (length / tokens + requests.size()).min(length)
                   : batch * length.ceilDiv(tokens);
  int64_t stateBytes = schedule.getRows() * getDepth(problem.v) * 4;
  wanted = Expr::index(b, schedule.getSetKib() * 1024 / stateBytes)
               .ceilDiv(headTiles.max(1))
               .max(1);
  // A tile that is split has more than one share, so fewer than two parts for
  // each share.
  Expr possible = tiles * (requests.getCapacity() / kFewestKeys + 1);
  slots = wanted * 2;
  if (problem.isInvariant) {
    // Chunks do not grow with the work, but few tokens leave room for more.
    Expr slotBytes =
        b.dim(problem.q, 2) * length.min(tokens) * (getDepth(problem.v) * 4);
    Expr room = Expr::index(b, schedule.getSetKib() * 1024) / slotBytes.max(1);
    slots = room.clamp(slots, slots * kMostSlotFactor);
  }
  slots = slots.min(possible);
  mostParts = (tiles + (problem.isInvariant ? slots : wanted)).min(possible);

  Type i32 = b.getI32Type();
  Expr one = Expr::index(b, 1), bins = Expr::index(b, kBins);
  table = b.workspace(i32, {batch * length, Expr::index(b, NumFields)});
  records = b.workspace(i32, {bins, mostParts, Expr::index(b, 2)});
  counts = b.workspace(i32, bins, /*zeroed=*/true);
  totalSteps = b.workspace(b.getI64Type(), one, /*zeroed=*/true);
  usedSlots = b.workspace(b.getI64Type(), one, /*zeroed=*/true);
  faults = b.workspace(i32, requests.size(), /*zeroed=*/true);

  Expr queries = batch * length, checkers = Expr::index(b, 0);
  if (Value pages = problem.cache.table)
    checkers = (b.dim(pages, 1) / 4).clamp(1, kMostCheckers);
  b.launch("measure", queries + requests.size() * checkers, {}, [&](Expr item) {
    Expr beyond = item - queries.toI32(), lanes = checkers.toI32();
    buildWhen(b, beyond < 0, [&] { measure(item); });
    if (problem.cache.table)
      buildWhen(b, beyond >= 0,
                [&] { checkPages(beyond / lanes, beyond % lanes, lanes); });
  });
  b.launch("split", queries, {}, [&](Expr item) {
    write(b.i32(0), item, Parts);
    buildWhen(b, read(item, Owner) >= 0, [&] { split(item); });
  });
}

Interval PagedWork::toSteps(const Interval &keys) const {
  return {keys.begin / columns, keys.end.ceilDiv(columns)};
}

/// The hull of what the solved terms leave of `keys` to `count` queries.
static Interval narrowByTerms(TileBuilder &b, const Problem &problem,
                              const Interval &keys, Expr request, Expr position,
                              Expr count) {
  auto widen = [&](Expr i, ValueRange old) -> Values {
    auto [begin, end] = keys.intersect(solveTerms(
        b, problem, Sequence::Queries, request, position + i, keys.end));
    return {(begin < end).select(begin.min(old[0]), old[0]),
            (begin < end).select(end.max(old[1]), old[1])};
  };
  Values hull = buildFor(b, count, {keys.end, b.i32(0)}, widen);
  return {b(hull[0]).min(hull[1]), b(hull[1])};
}

void PagedWork::measure(Expr flat) const {
  Expr length = b.dim(problem.q, 1).toI32(), token = flat % length;
  auto lead = [&](const Request &request) {
    Interval queries{token, (token + tokens).min(request.tokens.end)};
    Expr position = request.getPosition(token);
    Interval keys = requests.findKeys(request, queries);
    if (!problem.masks.solvedTerms.empty())
      keys = narrowByTerms(b, problem, keys, request.number, position,
                           queries.end - token);
    write(position, flat, Position);
    write(queries.end, flat, TokenEnd);
    write(keys.begin, flat, KeyBegin);
    write(keys.end, flat, KeyEnd);
    auto [first, last] = toSteps(keys);
    b.update(AtomicRMWKind::addi, (last - first).to(b.getI64Type()), totalSteps,
             b.i32(0));
    buildWhen(b, ~request.isValid,
              [&] { b.write(b.i32(1), faults, request.number); });
  };
  auto join = [&](const Request &request) -> Values {
    Expr place = (token - request.tokens.begin) % tokens;
    buildWhen(b, place.eq(0), [&] { lead(request); });
    return {flat - place, place.eq(0).select(request.number, -1)};
  };
  Values found =
      requests.withOwner(flat / length, token, join, {flat, b.i32(-1)});
  write(found[0], flat, Leader);
  write(found[1], flat, Owner);
}

void PagedWork::checkPages(Expr number, Expr lane, Expr lanes) const {
  Expr hasAll = requests.hasPages(requests[number], lane, lanes);
  buildWhen(b, ~hasAll, [&] { b.write(b.i32(1), faults, number); });
}

/// The shares follow from the lengths alone, and so do the results' bits.
void PagedWork::split(Expr flat) const {
  Type i64 = b.getI64Type();
  auto [first, last] = toSteps({read(flat, KeyBegin), read(flat, KeyEnd)});
  Expr isFaulty = b.read(faults, read(flat, Owner)).ne(0);
  Expr share =
      b.read(totalSteps, b.i32(0))
          .ceilDiv(wanted.to(i64))
          .clamp(llvm::divideCeilSigned(kFewestKeys, columns), kLongestRequest)
          .toI32();
  Expr isLong = (last - first > share) & ~isFaulty;
  Expr origin = first, size = share;
  if (problem.isInvariant) {
    // Chunks give the same bits whether they are parts or not.
    size = b.i32(sumsInChunks(problem) ? kStepsPerChunk : kLongestRequest);
    origin = first / size * size;
  }
  Expr parts = (last - origin).ceilDiv(size);
  auto claim = [&]() -> Values {
    Expr slot =
        b.update(AtomicRMWKind::addi, parts.to(i64), usedSlots, b.i32(0));
    return {(slot + parts.to(i64) <= slots.to(i64)).select(slot.toI32(), -1)};
  };
  Expr slot = b(buildIf(b, isLong & (parts > 1), claim, b.i32(-1))[0]);
  Expr isSplit = slot >= 0;
  parts = isSplit.select(parts, (last - first).min(1));
  origin = isSplit.select(origin, first);
  size = isSplit.select(size, last - first);

  write(origin, flat, FirstStep);
  write(size, flat, Share);
  write(slot, flat, Slot);
  write(isFaulty.select(-1, parts), flat, Parts);
  buildWhen(b, (parts > 0) & ~isFaulty, [&] {
    file(flat, parts, last - origin - (parts - 1) * size, share);
  });
}

void PagedWork::file(Expr flat, Expr parts, Expr lastSteps, Expr share) const {
  auto findBin = [&](Expr steps) {
    Expr ratio = (share + steps - 1) / steps;
    Expr zeros = b(math::CountLeadingZerosOp::create(b, ratio - 1));
    return (b.i32(32) - zeros).min(kBins - 1);
  };
  auto record = [&](Expr bin, Expr place, Expr part) {
    b.write(flat, records, {bin, place, b.i32(0)});
    b.write(part, records, {bin, place, b.i32(1)});
  };
  Expr wholeBin = findBin(read(flat, Share)), lastBin = findBin(lastSteps);
  Expr whole = b.update(AtomicRMWKind::addi, parts - 1, counts, wholeBin);
  record(lastBin, b.update(AtomicRMWKind::addi, b.i32(1), counts, lastBin),
         parts - 1);
  buildFor(b, parts - 1, {}, [&](Expr part, ValueRange) {
    record(wholeBin, whole + part, part);
    return Values();
  });
}

Expr PagedWork::countRealItems() const {
  Expr parts = b.i32(0);
  for (int64_t bin : llvm::seq(kBins))
    parts = parts + b.read(counts, b.i32(bin));
  return parts * headTiles.toI32();
}

/// Heads go fastest, since they are neighbours in a page.
Part PagedWork::operator[](Expr item) const {
  Expr across = headTiles.toI32(), bin = b.i32(0), place = item / across;
  for (int64_t next : llvm::seq(kBins)) {
    Expr count = b.read(counts, b.i32(next));
    Expr isBeyond = bin.eq(next) & (place >= count);
    bin = isBeyond.select(next + 1, bin);
    place = isBeyond.select(place - count, place);
  }
  constexpr Field kWanted[] = {Owner,     Position, TokenEnd, KeyBegin, KeyEnd,
                               FirstStep, Share,    Slot,     Parts};
  auto lookUp = [&] {
    Expr flat = b.read(records, {bin, place, b.i32(0)});
    Values fields(NumFields + 1);
    fields[Leader] = flat;
    for (Field field : kWanted)
      fields[field] = read(flat, field);
    fields.back() = b.read(records, {bin, place, b.i32(1)});
    return fields;
  };
  Values fields =
      buildIf(b, bin < kBins, lookUp, Values(NumFields + 1, b.i32(0)));
  auto get = [&](Field field) { return b(fields[field]); };

  Expr length = b.dim(problem.q, 1).toI32(), number = b(fields.back());
  Expr headTile = item % across, keyHead = headTile / tilesPerGroup.toI32();
  Expr firstHead = keyHead * group.toI32();
  Rows rows{get(Leader) / length,
            firstHead + headTile % tilesPerGroup.toI32() * heads,
            get(Leader) % length, heads, tokens};
  Interval keys{get(KeyBegin), get(KeyEnd)};
  Expr firstStep = get(FirstStep) + number * get(Share);
  return {.request = get(Owner),
          .rows = rows,
          .position = get(Position),
          .headEnd = firstHead + group.toI32(),
          .tokenEnd = get(TokenEnd),
          .keyHead = keyHead,
          .keys = keys,
          .steps = toSteps(keys).intersect({firstStep, firstStep + get(Share)}),
          .parts = get(Parts),
          .slot = get(Slot) + number};
}

Outcome PagedWork::getOutcome(Expr batch, Expr token) const {
  Expr flat = batch * b.dim(problem.q, 1).toI32() + token;
  Expr leader = read(flat, Leader);
  return {read(leader, Parts), read(leader, Slot), flat - leader};
}
