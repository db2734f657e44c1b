//===- Functions.cpp - An op's score and mask functions -------------------===//

#include "attn/Dialect/Attn/Transforms/Functions.h"

#include "attn/Dialect/Attn/IR/BlockOps.h"
#include "attn/Dialect/Attn/IR/TangentOps.h"
#include "attn/Dialect/Attn/Transforms/Surveys.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::attn;

static bool isDivision(Operation *op) {
  using namespace arith;
  return isa<DivSIOp, DivUIOp, FloorDivSIOp, CeilDivSIOp, RemSIOp, RemUIOp>(op);
}

static bool isShift(Operation *op) {
  return isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op);
}

/// Each of these has a lowering for every target and, on floats, a derivative.
static bool isSupported(Operation *op) {
  using namespace arith;
  using namespace math;
  return isDivision(op) || isShift(op) ||
         isa<ReadOp, InBlocksOp, YieldOp, ConstantOp, SelectOp, CmpIOp, CmpFOp>(
             op) ||
         isa<AddIOp, SubIOp, MulIOp, AndIOp, OrIOp, XOrIOp, AbsIOp, MinSIOp,
             MaxSIOp, MinUIOp, MaxUIOp>(op) ||
         isa<ExtSIOp, ExtUIOp, TruncIOp, ExtFOp, TruncFOp, SIToFPOp, UIToFPOp,
             FPToSIOp>(op) ||
         isa<AddFOp, SubFOp, MulFOp, DivFOp, NegFOp, MinimumFOp, MaximumFOp,
             MinNumFOp, MaxNumFOp>(op) ||
         isa<AbsFOp, FloorOp, CeilOp, SqrtOp, RsqrtOp, ExpOp, Exp2Op, ExpM1Op,
             LogOp, Log2Op, Log1pOp, PowFOp, TanhOp, SinOp, CosOp, AtanOp,
             ErfOp>(op);
}

/// Narrow floats may be read and converted, but arithmetic is in f32.
static bool isSupported(Type type, Operation *op) {
  if (isa<Float16Type, BFloat16Type>(type))
    return isa<ReadOp, arith::ExtFOp, arith::TruncFOp>(op);
  return type.isF32() || (type.isSignlessInteger() &&
                          llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                                             type.getIntOrFloatBitWidth()));
}

static LogicalResult checkOp(Operation *op) {
  if (!isSupported(op))
    return op->emitOpError("is not supported in a score or mask function");
  if (auto lists = dyn_cast<InBlocksOp>(op)) {
    if (lists.getCounts().getType().getEncoding() ||
        lists.getColumns().getType().getEncoding())
      return op->emitOpError("needs tensors with no encoding");
    return success();
  }
  auto read = dyn_cast<ReadOp>(op);
  SmallVector<Type> types(op->getResultTypes());
  if (!read)
    llvm::append_range(types, op->getOperandTypes());
  for (Type type : types)
    if (!isSupported(type, op))
      return op->emitOpError("on ")
             << type << " is not supported in a score or mask function";
  if (!read)
    return success();
  RankedTensorType tensor = read.getTensor().getType();
  if (tensor.getEncoding() || tensor.getRank() < 1 || tensor.getRank() > 6)
    return op->emitOpError(
        "needs a tensor of 1 to 6 dimensions, with no encoding");
  return success();
}

static void nameCaptures(Functions &functions, ArrayRef<NamedTensor> others) {
  llvm::StringSet<> taken = {
      "out",         "lse",        "sinks",       "plan",        "offsets",
      "segment_ids", "q_position", "kv_position", "first_batch", "first_head"};
  for (const NamedTensor &tensor : others)
    taken.insert(tensor.name);
  int64_t unnamed = 0;
  for (auto &[tensor, name] : functions.captures) {
    if (auto named = dyn_cast<NameLoc>(tensor.getLoc()))
      name = named.getName().str();
    // A gradient is called after its tensor, with a "d" in front.
    while (name.empty() || taken.contains(name) || taken.contains("d" + name) ||
           (name.front() == 'd' && taken.contains(name.substr(1))))
      name = "capture" + std::to_string(unnamed++);
    taken.insert(name);
  }
}

static LogicalResult checkWanted(AttentionOpInterface op, Block *score) {
  auto isRead = [&](Value tensor) {
    return score && llvm::any_of(score->getOps<ReadOp>(), [&](ReadOp read) {
             return read.getTensor() == tensor;
           });
  };
  for (Value tensor : getWrt(op))
    if (isRead(tensor) == (tensor == op.getSinks()))
      return op.emitOpError("needs each tensor in 'wrt' to be either the "
                            "sinks or one that the score function reads");
  auto along = dyn_cast<TangentOpInterface>(op.getOperation());
  if (along && !llvm::all_of(along.getVarying(), isRead))
    return op.emitOpError("needs each tensor in 'varying' to be one that the "
                          "score function reads");
  return success();
}

