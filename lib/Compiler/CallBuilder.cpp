//===- CallBuilder.cpp - States a call in the attn dialect ----------------===//

#include "CallFunctions.h"
#include "CallQuantization.h"
#include "attn/Compiler/Source.h"
#include "attn/Dialect/Attn/IR/AnyLayout.h"
#include "attn/Dialect/Attn/IR/BlockOps.h"
#include "attn/Dialect/Attn/IR/CacheOps.h"
#include "attn/Dialect/Attn/IR/RowSumOps.h"
#include "attn/Dialect/Attn/IR/TangentOps.h"
#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"

using namespace mlir;
using namespace mlir::attn;
using enum Axis;

static constexpr Axis kQ[] = {Batch, QueryLength, QueryHeads, KeyDepth};
static constexpr Axis kK[] = {Batch, KeyLength, KeyHeads, KeyDepth};
static constexpr Axis kV[] = {Batch, KeyLength, KeyHeads, ValueDepth};
static constexpr Axis kKeyPool[] = {Pages, PageSize, KeyHeads, KeyDepth};
static constexpr Axis kValuePool[] = {Pages, PageSize, KeyHeads, ValueDepth};
static constexpr Axis kOut[] = {Batch, QueryLength, QueryHeads, ValueDepth};
static constexpr Axis kLse[] = {Batch, QueryHeads, QueryLength};
static constexpr Axis kPlan[] = {Batch, PlanFields, QueryLength};
static constexpr Axis kKeyPlan[] = {Batch, PlanFields, KeyLength};

namespace {
class CallBuilder {
public:
  CallBuilder(const Call &call, Block *entry, MLIRContext &context)
      : call(call), signature(call, entry, context),
        b(ImplicitLocOpBuilder::atBlockEnd(UnknownLoc::get(&context), entry)),
        element(signature.getElement(call.dtype)),
        resultElement(call.resultDtype.empty()
                          ? element
                          : signature.getElement(call.resultDtype)) {}

  /// Fills the function's body, and gives its interface.
  FailureOr<llvm::json::Value> build();

private:
  Value takeIfListed(StringRef name, ArrayRef<Axis> axes) {
    return signature.has(name) ? signature.take(name, axes) : Value();
  }
  Axis getRequestAxis() const {
    return signature.has("offsets") ? Requests : Batch;
  }
  Type getAmaxesType() {
    if (hasTokenScales(call))
      return call.gradients.empty() ? signature.getType(kLse, b.getF32Type())
                                    : Type();
    return signature.has("scales") ? signature.getType(Amaxes, b.getF32Type())
                                   : Type();
  }
  SmallVector<Type> getResidueTypes() const {
    if (!call.saves || signature.has("scales"))
      return {};
    return ForwardOp::getResidueTypes(signature.getType(kOut, element));
  }

  /// Null for no masks.
  Value join(ValueRange masks) {
    return masks.empty() ? Value() : AndMaskOp::create(b, masks);
  }
  Value buildMask();
  template <typename Op>
  Op createAttention(ValueRange operands, TypeRange results,
                     typename Op::Properties properties,
                     const CallFunctions &functions);

  Operation *buildPlan(Value q, Value k, Value mask);
  Operation *buildSurvey(Value q, Value k);
  Operation *buildAppend();
  Operation *buildPaged(ValueRange tokens, const CallFunctions &functions);
  Operation *buildForward(ValueRange tokens, const CallFunctions &functions);
  Operation *buildBackward(ValueRange tokens, const CallFunctions &functions);
  Operation *buildJvp(ValueRange tokens, const CallFunctions &functions);
  Operation *buildHvp(ValueRange tokens, const CallFunctions &functions);
  /// An op that gives the call's gradients.
  template <typename Op>
  Op createGradients(ValueRange operands, const CallFunctions &functions);
  template <typename Op>
  void addTangents(Op op);

  const Call &call;
  CallSignature signature;
  ImplicitLocOpBuilder b;
  Type element, resultElement;
};
} // namespace

