//===- Backward.cpp - The gradients of attention --------------------------===//
//
// With weights P = exp(S - lse) and the row term D = rowsum(dO * O) - dlse:
//
//   dV = P^T dO      dS = P * (dO V^T - D)      dK = dS^T Q      dQ = dS K
//
// A sweep sums its resident axis's gradients in registers. A sweep that holds
// keys can also add its share of dQ to sums in memory, which makes five
// products in all; see QuerySums.h. Where that is not possible, or the order of
// additions must be fixed, dQ gets a sweep of its own, for two products more.
//
// Given residues, dQ is corrected by each row's defect: what its rounded dS
// sums to beyond the true one; see Residues.h.
//
//===----------------------------------------------------------------------===//

#include "Kernels.h"
#include "PartSums.h"
#include "QuerySums.h"
#include "Repairs.h"
#include "Residues.h"
#include "Scaling.h"
#include "StoredGradients.h"
#include "Weights.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;
using tile::ScheduleAttr;

namespace {
/// What an item of a sweep of the keys has found.
struct KeySums {
  /// By the buffers that they are for.
  llvm::SmallMapVector<Value, Expr, 2> grads;
  /// Each row's largest dS; null if another sweep measures that.
  Expr largest;
};

/// What a sweep of the keys takes from the pieces; see RowTerms.h.
struct Folds {
  bool any() const { return shifts || terms; }

  bool shifts = false, terms = false;
};

class Backward {
public:
  Backward(const ImplicitLocOpBuilder &builder, const Problem &problem);

  LogicalResult build();

private:
  bool needsRefinedTerms() const;
  Folds getFolds(ScheduleAttr schedule) const;
  bool knowsRowSums() const;
  /// `excess` in the rows whose keys the op has all of, and zero in others.
  Expr inWholeRows(Expr excess, const Rows &rows);
  void refineTerms(const Item &item, Value table);

  /// Each of the three may be null.
  void sweepKeys(const Item &item, Value keyGrad, Value valueGrad,
                 const QuerySums *sums, const Repairs &repairs);
  void storeKeySums(const Item &item, const KeySums &sums);
  /// `result` is `kGrad` or `vGrad`.
  void finishKeys(Value result, Expr sum, const Rows &rows);
  void finishQueries(const QuerySums &sums, const Rows &rows,
                     const Repairs &repairs);
  void sweepQueries(const Item &item, const Repairs &repairs);
  void finishCaptures();

  Operands load(const Item &item, Value score, Value value, const Rows &rows);
  Recomputation::Wants getWants(Sequence axis, const Item &item) const;
  /// A matrix whose sums over the keys, less `getExpectedSums`, are the
  /// defects.
  Expr getDefects(const Weights &weights);
  Expr correct(Expr sum, Expr defects, Expr anchors, Expr terms,
               const Rows &rows);

  TileBuilder b;
  const Problem &problem;
  Scaling scaling;
  RowTerms rowTerms;
  Boosts boosts{b, problem};
  /// Heads-first views; null for gradients that are not wanted.
  Value q, k, v, outGrad, qGrad, kGrad, vGrad;
  /// Where the anchors lie.
  Value anchorKeys =
      problem.residues.centers ? b.headsFirst(problem.residues.centers) : k;
  std::optional<Intervals> ofQueries, ofKeys;
  std::optional<Pullback> pullback;
  std::optional<PartSums> partSums;
  /// Whether dQ is corrected, and whether it may have its own sweep.
  bool corrects, sweepsQueries = false;
  /// Set until some sweep has added to them.
  std::optional<CaptureSums> captureSums;
};
} // namespace

