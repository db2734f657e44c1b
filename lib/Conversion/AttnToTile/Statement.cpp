//===- Statement.cpp - States an op as a Problem --------------------------===//

#include "Statement.h"

#include "Factors.h"
#include "attn/Dialect/Attn/IR/AnyLayout.h"
#include "attn/Dialect/Attn/IR/CacheOps.h"
#include "attn/Dialect/Attn/IR/RowSumOps.h"
#include "attn/Dialect/Attn/IR/TangentOps.h"
#include "attn/Dialect/Attn/Transforms/Pairing.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>
#include <numbers>

using namespace mlir;
using namespace mlir::attn;

FailureOr<Numbers> Numbers::read(ModuleOp module, const Target &target) {
  Numbers numbers;
  Attribute given = module->getAttr(kNumbersAttr);
  if (!given)
    return numbers;
  if (target.needsStaticShapes)
    return emitError(module.getLoc())
           << target.name << " compiles sizes and numbers into its kernels, so "
           << "it takes no " << kNumbersAttr;
  auto add = [&](Attribute entry) {
    auto name = dyn_cast<StringAttr>(entry);
    bool *flag = llvm::StringSwitch<bool *>(name ? name.getValue() : "")
                     .Case("scale", &numbers.scale)
                     .Case("left", &numbers.left)
                     .Case("right", &numbers.right)
                     .Case("dropout", &numbers.dropout)
                     .Default(nullptr);
    if (flag)
      *flag = true;
    return flag != nullptr;
  };
  auto names = dyn_cast<ArrayAttr>(given);
  if (!names || !llvm::all_of(names, add))
    return emitError(module.getLoc())
           << kNumbersAttr << " is " << given << ", but must list some of "
           << R"("scale", "left", "right" and "dropout")";
  return numbers;
}

namespace {
/// Fills a problem, one group at a time.
struct Statement {
  Statement(Operation *op, Signature &signature, Numbers numbers)
      : b(op->getLoc(), op), signature(signature), numbers(numbers) {}

  void addBand(const MaskSummary &mask);
  void addFactors(AttentionOpInterface op);
  void addFunctions(AttentionOpInterface op, const Functions &functions);
  void addParameterGradients(AttentionOpInterface op);

  void claimMasks(const MaskSummary &mask);
  void claimTensors(AttentionOpInterface op);

  /// Builds what the run passes, in front of the op.
  ImplicitLocOpBuilder b;
  Signature &signature;
  Numbers numbers;
  Problem problem;
};
} // namespace

void Statement::addBand(const MaskSummary &mask) {
  Band &band = problem.masks.band;
  band = {mask.left, mask.right, mask.corner == Corner::BottomRight};
  auto release = [&](StringRef name, std::optional<int64_t> &side) {
    int64_t size = *std::exchange(side, INT32_MAX);
    return signature.addIndex(name, Expr::index(b, size));
  };
  if (numbers.left && band.left)
    band.leftLimit = release("left", band.left);
  if (numbers.right && band.right)
    band.rightLimit = release("right", band.right);
}

void Statement::addFactors(AttentionOpInterface op) {
  problem.scale = {op.getEffectiveScale()};
  problem.keptScale = {op.getKeptScale()};
  auto addBits = [&](StringRef name, double number) {
    auto bits = std::bit_cast<int32_t>(static_cast<float>(number));
    return signature.addIndex(name, Expr::index(b, bits));
  };
  if (double scale = problem.scale.known; numbers.scale && isModerate(scale)) {
    problem.scale.bits = addBits("scale", scale);
    problem.scale.log2Bits = addBits("log2_scale", scale * std::numbers::log2e);
  }
  if (numbers.dropout && op.getKeep())
    problem.keptScale.bits = addBits("kept_scale", problem.keptScale.known);
}

/// Whether `tensor` is one integer that only dropout reads, as its threshold.
static bool isDropoutNumber(Value tensor, const Functions &functions) {
  auto type = cast<ShapedType>(tensor.getType());
  auto needsBuffer = [&](Operation *user) {
    Block *body = user->getBlock();
    auto read = dyn_cast<ReadOp>(user);
    return body == functions.score ||
           llvm::is_contained(functions.masks, body) ||
           (body == functions.keep && !(read && read.getClamped()));
  };
  return type.getShape().equals(1) && type.getElementType().isInteger(32) &&
         llvm::none_of(tensor.getUsers(), needsBuffer);
}

void Statement::addFunctions(AttentionOpInterface op,
                             const Functions &functions) {
  problem.functions = functions;
  for (const auto &[tensor, name] : functions.captures) {
    if (!numbers.dropout || !isDropoutNumber(tensor, functions)) {
      problem.captures[tensor] = signature.addCapture(name, tensor);
      continue;
    }
    Value first = Expr::index(b, 0);
    Expr element(b, tensor::ExtractOp::create(b, tensor, first));
    problem.captures[tensor] = signature.addIndex(name, element.toIndex());
  }
  if (op.getQPosition()) {
    problem.origin.query = signature.addIndex("q_position", op.getQPosition());
    problem.origin.key = signature.addIndex("kv_position", op.getKvPosition());
  }
  if (op.getFirstBatch()) {
    problem.origin.batch =
        signature.addIndex("first_batch", op.getFirstBatch());
    problem.origin.head = signature.addIndex("first_head", op.getFirstHead());
  }
}

