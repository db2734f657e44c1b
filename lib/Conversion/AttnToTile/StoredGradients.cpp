//===- StoredGradients.cpp - A tensor's gradient, tile by tile ------------===//

#include "StoredGradients.h"

#include "Kernels.h"
#include "Parameters.h"
#include "Repairs.h"
#include "TableTiles.h"
#include "Weights.h"
#include "WorkList.h"

using namespace mlir;
using namespace mlir::attn;
using tile::ScheduleAttr;

bool mlir::attn::isGradientStored(const Problem &problem, Value tensor) {
  bool isRequired =
      problem.grads.deterministic || !problem.target->hasElementAccess;
  // The second derivative, which has no `lse`, has no such kernel.
  bool isFaster = problem.target->lanesPerWarp && problem.lse;
  return llvm::all_of(
      findReads(problem.functions.score, tensor), [&](ReadOp read) {
        std::optional<BoxRead> box = findBox(problem, read);
        return box &&
               (isRequired || (isFaster && box->getTokenDims().size() == 2));
      });
}

static constexpr Axis kAxes[] = {Axis::Batch, Axis::QueryHeads,
                                 Axis::QueryLength, Axis::KeyLength};

/// The first token of the box runs down the rows, so no sum is across them.
static Sequence getResident(const BoxRead &box) {
  return box.axes[box.getTokenDims().front()] == Axis::QueryLength
             ? Sequence::Queries
             : Sequence::Keys;
}

/// Splits `number` into digits, of which the last counts fastest.
static SmallVector<Expr> getDigits(Expr number, ArrayRef<Expr> bases) {
  SmallVector<Expr> digits(bases.size());
  for (auto [digit, base] : llvm::reverse(llvm::zip_equal(digits, bases))) {
    digit = number % base.max(1);
    number = number / base.max(1);
  }
  return digits;
}

static Expr multiply(ArrayRef<Expr> factors) {
  return llvm::accumulate(factors.drop_front(), factors.front(),
                          std::multiplies());
}

namespace {
/// The share of a tensor's gradient that one read gives.
class ReadGradient {
public:
  ReadGradient(TileBuilder &b, const Problem &problem, RowTerms &rowTerms,
               const Pullback &pullback, ReadOp read, const BoxRead &box,
               ScheduleAttr schedule);

  /// Stores it in `gradient`, added to `earlier` unless that is null.
  void launch(Value earlier, Value gradient);

private:
  int64_t getTileSize(std::optional<Axis> axis) const;
  Expr countTiles(Axis axis) const;
  /// How many items share the steps of each of `tiles`; an i32.
  Expr countParts(Expr tiles) const;
  /// Whether indices beyond a dimension's end may stand for its last.
  bool mayClamp() const {
    return ReadOp(read).getClamped() && problem.target->hasElementAccess;
  }
  Expr sumTile(Expr item, ArrayRef<Expr> origin, Expr part, Expr parts);
  Expr addBlock(Expr item, const Pairs &pairs, const Rows &queries,
                const Rows &keys, Expr sum);

  TileBuilder &b;
  const Problem &problem;
  RowTerms &rowTerms;
  const Pullback &pullback;
  ReadOp read;
  const BoxRead &box;
  ScheduleAttr schedule;
  Intervals intervals;
  WorkList ranges;
  bool holdsQueries;
  SmallVector<int64_t, 2> shape;
  /// Heads-first.
  Value q, k, v, outGrad;
};
} // namespace

ReadGradient::ReadGradient(TileBuilder &b, const Problem &problem,
                           RowTerms &rowTerms, const Pullback &pullback,
                           ReadOp read, const BoxRead &box,
                           ScheduleAttr schedule)
    : b(b), problem(problem), rowTerms(rowTerms), pullback(pullback),
      read(read), box(box), schedule(schedule),
      intervals(b, problem, getResident(box)),
      ranges(b, intervals,
             {b.dim(problem.q, 0), Expr::index(b, 1), Expr::index(b, 1),
              schedule.getRows()}),
      holdsQueries(getResident(box) == Sequence::Queries),
      shape{schedule.getRows(), schedule.getColumns()},
      q(b.headsFirst(problem.q)), k(b.headsFirst(problem.k)),
      v(b.headsFirst(problem.v)), outGrad(b.headsFirst(problem.grads.out)) {
  shape.truncate(box.getTokenDims().size());
}