Backward::Backward(const ImplicitLocOpBuilder &builder, const Problem &problem)
    : b(builder), problem(problem), scaling(b, problem), rowTerms(b, problem),
      q(b.headsFirst(problem.q)), k(b.headsFirst(problem.k)),
      v(b.headsFirst(problem.v)), outGrad(b.headsFirst(problem.grads.out)),
      qGrad(b.headsFirst(problem.grads.q)),
      kGrad(b.headsFirst(problem.grads.k)),
      vGrad(b.headsFirst(problem.grads.v)),
      corrects(qGrad &&
               (problem.residues.anchors || problem.residues.centers)) {
  if (Block *score = problem.functions.score)
    pullback.emplace(score, llvm::to_vector(problem.grads.captures.keys()));
}

Operands Backward::load(const Item &item, Value score, Value value,
                        const Rows &rows) {
  auto get = [&](Value buffer) {
    return b.load(buffer, rows, getPaddedDepth(buffer, item.schedule))
        .to(getOperandType(problem, item, buffer));
  };
  return {get(score), get(value)};
}

Recomputation::Wants Backward::getWants(Sequence axis, const Item &item) const {
  return {.pullback = pullback ? &*pullback : nullptr,
          .captureSums = captureSums ? &*captureSums : nullptr,
          .clearsHidden =
              (item.isCareful && mayHidePairs(problem)) || captureSums,
          .boost = boosts.get(axis, item)};
}

//===----------------------------------------------------------------------===//
// Row terms and defects
//===----------------------------------------------------------------------===//

/// The terms that `out` gives are off by the forward's rounding of its weights,
/// or in f32 by that of its sums. That is harmless where the defect takes it
/// in, which is only for dQ and only if dS is not reshaped by a function.
bool Backward::needsRefinedTerms() const {
  if (!problem.residues.lse || problem.residues.centers)
    return false;
  if (!problem.grads.captures.empty())
    return true;
  if (!problem.residues.out)
    return qGrad || kGrad;
  return qGrad && pullback && !pullback->onlyAdds();
}

/// Nothing but a positive factor may come between a product and what is added
/// to it.
Folds Backward::getFolds(ScheduleAttr schedule) const {
  // A gradient's product must not be a twin of the fold's; see Wgmma.cpp.
  auto hasTwin = [&](Value operand) {
    return getPaddedDepth(operand, schedule) == schedule.getColumns();
  };
  if (!schedule || !schedule.getFolds() || !usesRepairs(problem) ||
      hasTwin(k) || hasTwin(v))
    return {};
  return {.shifts = !problem.functions.score && isModerate(problem.scale.known),
          .terms = !problem.functions.keep && !needsRefinedTerms()};
}

/// Moves each term by what its row of dS sums to, beyond what it should.
void Backward::refineTerms(const Item &item, Value table) {
  Recomputation recomputation(b, problem, Sequence::Queries, item,
                              {.clearsHidden = mayHidePairs(problem)});
  Operands resident = load(item, q, outGrad, item.rows);
  auto shifts = rowTerms.computeShifts(item.rows, /*isCareful=*/true);
  Expr terms = rowTerms.loadTerms(item.rows);
  auto addKeys = [&](const Pairs &pairs, ValueRange sums) -> Values {
    Weights weights = recomputation.find(
        pairs, resident, load(item, k, v, pairs.streamed), shifts, terms);
    return {b.addRows(weights.exactGrads, sums[0])};
  };
  Expr excess = b(item.loop(terms.like(0), addKeys)[0]);
  if (Expr expected = rowTerms.getExpectedSums(item.rows, terms))
    excess = excess - expected;
  b.store(terms - inWholeRows(excess, item.rows), table, item.rows);
}

Expr Backward::inWholeRows(Expr excess, const Rows &rows) {
  Value areWhole = problem.residues.areWhole;
  return areWhole ? b.load(areWhole, rows).ne(0).select(excess, 0) : excess;
}

bool Backward::knowsRowSums() const {
  return problem.residues.anchors && (!pullback || pullback->onlyAdds());
}

Expr Backward::getDefects(const Weights &weights) {
  if (!knowsRowSums() && !problem.residues.centers)
    return weights.grads.to(b.getF32Type()) - weights.exactGrads;
  return weights.grads;
}