/// It also checks the functions' ops.
static LogicalResult findCaptures(Functions &functions) {
  SmallVector<Block *> bodies = {functions.score};
  bodies.append(functions.masks);
  bodies.push_back(functions.keep);
  llvm::erase(bodies, nullptr);
  // Compile time grows with this, times the elements that a thread holds.
  constexpr size_t kMostOps = 1000;
  for (Block *body : bodies)
    if (size_t count = body->getOperations().size(); count > kMostOps)
      return body->getParentOp()->emitOpError("has ")
             << count << " ops, but at most " << kMostOps << " are supported";
  for (Block *body : bodies)
    for (Operation &inner : *body) {
      if (failed(checkOp(&inner)))
        return failure();
      for (Value operand : inner.getOperands())
        if (isa<TensorType>(operand.getType()))
          functions.captures.try_emplace(operand);
    }
  return success();
}

FailureOr<Functions> Functions::compute(AttentionOpInterface op,
                                        const MaskSummary &mask) {
  Functions functions;
  if (Value score = op.getScore()) {
    auto source = score.getDefiningOp<ScoreOp>();
    if (!source)
      return op.emitOpError(
          "needs a score function that comes straight from 'attn.score'");
    functions.score = source.getBody();
  }
  if (Value keep = op.getKeep()) {
    auto source = keep.getDefiningOp<FunctionMaskOp>();
    if (!source)
      return op.emitOpError("needs a dropout mask that comes straight from "
                            "'attn.mask.function'");
    functions.keep = source.getBody();
  }
  for (FunctionMaskOp source : mask.functions)
    functions.masks.push_back(source.getBody());

  if (failed(findCaptures(functions)))
    return failure();
  if (auto along = dyn_cast<TangentOpInterface>(op.getOperation()))
    for (Value tangent : along.getTangents())
      functions.captures.try_emplace(tangent);
  SmallVector<NamedTensor> others = op.getInputTensors();
  others.append(mask.getTensors());
  nameCaptures(functions, others);
  if (failed(checkWanted(op, functions.score)))
    return failure();
  return functions;
}

FailureOr<Functions> mlir::attn::findFunctions(SurveyOp op) {
  auto source = op.getMask().getDefiningOp<FunctionMaskOp>();
  if (!source)
    return op.emitOpError(
        "needs a mask that comes straight from 'attn.mask.function'");
  Functions functions;
  functions.masks = {source.getBody()};
  if (failed(findCaptures(functions)))
    return failure();
  nameCaptures(functions, NamedTensor{"flags", op, {}});
  return functions;
}

PairArguments::PairArguments(Block *body) {
  ArrayRef<BlockArgument> last = body->getArguments().take_back(4);
  batch = last[0];
  head = last[1];
  query = last[2];
  key = last[3];
}

bool mlir::attn::dependsOn(Value value, Value argument) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next)
    if (Operation *op = sources[next].getDefiningOp();
        op && op->getBlock() == argument.getParentBlock())
      sources.insert_range(op->getOperands());
  return sources.contains(argument);
}

ConstantIntRanges mlir::attn::getRange(Value value, bool hasOffsets,
                                       unsigned depth) {
  constexpr unsigned kDeepest = 6;
  unsigned width = ConstantIntRanges::getStorageBitwidth(value.getType());
  auto range = ConstantIntRanges::maxRange(width);
  if (isa<BlockArgument>(value) && !hasOffsets)
    return ConstantIntRanges::fromSigned({width, 0},
                                         APInt::getSignedMaxValue(width));
  auto op = value.getDefiningOp<InferIntRangeInterface>();
  if (!op || depth == kDeepest ||
      !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<IntegerType>))
    return range;
  op.inferResultRanges(
      llvm::map_to_vector(
          op->getOperands(),
          [&](Value x) { return getRange(x, hasOffsets, depth + 1); }),
      [&](Value, const ConstantIntRanges &inferred) { range = inferred; });
  return range;
}

Value mlir::attn::cloneTotal(ImplicitLocOpBuilder &b, Operation *op,
                             ValueRange operands) {
  Values safe(operands);
  Type type = op->getResult(0).getType();
  if (isShift(op))
    safe[1] = Expr(b, safe[1]) & (type.getIntOrFloatBitWidth() - 1);
  if (APInt known;
      isDivision(op) && !(matchPattern(safe[1], m_ConstantInt(&known)) &&
                          known.isStrictlyPositive())) {
    Expr dividend(b, safe[0]), divisor(b, safe[1]);
    Expr traps = divisor.eq(0);
    if (!isa<arith::DivUIOp, arith::RemUIOp>(op))
      traps =
          traps | (divisor.eq(-1) &
                   dividend.eq(llvm::minIntN(type.getIntOrFloatBitWidth())));
    safe[1] = traps.select(1, divisor);
  }

  Operation *copy = b.clone(*op);
  copy->setOperands(safe);
  if (auto tile = safe.empty() ? VectorType()
                               : dyn_cast<VectorType>(safe.back().getType()))
    copy->getResult(0).setType(tile.clone(type));
  return copy->getResult(0);
}

Value mlir::attn::resolveIndex(ImplicitLocOpBuilder &b, Value index, Value size,
                               bool mayBeNegative) {
  // As unsigned numbers, the negative ones are the greatest.
  Expr given(b, index);
  Value wrapped = mayBeNegative
                      ? b.createOrFold<arith::MinUIOp>(given, given + size)
                      : index;
  return b.createOrFold<arith::MinUIOp>(wrapped, given.like(Expr(b, size) - 1));
}
