//===- PagedGrid.cpp - The forward over a paged cache, on a fixed grid ----===//
//
// The online softmax of Forward.h, as in Paged.cpp, but with other work items.
// A fixed grid moves whole pages and aligned tiles of queries. So an item holds
// one such tile for all heads, which then read a page once between them, and
// each request in the tile is a leg of its loop.
//
//===----------------------------------------------------------------------===//

#include "Forward.h"
#include "Kernels.h"
#include "Legs.h"
#include "Requests.h"
#include "TableTiles.h"
#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::attn;
using tile::ScheduleAttr;

namespace {
class PagedGrid {
public:
  PagedGrid(TileBuilder &b, const Problem &problem, ScheduleAttr schedule);

  void build();

private:
  enum Field : uint8_t {
    Owner,
    TokenBegin,
    TokenEnd,
    /// From a token to its position among the request's keys.
    Shift,
    KeyBegin,
    KeyEnd,
    IsFaulty,
    NumFields
  };

  /// The softmax of some heads, which shares its loop with the others'.
  struct Strand {
    Rows rows;
    int64_t keyHead;
    Item::Step step;
    Values state;
  };

  Legs createLegs() const;
  void list(const Request &request, const Interval &own) const;
  Expr isOwn(Expr leg, const Rows &rows) const;
  Pairs getPairs(const Strand &strand, Expr leg, Expr step) const;
  void runLoop(Expr tile);
  void attendFrom(int64_t head, Expr tile, Rows rows);
  void store(const Rows &rows, Softmax all) const;

  TileBuilder &b;
  const Problem &problem;
  ScheduleAttr schedule;
  int64_t tokens, columns;
  Requests requests;
  /// Only says that the queries are resident; the legs have the intervals.
  Intervals intervals;
  /// An `index`.
  Expr tilesPerRow;
  Legs legs;
  Operands operands;
  Value out, lse;

  SmallVector<Strand> strands;
  /// NaN in the rows of faulty requests, and zero in the others.
  Expr faults;
};
} // namespace

static int64_t getSize(Value buffer, int64_t dim) {
  return cast<MemRefType>(buffer.getType()).getDimSize(dim);
}

static Problem withoutTerms(Problem problem) {
  problem.masks.opaqueTerms.clear();
  return problem;
}

PagedGrid::PagedGrid(TileBuilder &b, const Problem &problem,
                     ScheduleAttr schedule)
    : b(b), problem(problem), schedule(schedule), tokens(schedule.getRows()),
      columns(schedule.getColumns()), requests(b, problem),
      intervals(b, withoutTerms(problem), Sequence::Queries),
      tilesPerRow(b.dim(problem.q, 1).ceilDiv(tokens)), legs(createLegs()),
      operands{b.headsFirst(problem.q), b.headsFirst(problem.k),
               b.headsFirst(problem.v)},
      out(b.headsFirst(problem.out)) {
  // A tile has too few tokens to store as a row, so they make a column.
  SmallVector<int64_t> shape(
      cast<ShapedType>(problem.lse.getType()).getShape());
  shape.push_back(1);
  lse = memref::ExpandShapeOp::create(
      b, shape, problem.lse, ArrayRef<ReassociationIndices>{{0}, {1}, {2, 3}});
}

Legs PagedGrid::createLegs() const {
  Expr tiles = b.dim(problem.q, 0) * tilesPerRow;
  if (!problem.cache.offsets)
    return {b, tiles, tiles, 1, NumFields};
  return {b, tiles, tiles + requests.size(), tokens, NumFields};
}

/// Adds a leg to each tile that has some of the request's `own` tokens.
void PagedGrid::list(const Request &request, const Interval &own) const {
  Expr isSound =
      request.isValid & requests.hasPages(request, b.i32(0), b.i32(1));
  Expr batch = problem.cache.offsets ? b.i32(0) : request.number;
  Expr first = own.begin / tokens;
  Expr count = (own.begin < own.end).select(own.end.ceilDiv(tokens) - first, 0);
  buildFor(b, count, {}, [&](Expr i, ValueRange) {
    Expr token = (first + i) * tokens;
    Interval queries = own.intersect({token, token + tokens});
    Interval keys = requests.findKeys(request, queries);
    Expr steps = keys.end.ceilDiv(columns) - keys.begin / columns;
    legs.add(batch * tilesPerRow.toI32() + first + i, isSound.select(steps, 0),
             {request.number, queries.begin, queries.end,
              request.getPosition(b.i32(0)), keys.begin, keys.end,
              isSound.select(0, b.i32(1))});
    return Values();
  });
}

Expr PagedGrid::isOwn(Expr leg, const Rows &rows) const {
  Expr places = b.getTokens(rows);
  return (places >= legs.get(leg, TokenBegin)) &
         (places < legs.get(leg, TokenEnd));
}

Pairs PagedGrid::getPairs(const Strand &strand, Expr leg, Expr step) const {
  // Masks and functions count in the request.
  Rows resident = strand.rows;
  resident.batch = legs.get(leg, Owner).clamp(0, requests.size().toI32() - 1);
  resident.token = resident.token + legs.get(leg, Shift);
  Interval keys{legs.get(leg, KeyBegin), legs.get(leg, KeyEnd)};
  Interval known = requests.applyBand(keys, b.getTokens(resident));
  known.end = isOwn(leg, strand.rows).select(known.end, 0);
  Expr token = (keys.begin / columns + step) * columns;
  Expr always(b, b.getI1Type(), 1);
  return {b,
          problem,
          intervals,
          resident,
          {resident.batch, b.i32(strand.keyHead), token, 1, columns},
          always,
          b.i32(0),
          problem.masks.opaqueTerms.empty() ? Expr() : always,
          known};
}