/// All the masks that are not functions.
Value CallBuilder::buildMask() {
  auto corner = b.getAttr<CornerAttr>(
      call.bottomRight || call.paged ? Corner::BottomRight : Corner::TopLeft);
  auto getSide = [&](std::optional<int64_t> size) {
    return size ? b.getI64IntegerAttr(*size) : IntegerAttr();
  };
  SmallVector<Value> masks;
  if (call.causal)
    masks.push_back(CausalMaskOp::create(b, corner));
  if (call.left || call.right)
    masks.push_back(WindowMaskOp::create(b, getSide(call.left),
                                         getSide(call.right), corner));
  if (Value ids = takeIfListed("segment_ids", {Batch, QueryLength}))
    masks.push_back(SegmentsMaskOp::create(
        b, ids, takeIfListed("kv_segment_ids", {Batch, KeyLength})));
  if (Value offsets = call.paged ? Value() : takeIfListed("offsets", Offsets))
    masks.push_back(
        OffsetsMaskOp::create(b, offsets, takeIfListed("kv_offsets", Offsets)));

  Value mask = join(masks);
  if (!mask || !signature.has("plan"))
    return mask;
  Value plan = signature.take("plan", kPlan);
  return PlannedMaskOp::create(b, mask, plan,
                               signature.take("kv_plan", kKeyPlan));
}

/// `operands` are those that are not optional.
template <typename Op>
Op CallBuilder::createAttention(ValueRange operands, TypeRange results,
                                typename Op::Properties properties,
                                const CallFunctions &functions) {
  properties.operandSegmentSizes.fill(0);
  std::fill_n(properties.operandSegmentSizes.begin(), operands.size(), 1);
  auto op = Op::create(b, results, operands, properties);
  auto set = [](MutableOperandRange clause, Value value) {
    if (value)
      clause.assign(value);
  };
  set(op.getScoreMutable(), functions.score);
  set(op.getKeepMutable(), functions.keep);
  set(op.getSinksMutable(), signature.lookup("sinks"));
  set(op.getScalesMutable(), signature.takeScales());
  if (!functions.masks.empty())
    set(op.getMaskMutable(), functions.masks.front());
  if (call.isNumber("shift")) {
    set(op.getQPositionMutable(), signature.takeIndex("position"));
    set(op.getKvPositionMutable(), signature.takeIndex("kv_position"));
  }
  if (functions.keep)
    op.setDropoutRateAttr(b.getF64FloatAttr(call.dropout));
  if (call.scale)
    op.setScaleAttr(b.getF64FloatAttr(*call.scale));
  op.setGroupSizeAttr(b.getI64IntegerAttr(call.groupSize));
  return op;
}

/// Of `q` and `k`, only the sizes matter.
Operation *CallBuilder::buildPlan(Value q, Value k, Value mask) {
  if (!mask) {
    signature.refuse() << "a plan needs segment_ids or offsets";
    return nullptr;
  }
  Value batch = tensor::DimOp::create(b, q, 0);
  Value length = tensor::DimOp::create(b, q, 1);
  Type table = signature.getType(kPlan, b.getI32Type());
  auto op = PlanOp::create(b, table, table, mask, batch, length,
                           tensor::DimOp::create(b, k, 1));
  signature.addResult({"plan", op.getQPlan(), llvm::to_vector<4>(kPlan)});
  signature.addResult(
      {"kv_plan", op.getKvPlan(), llvm::to_vector<4>(kKeyPlan)});
  return op;
}

/// Here the lengths of `q` and `k` count blocks.
Operation *CallBuilder::buildSurvey(Value q, Value k) {
  constexpr uint32_t kBlockSize = 128;
  SmallVector<Axis, 4> axes = {Batch, QueryHeads, QueryLength, KeyLength};
  SmallVector<Value> blocks;
  for (auto [tokens, dim] : {std::pair(q, 0), {q, 2}, {q, 1}, {k, 1}})
    blocks.push_back(tensor::DimOp::create(b, tokens, dim));
  Value mask = buildFunctions(b, call, signature).masks.front();
  auto op = SurveyOp::create(b, signature.getType(axes, b.getI8Type()), mask,
                             blocks, kBlockSize);
  signature.addResult({"flags", op, axes});
  return op;
}