void Statement::addParameterGradients(AttentionOpInterface op) {
  DenseMap<Value, Value> added;
  for (Value tensor : getWrt(op)) {
    if (tensor == op.getSinks())
      problem.grads.sinks =
          signature.addOutput({"dsinks", tensor, {Axis::QueryHeads}});
    else
      added[tensor] = signature.addCaptureGradient(
          "d" + problem.functions.captures.lookup(tensor), tensor);
  }
  for (Value tensor : problem.functions.captures.keys())
    if (Value gradient = added.lookup(tensor))
      problem.grads.captures[tensor] = gradient;
}

void Statement::claimMasks(const MaskSummary &mask) {
  problem.masks.querySegments = signature.claim(mask.querySegments);
  problem.masks.keySegments = signature.claim(mask.keySegments);
  problem.masks.queryOffsets = signature.claim(mask.queryOffsets);
  problem.masks.keyOffsets = signature.claim(mask.keyOffsets);
  problem.masks.queryPlan = signature.claim(mask.queryPlan);
  problem.masks.keyPlan = signature.claim(mask.keyPlan);
}

/// In the order in which the op lists them.
void Statement::claimTensors(AttentionOpInterface op) {
  auto claim = [&](Value tensor) { return signature.claim(tensor); };
  problem.q = claim(op.getQ());
  problem.k = claim(op.getK());
  problem.v = claim(op.getV());
  TypeSwitch<Operation *>(op)
      .Case<ForwardOp, BackwardOp, JvpOp, PagedOp, RowSumsOp>([&](auto own) {
        problem.out = claim(own.getOut());
        problem.lse = claim(own.getLse());
      });
  if (auto forward = dyn_cast<ForwardOp>(op.getOperation()))
    problem.maxScore = claim(forward.getMaxScore());
  Values residues = llvm::map_to_vector<6>(op.getResidues(), claim);
  residues.resize(4);
  problem.residues = {residues[0], residues[1], residues[2], residues[3]};
  if (auto backward = dyn_cast<BackwardOp>(*op);
      backward && getCenters(backward))
    std::swap(problem.residues.anchors, problem.residues.centers);
  TypeSwitch<Operation *>(op).Case<BackwardOp, HvpOp>([&](auto backward) {
    problem.grads.out = claim(backward.getDout());
    problem.grads.lse = claim(backward.getDlse());
    problem.grads.q = claim(backward.getDq());
    problem.grads.k = claim(backward.getDk());
    problem.grads.v = claim(backward.getDv());
  });
  if (auto sums = dyn_cast<RowSumsOp>(*op)) {
    problem.grads.out = claim(sums.getDout());
    problem.grads.lse = claim(sums.getDlse());
    problem.residues.lse = claim(sums.getLseResidue());
  }
  problem.sinks = claim(op.getSinks());
  if (auto paged = dyn_cast<PagedOp>(*op))
    problem.cache = {claim(paged.getLengths()),
                     claim(paged.getTable()),
                     claim(paged.getOffsets()),
                     claim(paged.getStarts()),
                     claim(paged.getKDescales()),
                     claim(paged.getVDescales()),
                     static_cast<int64_t>(paged.getPageMultiple().value_or(1))};
  problem.scales = claim(op.getScales());
  problem.amaxes = claim(op.getAmaxes());
}

static int64_t getGroupSize(AttentionOpInterface op) {
  SmallVector<NamedTensor> inputs = op.getInputTensors();
  int64_t queryHeads = getStaticSize(inputs, Axis::QueryHeads);
  int64_t keyHeads = getStaticSize(inputs, Axis::KeyHeads);
  if (queryHeads > 0 && keyHeads > 0)
    return queryHeads / keyHeads;
  return op.getGroupSizeAttr() ? op.getGroupSizeAttr().getInt() : 1;
}

Problem mlir::attn::stateProblem(AttentionOpInterface op,
                                 const MaskSummary &mask,
                                 const Functions &functions,
                                 Signature &signature, Numbers numbers) {
  Statement statement(op, signature, numbers);
  signature.addInputs(op.getInputTensors());
  signature.addInputs(mask.getTensors());
  statement.addFunctions(op, functions);
  statement.addBand(mask);
  statement.addFactors(op);
  signature.addOutputs(op.getResultTensors());
  statement.addParameterGradients(op);
  if (auto backward = dyn_cast<BackwardOp>(op.getOperation()))
    statement.problem.grads.deterministic = backward.getDeterministic();
  statement.claimTensors(op);
  if (op->hasAttr(kAnyLayoutAttr) && !signature.getTarget().needsStaticShapes)
    for (Value pool : {statement.problem.k, statement.problem.v})
      signature.allowAnyLayout(pool);
  statement.claimMasks(mask);
  statement.problem.hints.groupSize = getGroupSize(op);
  return std::move(statement.problem);
}

Problem mlir::attn::stateProblem(PlanOp op, const MaskSummary &mask,
                                 Signature &signature, Numbers numbers) {
  Statement statement(op, signature, numbers);
  SmallVector<NamedTensor> tensors = mask.getTensors();
  signature.addInputs(ArrayRef(tensors).drop_back(op->getNumResults()));
  statement.addBand(mask);
  signature.addOutputs(ArrayRef(tensors).take_back(op->getNumResults()));
  statement.claimMasks(mask);
  return std::move(statement.problem);
}