Expr Backward::correct(Expr sum, Expr defects, Expr anchors, Expr terms,
                       const Rows &rows) {
  if (knowsRowSums()) {
    Expr expected = rowTerms.getExpectedSums(rows, terms);
    defects = inWholeRows(expected ? defects - expected : defects, rows);
  }
  return b.fma(b.broadcast(defects * -1, 1, sum), anchors, sum);
}

//===----------------------------------------------------------------------===//
// With the keys resident
//===----------------------------------------------------------------------===//

void Backward::sweepKeys(const Item &item, Value keyGrad, Value valueGrad,
                         const QuerySums *sums, const Repairs &repairs) {
  Recomputation::Wants wants = getWants(Sequence::Keys, item);
  wants.grads = keyGrad || sums || wants.captureSums;
  // A load of the terms would queue behind the last step's additions to dQ,
  // which only a wide step makes up for.
  constexpr int64_t kWidestNarrowStep = 64;
  wants.earlyTerms = problem.target->hasAsyncProducts() &&
                     !problem.target->tensorMemoryColumns &&
                     !item.schedule.getSynchronous() && !pullback &&
                     (!sums || item.schedule.getColumns() > kWidestNarrowStep);
  Recomputation recomputation(b, problem, Sequence::Keys, item, wants);
  Folds folds = item.isCareful ? Folds() : getFolds(item.schedule);
  bool isCareful = item.isCareful && mayHidePairs(problem);
  auto clean = [&](Expr tile) {
    return isCareful ? keepFinite(b, tile) : tile;
  };
  if (item.share.slot)
    partSums->announce(item);
  Operands resident = load(item, k, v, item.rows);
  Expr keys = sums ? clean(b.load(k, item.rows, sums->getDepth())) : Expr();

  enum Field : uint8_t { ValueGrad, KeyGrad, Largest };
  auto addQueries = [&](const Pairs &pairs, ValueRange state) {
    const Rows &queries = pairs.streamed;
    Operands streamed = load(item, q, outGrad, queries);
    Expr pieces = folds.any() ? rowTerms.loadPieces(queries) : Expr();
    RowTerms::Shifts shifts;
    if (!folds.shifts)
      shifts = rowTerms.loadShifts(queries, item.isCareful);
    Expr terms =
        wants.grads && !folds.terms ? rowTerms.loadTerms(queries) : Expr();
    Weights weights =
        recomputation.find(pairs, resident, streamed, shifts, terms, pieces);
    Values next(state);
    if (wants.grads)
      next[Largest] = scaling.raise(b(state[Largest]), weights.exactGrads);
    if (valueGrad)
      next[ValueGrad] =
          isCareful ? addCarefully(b, problem, weights.values, weights.scores,
                                   streamed.value, b(state[ValueGrad]))
                    : b.product(weights.values, streamed.value,
                                Transposed::None, state[ValueGrad]);
    if (keyGrad)
      next[KeyGrad] = b.product(weights.grads, clean(streamed.score),
                                Transposed::None, state[KeyGrad]);
    if (!sums)
      return next;
    Expr defects = corrects ? b.addColumns(getDefects(weights)) : Expr();
    sums->add(b.product(weights.grads, keys, Transposed::Lhs), defects,
              queries);
    return next;
  };
  auto zerosLike = [&](Expr tile) {
    return b.filled(cast<VectorType>(tile.getType()).getShape(), 0);
  };
  Values grads =
      item.loop({zerosLike(resident.value), zerosLike(resident.score),
                 b.filled(item.rows.size(), 0)},
                addQueries);

  KeySums found;
  if (valueGrad)
    found.grads[valueGrad] = b(grads[ValueGrad]);
  if (keyGrad)
    found.grads[keyGrad] = wants.boost.remove(b(grads[KeyGrad]));
  // A sweep of the queries has more time to spare for it.
  if (wants.grads && (sums || !sweepsQueries || item.isCareful))
    found.largest = b(grads[Largest]);
  storeKeySums(item, found);
  if (item.isCareful)
    return;
  // What leaks into dV also leaks into dK, unless a function's dS is cleared.
  if (valueGrad && keyGrad && pullback)
    repairs.check(b(grads[ValueGrad]), item.rows);
  repairs.check(b(grads[keyGrad ? KeyGrad : ValueGrad]), item.rows);
}