Operation *CallBuilder::buildForward(ValueRange tokens,
                                     const CallFunctions &functions) {
  SmallVector<Type> results = {signature.getType(kOut, resultElement),
                               signature.getType(kLse, b.getF32Type())};
  if (!call.maxScore.empty())
    results.push_back(signature.getType(
        ArrayRef(kLse).drop_back(call.maxScore == "heads"), b.getF32Type()));
  if (Type amaxes = getAmaxesType())
    results.push_back(amaxes);
  results.append(getResidueTypes());
  auto op = createAttention<ForwardOp>(tokens, results, {}, functions);
  op.setFewQueries(call.fewQueries);
  if (call.invariant)
    op->setDiscardableAttr(kInvariantAttr, b.getUnitAttr());
  for (const NamedTensor &result : op.getResultTensors())
    signature.addResult(result);
  return op;
}

template <typename Op>
Op CallBuilder::createGradients(ValueRange operands,
                                const CallFunctions &functions) {
  constexpr bool kIsBackward = std::is_same_v<Op, BackwardOp>;
  SmallVector<Value> wrt;
  SmallVector<Type> results;
  typename Op::Properties properties;
  auto *count = properties.resultSegmentSizes.begin();
  auto addResult = [&](Type type) {
    if ((*count++ = !!type))
      results.push_back(type);
  };
  constexpr std::array<StringRef, 3> kTokens = {"q", "k", "v"};
  for (auto [name, operand] : llvm::zip(kTokens, operands))
    addResult(llvm::is_contained(call.gradients, name)
                  ? cast<ShapedType>(operand.getType()).clone(resultElement)
                  : ShapedType());
  if (kIsBackward)
    addResult(getAmaxesType());
  SmallVector<StringRef> others;
  for (StringRef name : call.gradients) {
    if (llvm::is_contained(kTokens, name))
      continue;
    if (!signature.lookup(name)) {
      signature.refuse() << "there is no '" << name << "' to differentiate by";
      continue;
    }
    others.push_back(name);
    wrt.push_back(signature.lookup(name));
    results.push_back(wrt.back().getType());
  }
  *count = static_cast<int32_t>(wrt.size());

  auto op = createAttention<Op>(operands, results, properties, functions);
  if constexpr (kIsBackward) {
    SmallVector<Type> residues = getResidueTypes();
    if (signature.has("centers"))
      residues = {op.getLse().getType(), op.getQ().getType()};
    for (Type type : residues)
      op.getLseAndResiduesMutable().append(signature.takeUnnamed(type));
  }
  for (const NamedTensor &operand : op.getInputTensors())
    signature.addOperand(operand);
  if (Value dlse = takeIfListed("dlse", kLse))
    op.getDlseMutable().assign(dlse);
  op.getWrtMutable().assign(wrt);
  op.setDeterministic(call.deterministic);
  for (const NamedTensor &result : op.getResultTensors())
    signature.addResult(result);
  for (auto [name, gradient] : llvm::zip_equal(others, op.getGrads()))
    signature.addGradient(name, gradient);
  return op;
}

Operation *CallBuilder::buildBackward(ValueRange tokens,
                                      const CallFunctions &functions) {
  SmallVector<Value> operands(tokens);
  operands.push_back(signature.take("out", kOut, element));
  operands.push_back(signature.take("lse", kLse, b.getF32Type()));
  operands.push_back(signature.take("dout", kOut, element));
  if (!call.rowSums)
    return createGradients<BackwardOp>(operands, functions);

  auto op = createAttention<RowSumsOp>(
      operands, SmallVector<Type>(4, signature.getType(kLse, b.getF32Type())),
      {}, functions);
  if (Value dlse = takeIfListed("dlse", kLse))
    op.getDlseMutable().assign(dlse);
  if (Value residue = takeIfListed("lse_residue", kLse))
    op.getLseResidueMutable().assign(residue);
  for (const NamedTensor &result : op.getResultTensors())
    signature.addResult(result);
  return op;
}

