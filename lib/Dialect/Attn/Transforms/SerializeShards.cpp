//===- SerializeShards.cpp - Every device's program, on one device --------===//
//
// The devices go through the partitioned function in lock step, so each
// collective finds all of its inputs as values.
//
//===----------------------------------------------------------------------===//

#include "Partition.h"
#include "Split.h"
#include "attn/Dialect/Attn/IR/MergeOps.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/Shard/IR/ShardDialect.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn {
#define GEN_PASS_DEF_SERIALIZESHARDSPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"
} // namespace mlir::attn

using namespace mlir;
using namespace mlir::attn;
using shard::GridAxis;
using shard::Sharding;

/// Moves `op` and its masks into a function, so that it is compiled only once.
static void outline(Operation *op, SymbolTable &symbols) {
  SetVector<Operation *> users = getDescriptions(op), ops;
  users.insert(op);
  SetVector<Value> inputs;
  for (Operation *user : users) {
    for (Value used : getUsedValues(user)) {
      // A score function may capture a number only if it is constant.
      if (user != op && matchPattern(used, m_Constant()))
        ops.insert(used.getDefiningOp());
      else if (!isa<AttnDialect>(used.getType().getDialect()))
        inputs.insert(used);
    }
    ops.insert(user);
  }

  ImplicitLocOpBuilder b(op->getLoc(), op->getContext());
  auto function = func::FuncOp::create(
      b, "shard",
      b.getFunctionType(TypeRange(inputs.getArrayRef()), op->getResultTypes()));
  function.setPrivate();
  symbols.insert(function);
  b.setInsertionPointToStart(function.addEntryBlock());
  IRMapping mapping;
  mapping.map(inputs, function.getArguments());
  for (Operation *each : ops)
    b.clone(*each, mapping);
  func::ReturnOp::create(b, mapping.lookup(op)->getResults());

  b.setInsertionPoint(op);
  op->replaceAllUsesWith(
      func::CallOp::create(b, function, inputs.getArrayRef()));
  for (Operation *each : llvm::reverse(ops))
    if (each->use_empty())
      each->erase();
}

namespace {
class Serializer {
public:
  Serializer(func::FuncOp function, const Boundary &boundary)
      : b(function.getLoc(), function.getContext()), function(function),
        boundary(boundary), shape(shard::GridOp(boundary.grid).getShape()),
        strides(computeStrides(shape)), devices(computeProduct(shape)) {}

  LogicalResult run();

private:
  /// The devices that differ from `device` only along `axes`, in order.
  SmallVector<int64_t> getGroup(int64_t device, ArrayRef<GridAxis> axes) const;
  Value takeOwn(Value tensor, unsigned dim, int64_t device,
                ArrayRef<GridAxis> axes);
  Value join(unsigned dim, ArrayRef<int64_t> group,
             function_ref<Value(int64_t)> getPart);
  /// The whole of `value`, from dimension `dim` on.
  Value assemble(Value value, const Sharding &sharding, unsigned dim,
                 int64_t device);
  /// The op's results on one device.
  FailureOr<Values> execute(Operation *op, int64_t device);

  ImplicitLocOpBuilder b;
  func::FuncOp function;
  const Boundary &boundary;
  SmallVector<int64_t> shape, strides;
  /// Each device's values.
  std::vector<IRMapping> devices;
};
} // namespace

SmallVector<int64_t> Serializer::getGroup(int64_t device,
                                          ArrayRef<GridAxis> axes) const {
  if (axes.empty())
    return {device};
  GridAxis axis = axes.front();
  SmallVector<int64_t> place = delinearize(device, strides), group;
  for (place[axis] = 0; place[axis] < shape[axis]; ++place[axis])
    group.append(getGroup(linearize(place, strides), axes.drop_front()));
  return group;
}

Value Serializer::takeOwn(Value tensor, unsigned dim, int64_t device,
                          ArrayRef<GridAxis> axes) {
  SmallVector<int64_t> group = getGroup(device, axes);
  return takePart(b, tensor, dim, llvm::find(group, device) - group.begin(),
                  std::ssize(group));
}

Value Serializer::join(unsigned dim, ArrayRef<int64_t> group,
                       function_ref<Value(int64_t)> getPart) {
  return b.createOrFold<tensor::ConcatOp>(dim,
                                          llvm::map_to_vector(group, getPart));
}

Value Serializer::assemble(Value value, const Sharding &sharding, unsigned dim,
                           int64_t device) {
  if (dim == sharding.getSplitAxes().size())
    return devices[device].lookup(value);
  return join(dim, getGroup(device, getGridAxes(sharding, dim)),
              [&](int64_t member) {
                return assemble(value, sharding, dim + 1, member);
              });
}