void Backward::storeKeySums(const Item &item, const KeySums &sums) {
  auto storeWhole = [&] {
    for (auto [result, sum] : sums.grads)
      finishKeys(result, sum, item.rows);
    if (sums.largest)
      scaling.measureGrads(sums.largest, k, item.rows);
  };
  if (!item.share.slot)
    return storeWhole();
  buildWhen(b, item.share.isWhole(), storeWhole);
  buildWhen(b, item.share.isPart(), [&] {
    Rows place = partSums->getPlace(item);
    for (auto [result, sum] : sums.grads)
      b.store(sum, partSums->getBuffer(result), place);
    if (sums.largest)
      scaling.measureGrads(
          sums.largest, partSums->getBuffer(sums.grads.front().first), place);
  });
}

void Backward::finishKeys(Value result, Expr sum, const Rows &rows) {
  if (result == kGrad)
    scaling.storeKeyGrad(sum, result, rows);
  else
    scaling.storeValueGrad(sum, result, rows);
}

void Backward::finishQueries(const QuerySums &sums, const Rows &rows,
                             const Repairs &repairs) {
  Boost boost = boosts.get(Sequence::Queries, rows);
  Expr sum = boost.remove(sums.collect(rows));
  if (corrects)
    sum = correct(sum, boost.remove(sums.collectDefects(rows)),
                  loadAnchors(b, problem, anchorKeys, rows, getDepth(sum)),
                  rowTerms.loadTerms(rows), rows);
  scaling.storeQueryGrad(sum, qGrad, rows);
  repairs.check(sum, rows);
}

//===----------------------------------------------------------------------===//
// With the queries resident
//===----------------------------------------------------------------------===//

void Backward::sweepQueries(const Item &item, const Repairs &repairs) {
  Recomputation::Wants wants = getWants(Sequence::Queries, item);
  Recomputation recomputation(b, problem, Sequence::Queries, item, wants);
  bool isCareful = item.isCareful && mayHidePairs(problem);
  // Without a way to fetch an anchor, the weighted mean of the keys serves.
  bool findsMeans = corrects && !problem.target->hasElementAccess &&
                    !problem.residues.centers;
  Operands resident = load(item, q, outGrad, item.rows);
  auto shifts = rowTerms.loadShifts(item.rows, item.isCareful);
  Expr terms = rowTerms.loadTerms(item.rows);

  enum Field : uint8_t { QueryGrad, Means, Defects, Largest };
  auto addKeys = [&](const Pairs &pairs, ValueRange state) {
    Operands streamed = load(item, k, v, pairs.streamed);
    Weights weights =
        recomputation.find(pairs, resident, streamed, shifts, terms);
    Expr keys = isCareful ? keepFinite(b, streamed.score) : streamed.score;
    Values next(state);
    next[Largest] = scaling.raise(b(state[Largest]), weights.exactGrads);
    if (corrects)
      next[Defects] = b.addRows(getDefects(weights), state[Defects]);
    if (findsMeans)
      next[Means] =
          b.product(weights.values, keys, Transposed::None, state[Means]);
    next[QueryGrad] =
        b.product(weights.grads, keys, Transposed::None, state[QueryGrad]);
    return next;
  };
  int64_t depth = getDepth(resident.score);
  Expr zeros = b.filled({item.rows.size(), depth}, 0);
  Values sums =
      item.loop({zeros, zeros, terms.like(0), terms.like(0)}, addKeys);
  if (sweepsQueries)
    scaling.measureGrads(b(sums[Largest]), q, item.rows);
  if (!qGrad)
    return;

  Expr sum = wants.boost.remove(b(sums[QueryGrad]));
  if (corrects)
    sum = correct(sum, wants.boost.remove(b(sums[Defects])),
                  findsMeans
                      ? b(sums[Means])
                      : loadAnchors(b, problem, anchorKeys, item.rows, depth),
                  terms, item.rows);
  scaling.storeQueryGrad(sum, qGrad, item.rows);
  if (!item.isCareful)
    repairs.check(sum, item.rows);
}