template <typename Op>
void CallBuilder::addTangents(Op op) {
  for (StringRef name : call.tangents) {
    Value operand = signature.lookup(name);
    if (!operand || signature.lookup(("t" + name).str())) {
      signature.refuse() << "there is no '" << name
                         << "' to give a tangent, or it has one already";
      continue;
    }
    if (!llvm::is_contained({"q", "k", "v", "sinks"}, name))
      op.getVaryingMutable().append(operand);
    (name == "q"       ? op.getTqMutable()
     : name == "k"     ? op.getTkMutable()
     : name == "v"     ? op.getTvMutable()
     : name == "sinks" ? op.getTsinksMutable()
                       : op.getTangentsMutable())
        .append(signature.takeTangent(name));
  }
}

Operation *CallBuilder::buildJvp(ValueRange tokens,
                                 const CallFunctions &functions) {
  if (!call.maxScore.empty() || call.saves)
    signature.refuse() << "a call with tangents gives neither max_score nor "
                          "residues";
  Type out = signature.getType(kOut, element);
  Type lse = signature.getType(kLse, b.getF32Type());
  auto op = createAttention<JvpOp>(tokens, {out, lse, out, lse}, {}, functions);
  addTangents(op);
  for (const NamedTensor &result : op.getResultTensors())
    signature.addResult(result);
  return op;
}

Operation *CallBuilder::buildHvp(ValueRange tokens,
                                 const CallFunctions &functions) {
  SmallVector<Value> operands(tokens);
  operands.push_back(signature.take("dout", kOut, element));
  auto op = createGradients<HvpOp>(operands, functions);
  addTangents(op);
  return op;
}

Operation *CallBuilder::buildAppend() {
  Value tokens = signature.take(
      "tokens", {Batch, QueryLength, KeyHeads, KeyDepth}, element);
  Value lengths = signature.take("lengths", getRequestAxis());
  Value table = takeIfListed("table", {getRequestAxis(), TableWidth});
  Value offsets = takeIfListed("offsets", Offsets);
  ArrayRef<int64_t> shape = cast<ShapedType>(tokens.getType()).getShape();
  auto op = AppendOp::create(
      b, tokens, signature.takeUnnamed(MemRefType::get(shape, element)),
      lengths, table, offsets);
  signature.addOperand(op.getNamedPool());
  return op;
}

Operation *CallBuilder::buildPaged(ValueRange tokens,
                                   const CallFunctions &functions) {
  if (!call.gradients.empty() || !call.tangents.empty() || call.saves)
    signature.refuse() << "a paged cache has no derivatives";
  if (functions.keep || !call.maxScore.empty() || call.isNumber("shift"))
    signature.refuse() << "a paged cache takes no dropout, max_score or shift";
  Axis requests = getRequestAxis();
  Value lengths = signature.take("lengths", requests);
  Value table = takeIfListed("table", {requests, TableWidth});
  Value offsets = takeIfListed("offsets", Offsets);
  Value starts = takeIfListed("starts", requests);
  Value keyScales = takeIfListed("k_descales", KeyHeads);
  Value valueScales = takeIfListed("v_descales", KeyHeads);
  auto op = PagedOp::create(
      b, signature.getType(kOut, element),
      signature.getType(kLse, b.getF32Type()), tokens[0], tokens[1], tokens[2],
      lengths, table, offsets, starts,
      functions.masks.empty() ? Value() : functions.masks.front(),
      functions.score, signature.lookup("sinks"), keyScales, valueScales,
      call.scale ? b.getF64FloatAttr(*call.scale) : FloatAttr(),
      b.getI64IntegerAttr(call.groupSize),
      b.getI64IntegerAttr(call.pageMultiple),
      call.fewQueries ? b.getUnitAttr() : UnitAttr());
  if (call.anyLayout)
    op->setDiscardableAttr(kAnyLayoutAttr, b.getUnitAttr());
  if (call.invariant)
    op->setDiscardableAttr(kInvariantAttr, b.getUnitAttr());
  for (const NamedTensor &result : op.getResultTensors())
    signature.addResult(result);
  return op;
}