int64_t ReadGradient::getTileSize(std::optional<Axis> axis) const {
  if (axis != Axis::QueryLength && axis != Axis::KeyLength)
    return 1;
  return (axis == Axis::QueryLength) == holdsQueries ? schedule.getRows()
                                                     : schedule.getColumns();
}

Expr ReadGradient::countTiles(Axis axis) const {
  return getExtent(b, problem, axis).toI32().ceilDiv(getTileSize(axis));
}

/// It follows from the sizes alone, and so do the gradient's bits.
Expr ReadGradient::countParts(Expr tiles) const {
  constexpr int64_t kWantedItems = 512;
  Expr steps = b.i32(1);
  for (Axis axis : kAxes)
    if (!box.find(axis))
      steps = (steps * countTiles(axis).min(kWantedItems)).min(kWantedItems);
  return (b.i32(kWantedItems) / tiles.max(1)).min(steps).max(1);
}

Expr ReadGradient::addBlock(Expr item, const Pairs &pairs, const Rows &queries,
                            const Rows &keys, Expr sum) {
  Item careful{pairs.resident,     schedule,
               /*isCareful=*/true, item,     {b.i32(0)},
               pairs.comparesIds,  {},       {}};
  auto load = [&](Value buffer, const Rows &rows) {
    return b.load(buffer, rows, getPaddedDepth(buffer, schedule))
        .to(getOperandType(problem, careful, buffer));
  };
  Operands resident{load(q, queries), load(outGrad, queries)};
  Operands streamed{load(k, keys), load(v, keys)};
  if (!holdsQueries)
    std::swap(resident, streamed);
  Recomputation recomputation(
      b, problem, intervals.getAxis(), careful,
      {.pullback = &pullback, .read = read, .clearsHidden = true});
  RowTerms::Shifts shifts = rowTerms.computeShifts(queries, /*isCareful=*/true);
  Expr terms = rowTerms.loadTerms(queries);
  Expr grads =
      recomputation.find(pairs, resident, streamed, shifts, terms).readGrads;
  if (!grads)
    return sum;
  return shape.size() == 2 ? sum + grads : b.addRows(grads, sum);
}

Expr ReadGradient::sumTile(Expr item, ArrayRef<Expr> origin, Expr part,
                           Expr parts) {
  // Along an axis that the box follows, one tile reads it. Along others, all
  // do.
  SmallVector<Expr> firsts, counts, lasts;
  for (Axis axis : kAxes) {
    int64_t size = getTileSize(axis);
    Expr tiles = countTiles(axis);
    std::optional<int64_t> dim = box.find(axis);
    firsts.push_back(dim ? origin[*dim] / size : b.i32(0));
    counts.push_back(dim ? (tiles - firsts.back()).clamp(0, 1) : tiles);
    // The last batch or head of a tensor also serves those beyond it.
    if (dim && size == 1 && mayClamp()) {
      Expr length = b.dim(problem.captures.at(read.getTensor()), *dim).toI32();
      counts.back() =
          origin[*dim]
              .eq(length - 1)
              .select((tiles - firsts.back()).max(0), counts.back());
    }
    lasts.push_back((tiles - 1).max(0));
  }
  Expr group = (b.dim(q, 1) / b.dim(k, 1).max(1)).toI32().max(1);
  auto [skipped, steps] = takePart(multiply(counts), {part, parts});

  auto addStep = [&](Expr step, ValueRange state) -> Values {
    // A fixed grid looks up the tiles of steps that it does not take.
    SmallVector<Expr> at = getDigits(step + skipped, counts);
    for (auto [index, first, last, axis] : llvm::zip(at, firsts, lasts, kAxes))
      index = (index + first).min(last) * getTileSize(axis);
    Rows queries{at[0], at[1], at[2], 1, getTileSize(Axis::QueryLength)};
    Rows keys{at[0], at[1] / group, at[3], 1, getTileSize(Axis::KeyLength)};
    const Rows &own = holdsQueries ? queries : keys;
    const Rows &other = holdsQueries ? keys : queries;

    WorkItem tile = ranges.getTile(own.batch, own.token / own.tokens);
    Expr always(b, b.getI1Type(), 1);
    Expr isEdge = (other.token < tile.interior.begin) |
                  (other.token + other.tokens > tile.interior.end);
    Pairs pairs{b,
                problem,
                intervals,
                own,
                other,
                isEdge,
                tile.comparesIds,
                problem.masks.opaqueTerms.empty() ? Expr() : always};
    Expr reads = (other.token < tile.range.end) &
                 (other.token + other.tokens > tile.range.begin);
    Values place = pairs.makeEvaluator().getPlace(read);
    for (auto [axis, index, wanted] : llvm::zip_equal(box.axes, place, origin))
      if (!axis)
        reads = reads & wanted.eq(index);
    return {b.applyIf(reads, state[0], [&] {
      return addBlock(item, pairs, queries, keys, b(state[0]));
    })};
  };
  return b(buildFor(b, steps, b.filled(shape, 0), addStep)[0]);
}