//===----------------------------------------------------------------------===//
// The program
//===----------------------------------------------------------------------===//

void Backward::finishCaptures() {
  if (captureSums)
    captureSums->finish();
  captureSums.reset();
}

LogicalResult Backward::build() {
  bool sweepsKeys = kGrad || vGrad,
       hasCaptures = !problem.grads.captures.empty();
  int64_t depth = std::max(getDepth(k), getDepth(v));
  bool fuses = accumulatesQueryGrad(problem);
  bool refines = needsRefinedTerms();

  auto choose = [&](Kernel kernel, bool isUsed) -> FailureOr<ScheduleAttr> {
    return isUsed ? getSchedule(b.getLoc(), problem, kernel) : ScheduleAttr();
  };
  auto forKeys = choose(Kernel::Backward, sweepsKeys);
  if (failed(forKeys))
    return failure();
  bool mayNotFuse = fuses && forKeys->getLeastReach() > 0;
  sweepsQueries = (qGrad && !fuses) || mayNotFuse ||
                  (CaptureSums::areNeeded(problem) && !sweepsKeys);
  auto forRows = choose(Kernel::Prepare, true);
  auto forKeysAlone = choose(Kernel::BackwardKV, mayNotFuse);
  auto forQueries = choose(Kernel::BackwardQ, sweepsQueries || refines);
  auto forRepairs = getRepairSchedule(b.getLoc(), problem);
  auto forKeyRepairs = choose(Kernel::BackwardRepair, usesRepairs(problem));
  if (failed(forRows) || failed(forKeysAlone) || failed(forQueries) ||
      failed(forRepairs) || failed(forKeyRepairs))
    return failure();

  // The planner's kernels come together, so that they can be chained.

  std::optional<Sweep> querySweep, keySweep, keysAloneSweep;
  if (*forQueries || (qGrad && *forRepairs))
    ofQueries.emplace(b, problem, Sequence::Queries);
  if (*forQueries)
    querySweep.emplace(b, problem, *ofQueries, *forQueries);
  if (sweepsKeys) {
    ofKeys.emplace(b, problem, Sequence::Keys);
    keySweep.emplace(b, problem, *ofKeys, *forKeys);
  }
  if (mayNotFuse)
    keysAloneSweep.emplace(b, problem, *ofKeys, *forKeysAlone);
  if (sweepsKeys && problem.target->lanesPerWarp) {
    Expr slots = keySweep->split(/*hasCompany=*/sweepsQueries && !fuses);
    int64_t rows = forKeys->getRows();
    bool mayBeCut = keySweep->mayCutTiles();
    if (mayNotFuse) {
      mayBeCut |= keysAloneSweep->mayCutTiles();
      slots = slots.max(keysAloneSweep->split(/*hasCompany=*/true));
      rows = std::max(rows, forKeysAlone->getRows());
    }
    partSums.emplace(b, slots, rows, mayBeCut, ArrayRef{kGrad, vGrad});
  }
  std::optional<QuerySums> sums;
  if (fuses)
    sums.emplace(b, problem, *keySweep, *forKeys, ofQueries, corrects);
  Condition fused = sums ? sums->areUsed() : Condition();
  Condition unfused = sums ? sums->areUnused() : Condition();
  Repairs keyRepairs(b, problem, ofKeys ? &*ofKeys : nullptr, *forKeyRepairs);
  Repairs queryRepairs(b, problem, qGrad && ofQueries ? &*ofQueries : nullptr,
                       *forRepairs);

  rowTerms.makeTables(qGrad || kGrad || problem.grads.sinks || hasCaptures);
  if (getFolds(*forKeys).any() || getFolds(*forKeysAlone).any())
    rowTerms.makePieces();
  b.launchOnTiles("prepare", *forRows, q, 1, forRows->getRows(),
                  [&](const Rows &rows) {
                    rowTerms.tabulate(rows, getPaddedDepth(v, *forRows));
                  });
  if (sums)
    b.launchIf(fused, [&] { sums->clear(qGrad); });
  if (refines) {
    Value table = rowTerms.makeTable();
    querySweep->launch("row_terms",
                       [&](const Item &item) { refineTerms(item, table); });
    rowTerms.setTerms(table);
  }
  boosts.measure(rowTerms.getTerms());
  if (problem.grads.sinks)
    buildSinksGradient(b, problem, rowTerms);
  if (failed(buildStoredGradients(b, problem, rowTerms)))
    return failure();
  if (CaptureSums::areNeeded(problem))
    captureSums.emplace(b, problem);

  // Sums that do not fit together take a sweep each.
  auto forEachKeyPass = [&](bool areApart,
                            function_ref<void(Value, Value)> launch) {
    if (areApart && kGrad && vGrad) {
      launch(kGrad, {});
      launch({}, vGrad);
    } else if (sweepsKeys) {
      launch(kGrad, vGrad);
    }
  };
  auto keysBody = [&](Value keyGrad, Value valueGrad, const QuerySums *shared) {
    return [=, this, &keyRepairs](const Item &item) {
      sweepKeys(item, keyGrad, valueGrad, shared, keyRepairs);
    };
  };
  forEachKeyPass(
      sweepsKeys && !holdsBothSums(problem, *forKeys), [&](Value dk, Value dv) {
        b.launchAsTeam([&] {
          b.launchIf(fused, [&] {
            keySweep->launch("backward",
                             keysBody(dk, dv, sums ? &*sums : nullptr));
          });
          if (mayNotFuse)
            b.launchIf(unfused, [&] {
              keysAloneSweep->launch("backward_kv", keysBody(dk, dv, nullptr));
            });
        });
        finishCaptures();
      });
  // This does not depend on the last launch, and so may fill its idle end.
  auto body = [&](const Item &item) { sweepQueries(item, queryRepairs); };
  if (sweepsQueries)
    b.launchIf(unfused, [&] { querySweep->launch("backward_q", body); });
  finishCaptures();

  if (partSums)
    partSums->join(*forRows, [&](Value result, Expr sum, const Rows &rows) {
      finishKeys(result, sum, rows);
    });
  if (sums)
    b.launchIf(fused, [&] {
      sums->launch("finish", qGrad, [&](const Rows &rows) {
        finishQueries(*sums, rows, queryRepairs);
      });
    });

  // A repair also keeps cleaned copies of its operands in shared memory.
  constexpr int64_t kMostRepairedBits = 256 * 16;
  int64_t rowBits = depth * getElementTypeOrSelf(k).getIntOrFloatBitWidth();
  // It widens FP8 in registers, which would spill. That is tolerated except
  // with tensor memory, where no card has shown what it costs.
  constexpr int64_t kDeepestWidened = 64;
  bool isCrowded = problem.scales && problem.target->tensorMemoryColumns &&
                   depth > kDeepestWidened;
  forEachKeyPass(
      rowBits > kMostRepairedBits || isCrowded, [&](Value dk, Value dv) {
        keyRepairs.launch("backward_repair", keysBody(dk, dv, nullptr));
      });
  queryRepairs.launch("backward_q_repair", body);
  scaling.finish();
  return success();
}

LogicalResult mlir::attn::buildBackward(ImplicitLocOpBuilder &b,
                                        const Problem &problem) {
  return Backward(b, problem).build();
}