FailureOr<Values> Serializer::execute(Operation *op, int64_t device) {
  if (!isa_and_present<shard::ShardDialect>(op->getDialect()))
    return Values(b.clone(*op, devices[device])->getResults());

  auto getInput = [&](int64_t member) {
    return devices[member].lookup(op->getOperand(0));
  };
  auto select = [&](ArrayRef<int64_t> numbers, ArrayRef<GridAxis> axes) {
    Values results;
    for (size_t n = 0; n < op->getNumResults(); ++n)
      results.push_back(Expr::index(b, numbers[axes.empty() ? n : axes[n]]));
    return results;
  };
  auto refuse = [&](Operation *) -> FailureOr<Values> {
    return op->emitOpError("cannot be serialized");
  };
  return TypeSwitch<Operation *, FailureOr<Values>>(op)
      .Case([&](shard::GridShapeOp op) { return select(shape, op.getAxes()); })
      .Case([&](shard::ProcessMultiIndexOp op) {
        return select(delinearize(device, strides), op.getAxes());
      })
      .Case([&](shard::AllSliceOp op) {
        return Values{takeOwn(getInput(device), op.getSliceAxisAttr().getInt(),
                              device, op.getGridAxes())};
      })
      .Case([&](shard::AllGatherOp op) {
        return Values{join(op.getGatherAxisAttr().getInt(),
                           getGroup(device, op.getGridAxes()), getInput)};
      })
      .Case([&](shard::AllToAllOp op) {
        Value all = join(op.getConcatAxisAttr().getInt(),
                         getGroup(device, op.getGridAxes()), getInput);
        return Values{takeOwn(all, op.getSplitAxisAttr().getInt(), device,
                              op.getGridAxes())};
      })
      .Case([&](shard::AllReduceOp op) -> FailureOr<Values> {
        if (op.getReduction() != shard::ReductionKind::Sum)
          return refuse(op);
        Expr sum;
        for (int64_t member : getGroup(device, op.getGridAxes()))
          sum = sum ? sum + getInput(member) : Expr(b, getInput(member));
        return Values{sum};
      })
      .Default(refuse);
}

LogicalResult Serializer::run() {
  Block &program = function.front();
  ArrayRef<Type> types = boundary.wholeType.getInputs();
  Block *whole = b.createBlock(
      &program, types,
      llvm::map_to_vector(program.getArguments(),
                          [](Value value) { return value.getLoc(); }));
  function.setFunctionType(boundary.wholeType);

  for (auto [device, values] : llvm::enumerate(devices)) {
    for (auto [n, sharding] : llvm::enumerate(boundary.arguments)) {
      Value part = whole->getArgument(n);
      for (auto [dim, axes] : llvm::enumerate(sharding.getSplitAxes()))
        part = takeOwn(part, dim, device, axes);
      values.map(program.getArgument(n), part);
    }
  }
  for (Operation &op : program.without_terminator()) {
    b.setLoc(op.getLoc());
    for (auto [device, values] : llvm::enumerate(devices)) {
      FailureOr<Values> results = execute(&op, device);
      if (failed(results))
        return failure();
      values.map(op.getResults(), *results);
    }
  }
  // Of replicas, the last is the one that a missing offset would spoil.
  Values results;
  for (auto [result, sharding] : llvm::zip_equal(
           program.getTerminator()->getOperands(), boundary.results))
    results.push_back(assemble(result, sharding, 0, std::ssize(devices) - 1));
  func::ReturnOp::create(b, results);
  program.erase();
  return success();
}

namespace {
struct SerializeShards : attn::impl::SerializeShardsPassBase<SerializeShards> {
  void getDependentDialects(DialectRegistry &registry) const override {
    getPartitionDialects(registry);
  }

  void runOnOperation() override {
    SymbolTable symbols(getOperation());
    for (func::FuncOp function : getAnnotatedFunctions(getOperation())) {
      FailureOr<Boundary> boundary =
          partition(function, [&](OpPassManager &pm) {
            return runPipeline(pm, function);
          });
      if (failed(boundary))
        return signalPassFailure();
      for (Operation &op : llvm::make_early_inc_range(function.front()))
        if (isa<AttentionOpInterface, MergeOpInterface>(op))
          outline(&op, symbols);
      if (failed(Serializer(function, *boundary).run()))
        return signalPassFailure();
    }
    eraseUnusedGrids(getOperation());
  }
};
} // namespace
