//===- AttnToTile.cpp - One tile program for each attention op ------------===//
//
// Replaces each op with a run of a new program. The algorithm that fills the
// program is in the other files.
//
//===----------------------------------------------------------------------===//

#include "BlockTables.h"
#include "ElementaryMath.h"
#include "Lifts.h"
#include "Linearization.h"
#include "MaskTerms.h"
#include "Merge.h"
#include "Quantization.h"
#include "Recovery.h"
#include "Requests.h"
#include "Requirements.h"
#include "RowSums.h"
#include "SignedMasks.h"
#include "SpoiledRows.h"
#include "Statement.h"
#include "StaticShapes.h"
#include "Survey.h"
#include "attn/Conversion/AttnToTile/Passes.h"
#include "attn/Dialect/Attn/IR/CacheOps.h"
#include "attn/Dialect/Attn/IR/RowSumOps.h"
#include "attn/Dialect/Attn/IR/TangentOps.h"
#include "attn/Dialect/Attn/IR/TileSizes.h"
#include "attn/Dialect/Attn/Transforms/Legality.h"
#include "attn/Dialect/Attn/Transforms/MaskSummary.h"
#include "attn/Dialect/Attn/Transforms/Parts.h"
#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "attn/Target/Schedules.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::attn {
#define GEN_PASS_DEF_CONVERTATTNTOTILEPASS
#include "attn/Conversion/AttnToTile/Passes.h.inc"
} // namespace mlir::attn

using namespace mlir;
using namespace mlir::attn;

static constexpr StringLiteral kSchedulesAttr = "tile.schedules";

static void replaceWithRun(Operation *op, tile::ProgramOp program,
                           ValueRange inputs) {
  IRRewriter rewriter(op);
  ReifiedRankedShapedTypeDims shapes;
  (void)reifyResultShapes(rewriter, op, shapes);
  SmallVector<Value> outputs;
  for (auto [type, shape] : llvm::zip_equal(op->getResultTypes(), shapes)) {
    SmallVector<Value> dynamicSizes = decomposeMixedValues(shape).second;
    outputs.push_back(
        tensor::EmptyOp::create(rewriter, op->getLoc(), type, dynamicSizes));
  }
  rewriter.replaceOpWithNewOp<tile::RunOp>(
      op, op->getResultTypes(), program.getSymName(), inputs, outputs);
}

static tile::ProgramOp createProgram(Operation *op, StringRef name,
                                     const Target &target,
                                     SymbolTableCollection &symbols) {
  ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
  auto program = tile::ProgramOp::create(b, name, TypeRange(), target.name);
  symbols.getSymbolTable(SymbolTable::getNearestSymbolTable(op))
      .insert(program);
  return program;
}

/// The op's operands and results, and `others`.
static SmallVector<NamedTensor> getTensors(auto op,
                                           ArrayRef<NamedTensor> others = {}) {
  SmallVector<NamedTensor> tensors = op.getInputTensors();
  llvm::append_range(tensors, others);
  tensors.append(op.getResultTensors());
  return tensors;
}

static LogicalResult convert(PlanOp op, const Target &target, Numbers numbers,
                             SymbolTableCollection &symbols) {
  FailureOr<MaskSummary> mask = MaskSummary::compute(op);
  if (failed(mask))
    return failure();

  tile::ProgramOp program = createProgram(op, "attn_plan", target, symbols);
  Signature signature(program, target);
  Problem problem = stateProblem(op, *mask, signature, numbers);
  problem.target = &target;

  auto b = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), program.getBody());
  buildRequirements(b, signature.getBuffers(), problem,
                    mask->needsEqualLengths);
  if (target.needsStaticShapes &&
      failed(makeShapesStatic(program, signature.getBuffers(),
                              mask->getTensors(), problem)))
    return failure();
  makeMasksSigned(b, problem);
  buildPlan(b, problem);
  replaceWithRun(op, program, signature.getInputs());
  return success();
}

