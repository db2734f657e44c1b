//===- Survey.cpp - A flag for each block of a mask function --------------===//
//
// The flags are the marks that a sweep would make, of tiles as large as a
// block.
//
//===----------------------------------------------------------------------===//

#include "Survey.h"

#include "BlockMarks.h"
#include "BlockTables.h"
#include "ElementaryMath.h"
#include "Requirements.h"
#include "attn/Dialect/Attn/Transforms/Legality.h"
#include "attn/Dialect/Attn/Transforms/Surveys.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::attn;

/// Gives the problem a `q` and a `k` that have sizes, but no elements.
static void addTokens(TileBuilder &b, Problem &problem, Value flags,
                      int64_t size) {
  Expr batches = b.dim(flags, 0), heads = b.dim(flags, 1);
  auto create = [&](Expr blocks) {
    tile::RequireOp::create(
        b, blocks < kSizeLimit / size,
        b.getStringAttr("{} blocks have 2^30 tokens or more"), blocks);
    return b.workspace(b.getI8Type(),
                       {batches, blocks * size, heads, Expr::index(b, 0)});
  };
  problem.q = create(b.dim(flags, 2));
  problem.k = create(b.dim(flags, 3));
}

static void buildSurvey(TileBuilder &b, const Problem &problem, Value flags,
                        int64_t size) {
  Expr batches = b.dim(flags, 0), heads = b.dim(flags, 1);
  Intervals intervals(b, problem, Sequence::Queries);
  WorkList workList(b, intervals, {batches, heads, Expr::index(b, 1), size});
  Problem showing = problem, misreading = problem;
  showing.masks.opaqueTerms = {getYielded(problem.functions.masks.front())};
  misreading.masks.opaqueTerms = problem.functions.misreads;
  BlockMarks marks(b, showing, intervals, workList, size, size);
  std::optional<BlockMarks> misreads;
  if (!problem.functions.misreads.empty())
    misreads.emplace(b, misreading, intervals, workList, size, size);

  // So many items share a row of blocks.
  int64_t lanes = std::max<int64_t>(problem.target->lanesPerWarp, 1);
  Expr rows = b.dim(flags, 2).toI32(), columns = b.dim(flags, 3).toI32();
  b.launch("flags", workList.size() * lanes, {}, [&](Expr item) {
    Expr lane = item % lanes, row = item / lanes % rows;
    Expr flatHead = item / lanes / rows;
    Expr batch = flatHead / heads.toI32(), head = flatHead % heads.toI32();
    Expr count = (columns - lane).max(0).ceilDiv(lanes);
    buildFor(b, count, {}, [&](Expr i, ValueRange) {
      Expr column = i * lanes + lane;
      auto read = [&](const BlockMarks &some) {
        return some.getBlock(some.getPlace(batch, head, row), column);
      };
      auto [shows, hides] = read(marks);
      if (misreads)
        hides = hides | read(*misreads).first;
      auto get = [&](int flag) { return Expr(b, b.getI8Type(), flag); };
      Expr flag = hides.select(get(SurveyOp::Partial), get(SurveyOp::Full));
      b.write(shows.select(flag, get(SurveyOp::Hidden)), flags,
              {batch, head, row, column});
      return Values();
    });
  });
}

LogicalResult mlir::attn::convertSurvey(SurveyOp op, tile::ProgramOp program,
                                        const Target &target) {
  FailureOr<Functions> functions = findFunctions(op);
  if (failed(functions))
    return failure();
  functions->guardReads(nullptr);
  BlockTables blockTables(*functions, /*hasOffsets=*/false);

  Signature signature(program, target);
  Problem problem;
  problem.target = &target;
  problem.functions = *functions;
  for (const auto &[tensor, name] : functions->captures)
    problem.captures[tensor] = signature.addCapture(name, tensor);
  using enum Axis;
  Value flags = signature.addOutput(
      {"flags", op, {Batch, QueryHeads, QueryLength, KeyLength}});
  signature.allowAnyLayout(flags);

  TileBuilder b(
      ImplicitLocOpBuilder::atBlockBegin(op.getLoc(), program.getBody()));
  buildRequirements(b, signature.getBuffers(), problem,
                    /*needsEqualLengths=*/false);
  addTokens(b, problem, flags, op.getSize());
  blockTables.fill(b, problem);
  buildSurvey(b, problem, flags, op.getSize());
  if (failed(reduceToElementaryMath(program)))
    return failure();

  IRRewriter rewriter(op);
  Value empty = tensor::EmptyOp::create(rewriter, op.getLoc(), op.getType(),
                                        op.getBlocks());
  rewriter.replaceOpWithNewOp<tile::RunOp>(op, op->getResultTypes(),
                                           program.getSymName(),
                                           signature.getInputs(), empty);
  return success();
}