void PagedGrid::runLoop(Expr tile) {
  Values state;
  for (const Strand &strand : strands)
    state.append(strand.state);
  size_t size = strands.front().state.size();
  auto getShare = [&](ValueRange all, size_t number) {
    return all.slice(number * size, size);
  };
  Value table = problem.cache.table;
  if (getSize(problem.cache.lengths, 0) && getSize(problem.k, 0) &&
      getSize(problem.k, 1) && (!table || getSize(table, 1)))
    state =
        buildFor(b, legs.countSteps(tile), state, [&](Expr i, ValueRange old) {
          auto [leg, step] = legs.find(tile, i);
          Values next;
          for (auto [number, strand] : llvm::enumerate(strands))
            next.append(strand.step(getPairs(strand, leg, step),
                                    getShare(old, number)));
          return next;
        });
  for (auto [number, strand] : llvm::enumerate(strands))
    strand.state = getShare(state, number);

  const Rows &rows = strands.front().rows;
  auto mark = [&](Expr leg, ValueRange old) -> Values {
    Expr fault = legs.get(leg, IsFaulty).ne(0).select(NAN, b(old[0]));
    return {isOwn(leg, rows).select(fault, old[0])};
  };
  faults = b(legs.forEach(tile, b.filled(rows.size(), 0), mark)[0]);
}

void PagedGrid::store(const Rows &rows, Softmax all) const {
  for (Expr *sum : {&all.sum, &all.roundedSum})
    if (*sum)
      *sum = *sum + faults;
  Factors factors(b, problem, Sequence::Queries, rows);
  Normalization results(b, factors, all,
                        problem.sinks ? b.readForHeads(problem.sinks, rows)
                                      : Expr());
  b.store(results.apply(all.out), out, rows);
  b.store(b.broadcast(results.getLse(results.getLogSum()), 1,
                      b.filled({rows.size(), 1}, 0)),
          lse, rows);
}

/// Each strand waits for its loop while the next one starts, and the last one
/// builds the loop for them all.
void PagedGrid::attendFrom(int64_t head, Expr tile, Rows rows) {
  int64_t heads = getSize(problem.q, 2);
  if (head == heads)
    return runLoop(tile);
  rows.head = b.i32(head);
  auto loop = [&](ValueRange none, Item::Step step) {
    size_t number = strands.size();
    strands.push_back({rows, head * getSize(problem.k, 2) / heads, step, none});
    attendFrom(head + rows.heads, tile, rows);
    return strands[number].state;
  };
  Expr zero = b.i32(0);
  Item item{rows, schedule, /*isCareful=*/true, tile, {zero}, zero, {}, loop};
  store(rows, attend(b, problem, item, operands, 0,
                     getPaddedDepth(problem.v, schedule)));
}

/// The query heads of a KV head share a strand, unless a function loads a box,
/// which is one head's.
static int64_t countHeadsPerStrand(const Problem &problem) {
  SmallVector<Block *> bodies(problem.functions.masks);
  if (problem.functions.score)
    bodies.push_back(problem.functions.score);
  for (Block *body : bodies)
    for (ReadOp read : body->getOps<ReadOp>())
      if (findBox(problem, read))
        return 1;
  return getSize(problem.q, 2) / getSize(problem.k, 2);
}

void PagedGrid::build() {
  // The program refuses heads that do not divide.
  if (getSize(problem.q, 2) == 0 || getSize(problem.k, 2) == 0 ||
      getSize(problem.q, 2) % getSize(problem.k, 2) != 0)
    return;
  Expr tiles = b.dim(problem.q, 0) * tilesPerRow;
  b.launch("requests", tiles.min(1), {}, [&](Expr) {
    // Offsets that fall would give a token to two requests.
    auto add = [&](Expr number, ValueRange taken) -> Values {
      Request request = requests[number];
      list(request, {request.tokens.begin.max(taken[0]), request.tokens.end});
      return {problem.cache.offsets ? request.tokens.end.max(taken[0])
                                    : taken[0]};
    };
    buildFor(b, requests.size().toI32(), b.i32(0), add);
  });
  b.launch("forward", tiles, schedule, [&](Expr tile) {
    // The products are careful, so stale slots need not read as zero.
    for (Value *pool : {&operands.k, &operands.v})
      *pool = tile::PagedOp::create(
          b, pool->getType(), *pool, problem.cache.table, b.i32(0),
          b.i32(INT32_MAX), std::gcd(getSize(problem.k, 1), columns));
    Expr across = tilesPerRow.toI32().max(1);
    attendFrom(0, tile,
               {tile / across,
                {},
                tile % across * tokens,
                countHeadsPerStrand(problem),
                tokens});
  });
}

LogicalResult mlir::attn::buildPagedOnGrid(ImplicitLocOpBuilder &builder,
                                           const Problem &problem) {
  TileBuilder b(builder);
  // The code repeats for each head.
  constexpr int64_t kMostHeads = 256;
  if (int64_t heads = getSize(problem.q, 2); heads > kMostHeads)
    return b.emitError("q has ")
           << heads << " heads, but with a paged cache target "
           << problem.target->name << " takes at most " << kMostHeads;
  FailureOr<ScheduleAttr> schedule = getSchedule(
      b.getLoc(), problem,
      problem.hints.fewQueries ? Kernel::PagedSplit : Kernel::Paged);
  if (failed(schedule))
    return failure();
  PagedGrid(b, problem, *schedule).build();
  return success();
}