static LogicalResult convert(MergeOpInterface op, const Target &target,
                             SymbolTableCollection &symbols) {
  tile::ProgramOp program = createProgram(
      op, isa<MergeOp>(op) ? "attn_merge" : "attn_merge_bwd", target, symbols);
  Signature signature(program, target);
  signature.addInputs(op.getInputTensors());
  signature.addOutputs(op.getResultTensors());

  auto b = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), program.getBody());
  buildRequirements(b, signature.getBuffers(), Problem(),
                    /*needsEqualLengths=*/false);
  if (target.needsStaticShapes &&
      failed(makeShapesStatic(program, signature.getBuffers(), getTensors(op),
                              Problem())))
    return failure();
  if (failed(buildMerge(b, op, program.getArguments(), target)))
    return failure();
  replaceWithRun(op, program, signature.getInputs());
  return success();
}

static void convert(AppendOp op, const Target &target,
                    SymbolTableCollection &symbols) {
  tile::ProgramOp program = createProgram(op, "attn_append", target, symbols);
  Signature signature(program, target);
  Problem problem;
  problem.target = &target;
  SmallVector<NamedTensor> inputs = op.getInputTensors();
  problem.q = signature.addElementwise(inputs.front());
  signature.addInputs(ArrayRef(inputs).drop_front());
  problem.cache.lengths = signature.claim(op.getLengths());
  problem.cache.table = signature.claim(op.getTable());
  problem.cache.offsets = signature.claim(op.getOffsets());
  problem.k = signature.addElementwise(op.getNamedPool());

  auto b = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), program.getBody());
  buildRequirements(b, signature.getBuffers(), Problem(),
                    /*needsEqualLengths=*/false);
  buildAppend(b, problem);
  IRRewriter(op).replaceOpWithNewOp<tile::RunOp>(
      op, TypeRange(), program.getSymName(), signature.getInputs(),
      op.getPool());
}

static LogicalResult buildKernels(ImplicitLocOpBuilder &b, Operation *op,
                                  Problem &problem, Signature &signature) {
  if (isa<PagedOp>(op))
    return buildPaged(b, problem);
  if (auto quantize = dyn_cast<QuantizeOp>(op))
    return buildQuantize(b, problem, quantize, signature);
  if (auto quantize = dyn_cast<QuantizeDoutOp>(op))
    return buildQuantize(b, problem, quantize, signature);
  if (isa<RowSumsOp>(op))
    return buildRowSums(b, problem,
                        llvm::map_to_vector(op->getResults(), [&](Value sums) {
                          return signature.claim(sums);
                        }));
  if (auto backward = dyn_cast<BackwardOp>(op);
      backward && backward.getResidues().empty() && needsResidues(backward) &&
      failed(recoverResidues(
          b, problem, ForwardOp::getResidueTypes(backward.getOut().getType()))))
    return failure();
  auto along = dyn_cast<TangentOpInterface>(op);
  if (!along)
    return isa<ForwardOp>(op) ? buildForward(b, problem)
                              : buildBackward(b, problem);
  Tangents tangents{signature.claim(along.getTq()),
                    signature.claim(along.getTk()),
                    signature.claim(along.getTv()),
                    signature.claim(along.getTsinks()),
                    along.getVarying(),
                    along.getTangents()};
  requireFit(b, problem, tangents);
  auto first = dyn_cast<JvpOp>(op);
  if (!first)
    return buildHvp(b, problem, tangents);
  tangents.out = signature.claim(first.getTout());
  tangents.lse = signature.claim(first.getTlse());
  return buildJvp(b, problem, tangents);
}