/// The sums go to copies in f32 first if a tile has several parts, or if tokens
/// beyond the tensor's end read its last element.
void ReadGradient::launch(Value earlier, Value gradient) {
  SmallVector<int64_t, 2> dims = box.getTokenDims(), clamped;
  if (mayClamp())
    clamped = dims;
  Values sizes;
  SmallVector<Expr> tiles;
  Expr isWhole(b, b.getI1Type(), 1);
  for (int64_t dim : llvm::seq(std::ssize(box.axes))) {
    Expr size = b.dim(gradient, dim);
    if (llvm::is_contained(clamped, dim)) {
      Expr extent = getExtent(b, problem, *box.axes[dim]);
      isWhole = isWhole & (size >= extent);
      size = size.max(extent);
    }
    sizes.push_back(size);
    tiles.push_back(size.ceilDiv(getTileSize(box.axes[dim])).toI32());
  }
  Expr items = multiply(tiles), parts;
  Value copies;
  if (problem.target->hasElementAccess) {
    parts = countParts(items);
    isWhole = isWhole & parts.eq(1);
    items = items * parts;
    sizes.insert(sizes.begin(), isWhole.select(0, parts).toIndex());
    copies = b.workspace(b.getF32Type(), sizes);
  }

  b.launch("read_gradient", items, schedule, [&](Expr item) {
    SmallVector<Expr> origin = getDigits(parts ? item / parts : item, tiles);
    for (auto [index, axis] : llvm::zip_equal(origin, box.axes))
      index = index * getTileSize(axis);
    Values corner(origin.begin(), origin.end());
    TableTile tile(b, corner, dims, shape);
    Expr part = parts ? item % parts : Expr();
    Expr sum = sumTile(item, origin, part, parts);
    if (earlier)
      sum = sum + (parts ? part.eq(0).select(tile.load(earlier), 0)
                         : tile.load(earlier));
    if (!copies)
      return tile.store(sum, gradient);
    buildWhen(b, isWhole, [&] { tile.store(sum, gradient); });
    buildWhen(b, isWhole.eq(0), [&] {
      corner.insert(corner.begin(), part);
      auto shifted = llvm::map_to_vector(dims, [](int64_t d) { return d + 1; });
      TableTile(b, corner, shifted, shape).store(sum, copies);
    });
  });
  if (copies)
    b.launchIf({isWhole.eq(0), {}},
               [&] { sumCopies(b, problem, copies, gradient, clamped); });
}

static FailureOr<ScheduleAttr>
chooseSchedule(Location loc, const Problem &problem, const BoxRead &box) {
  if (usesRepairs(problem))
    return getSchedule(loc, problem, Kernel::ReadGradient);
  return getSchedule(loc, problem,
                     getResident(box) == Sequence::Queries ? Kernel::BackwardQ
                                                           : Kernel::Backward);
}

LogicalResult mlir::attn::buildStoredGradients(TileBuilder &b,
                                               const Problem &problem,
                                               RowTerms &rowTerms) {
  for (auto [tensor, gradient] : problem.grads.captures) {
    if (!isGradientStored(problem, tensor))
      continue;
    Values sizes;
    for (int64_t dim :
         llvm::seq(cast<MemRefType>(gradient.getType()).getRank()))
      sizes.push_back(b.dim(gradient, dim));
    Pullback pullback(problem.functions.score, tensor);
    SmallVector<ReadOp> reads = findReads(pullback.getBody(), tensor);
    Value earlier;
    for (ReadOp read : reads) {
      BoxRead box = *findBox(problem, read);
      FailureOr<ScheduleAttr> schedule =
          chooseSchedule(b.getLoc(), problem, box);
      if (failed(schedule))
        return failure();
      Value sum =
          read == reads.back() ? gradient : b.workspace(b.getF32Type(), sizes);
      ReadGradient(b, problem, rowTerms, pullback, read, box, *schedule)
          .launch(std::exchange(earlier, sum), sum);
    }
  }
  return success();
}