FailureOr<llvm::json::Value> CallBuilder::build() {
  if (call.appends) {
    func::ReturnOp::create(b, buildAppend()->getResults());
    return signature.finish();
  }
  Value q = signature.take("q", kQ, element);
  Value k = signature.take("k", call.paged ? kKeyPool : kK, element);
  Operation *op = nullptr;
  if (call.plans) {
    op =
        call.maskMod.empty() ? buildPlan(q, k, buildMask()) : buildSurvey(q, k);
  } else {
    Value tokens[] = {
        q, k, signature.take("v", call.paged ? kValuePool : kV, element)};
    Value mask = buildMask();
    takeIfListed("sinks", QueryHeads);
    CallFunctions functions = buildFunctions(b, call, signature);
    if (mask)
      functions.masks.insert(functions.masks.begin(), mask);
    if (functions.masks.size() > 1)
      functions.masks = {join(functions.masks)};
    if (call.quantizes)
      op = buildQuantization(b, call, signature, tokens, functions);
    else if (call.paged)
      op = buildPaged(tokens, functions);
    else if (call.tangents.empty())
      op = call.gradients.empty() ? buildForward(tokens, functions)
                                  : buildBackward(tokens, functions);
    else
      op = call.gradients.empty() ? buildJvp(tokens, functions)
                                  : buildHvp(tokens, functions);
  }
  if (op)
    func::ReturnOp::create(b, op->getResults());
  return signature.finish();
}

/// An empty module, with the call's schedules, sizes and numbers.
static OwningOpRef<ModuleOp> createModule(const Call &call,
                                          MLIRContext &context) {
  Builder b(&context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(b.getUnknownLoc());
  if (!call.schedules.empty()) {
    auto source = prepareSource("module attributes {tile.schedules = {" +
                                    call.schedules + "}} {}",
                                "schedules");
    if (!source) {
      emitError(b.getUnknownLoc(), toString(source.takeError()));
      return nullptr;
    }
    module = parseSourceString<ModuleOp>((*source)->getBuffer(), &context,
                                         "schedules");
  }
  NamedAttrList sizes;
  for (const auto &[name, size] : call.sizes)
    sizes.set(name, b.getI64IntegerAttr(size));
  if (module && !sizes.empty())
    (*module)->setAttr("tile.sizes", sizes.getDictionary(&context));
  SmallVector<StringRef> numbers(call.numbers.begin(), call.numbers.end());
  llvm::erase(numbers, "shift");
  if (module && !numbers.empty())
    (*module)->setAttr("tile.numbers", b.getStrArrayAttr(numbers));
  return module;
}

FailureOr<BuiltCall> mlir::attn::buildCall(const Call &call,
                                           MLIRContext &context) {
  context.loadDialect<AttnDialect, tile::TileDialect, arith::ArithDialect,
                      func::FuncDialect, math::MathDialect>();
  OwningOpRef<ModuleOp> module = createModule(call, context);
  if (!module)
    return failure();
  auto b = OpBuilder::atBlockEnd(module->getBody());
  auto function = func::FuncOp::create(b, b.getUnknownLoc(), "attention",
                                       b.getFunctionType({}, {}));
  Block *entry = function.addEntryBlock();
  FailureOr<llvm::json::Value> interface =
      CallBuilder(call, entry, context).build();
  if (failed(interface))
    return failure();
  function.setType(b.getFunctionType(entry->getArgumentTypes(),
                                     entry->back().getOperandTypes()));
  if (failed(verify(*module)))
    return failure();
  return BuiltCall{std::move(module), std::move(*interface)};
}