static LogicalResult convert(AttentionOpInterface op, const Target &target,
                             DictionaryAttr schedules, Numbers numbers,
                             SymbolTableCollection &symbols) {
  FailureOr<MaskSummary> mask = MaskSummary::compute(op);
  if (failed(mask))
    return failure();

  FailureOr<Functions> functions = Functions::compute(op, *mask);
  if (failed(functions))
    return failure();
  functions->guardReads(op);
  BlockTables blockTables(*functions, op.getQPosition() || op.getFirstBatch());

  bool isForward = isa<ForwardOp>(op);
  tile::ProgramOp program = createProgram(
      op, ("attn_" + op->getName().stripDialect()).str(), target, symbols);
  Signature signature(program, target);
  Problem problem = stateProblem(op, *mask, *functions, signature, numbers);
  problem.target = &target;
  problem.hints.schedules = schedules;
  problem.hints.tileSizes =
      op->getAttrOfType<DenseI64ArrayAttr>(kTileSizesAttr);
  problem.hints.fewQueries = isForward && cast<ForwardOp>(op).getFewQueries() &&
                             !op.getScales() && op.getResidues().empty() &&
                             !target.hasFixedGrid;
  problem.isInvariant = op->hasAttr(kInvariantAttr);
  problem.hints.fewQueries &= !problem.isInvariant;
  if (auto paged = dyn_cast<PagedOp>(*op))
    problem.hints.fewQueries = paged.getFewQueries();

  auto b = ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), program.getBody());
  if (problem.origin.query)
    problem.masks.band.shift =
        arith::SubIOp::create(b, problem.origin.query, problem.origin.key);
  sortMaskTerms(problem);
  buildRequirements(b, signature.getBuffers(), problem,
                    mask->needsEqualLengths);
  if (target.needsStaticShapes &&
      failed(makeShapesStatic(program, signature.getBuffers(),
                              getTensors(op, mask->getTensors()), problem)))
    return failure();
  makeMasksSigned(b, problem);
  blockTables.fill(b, problem);
  if (failed(liftOperands(b, problem)) ||
      failed(buildKernels(b, op, problem, signature)))
    return failure();
  keepSubnormals(program, problem);
  if (isa<ForwardOp, JvpOp>(op))
    spoilMisreadRows(b, problem);
  if (!functions->empty() && failed(reduceToElementaryMath(program)))
    return failure();

  replaceWithRun(op, program, signature.getInputs());
  return success();
}

static FailureOr<DictionaryAttr> getSchedules(ModuleOp module) {
  Attribute given = module->getAttr(kSchedulesAttr);
  if (!given)
    return DictionaryAttr();
  auto schedules = dyn_cast<DictionaryAttr>(given);
  if (!schedules || !llvm::all_of(schedules, [](NamedAttribute entry) {
        return isa<tile::ScheduleAttr>(entry.getValue());
      }))
    return emitError(module.getLoc())
           << kSchedulesAttr << " must be a dictionary of #tile.schedule";
  for (NamedAttribute entry : schedules)
    if (!llvm::is_contained(getKernelNames(), entry.getName().getValue()))
      return emitError(module.getLoc())
             << kSchedulesAttr << " names the kernel '"
             << entry.getName().getValue() << "', but the kernels are "
             << llvm::join(getKernelNames(), ", ");
  return schedules;
}

namespace {
struct ConvertAttnToTile
    : attn::impl::ConvertAttnToTilePassBase<ConvertAttnToTile> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    FailureOr<const Target *> device = checkLegality(module, target);
    FailureOr<DictionaryAttr> schedules = getSchedules(module);
    if (failed(device) || failed(schedules))
      return signalPassFailure();
    FailureOr<Numbers> numbers = Numbers::read(module, **device);
    if (failed(numbers))
      return signalPassFailure();

    SmallVector<AttentionOpInterface> ops;
    module.walk([&](AttentionOpInterface op) { ops.push_back(op); });
    SymbolTableCollection symbols;
    for (AttentionOpInterface op : ops)
      if (failed(convert(op, **device, *schedules, *numbers, symbols)))
        return signalPassFailure();
    SmallVector<SurveyOp> surveys;
    module.walk([&](SurveyOp op) { surveys.push_back(op); });
    for (SurveyOp op : surveys)
      if (failed(convertSurvey(
              op, createProgram(op, "attn_survey", **device, symbols),
              **device)))
        return signalPassFailure();
    SmallVector<PlanOp> plans;
    module.walk([&](PlanOp op) { plans.push_back(op); });
    for (PlanOp op : plans)
      if (failed(convert(op, **device, *numbers, symbols)))
        return signalPassFailure();
    SmallVector<MergeOpInterface> merges;
    module.walk([&](MergeOpInterface op) { merges.push_back(op); });
    for (MergeOpInterface op : merges)
      if (failed(convert(op, **device, symbols)))
        return signalPassFailure();
    SmallVector<AppendOp> appends;
    module.walk([&](AppendOp op) { appends.push_back(op); });
    for (AppendOp op : appends)
      convert(op, **device, symbols);
    eraseUnusedMasks(module);
    module->removeAttr(kSchedulesAttr);
    module->removeAttr(kSizesAttr);
    module->removeAttr(kNumbersAttr);
  }
};
} // namespace
