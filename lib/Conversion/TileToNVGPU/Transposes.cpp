//===- Transposes.cpp - FP8 operands whose depth runs down ----------------===//

#include "Transposes.h"

#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Support/Float8.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// The depth is rearranged only within runs of this many elements.
static constexpr int64_t kRun = 16;

using Order = Transposes::Order;

/// A run along `dim`, as the lanes' registers hold it side by side.
static Order getOrder(const Layout &layout, int64_t dim, const Target &target) {
  Order order;
  for (int64_t lane : llvm::seq(target.lanesPerWarp))
    for (int64_t reg : llvm::seq(layout.count(Unit::Register)))
      if (int64_t element = layout.getOffset(dim, Unit::Lane, lane) +
                            layout.getOffset(dim, Unit::Register, reg);
          element < kRun && !llvm::is_contained(order, element))
        order.push_back(element);
  return order;
}

namespace {
/// How a copy's columns go through the rows of a buffer: `rows` of each of
/// `matrices` neighbours in turn, so that a box becomes one stretch.
struct Weave {
  explicit Weave(ArrayRef<int64_t> box)
      : matrices(box.size() > 2 ? box[box.size() - 3] : 1),
        rows(matrices > 1 ? box[box.size() - 2] : kRun) {}
  bool operator==(const Weave &) const = default;

  int64_t matrices, rows;
};
} // namespace

/// One thread's part of the copy: four columns of a run of rows.
static void copyRun(ThreadBuilder &b, Value from, Value to, const Values &outer,
                    Expr run, Expr column, const Order &order, Weave weave) {
  auto getIndices = [](Values indices, Expr first, Expr second) {
    indices.append({first.toIndex(), second.toIndex()});
    return indices;
  };
  Expr turn = run * kRun / weave.rows;
  Expr first = turn / weave.matrices * weave.rows + run * kRun % weave.rows;
  Values matrix = outer;
  if (weave.matrices > 1)
    matrix.back() =
        b(outer.back()) * weave.matrices + (turn % weave.matrices).toIndex();
  auto type = VectorType::get(4, getElementTypeOrSelf(from));
  Expr length =
      b(b.createOrFold<memref::DimOp>(from, std::ssize(outer))).toI32();
  Values columns[4];
  for (int64_t element : order) {
    Expr row = first + element;
    auto load = [&]() -> Values {
      return {vector::LoadOp::create(b, type, from,
                                     getIndices(matrix, row, column),
                                     /*nontemporal=*/false, llvm::Align(4))};
    };
    Value loaded = buildIf(b, row < length, load, Expr(b, type, 0))[0];
    for (auto [list, byte] : llvm::zip_equal(columns, b.toElements(loaded)))
      list.push_back(byte);
  }
  for (int64_t i = 0; i < 4; ++i)
    vector::StoreOp::create(b, b.fromElements(columns[i]), to,
                            getIndices(outer, column + i, run * kRun),
                            /*nontemporal=*/false, llvm::Align(kRun));
}

/// Swaps the last two dimensions of `buffer`, into workspace.
static std::pair<Value, LaunchOp> launchCopy(ThreadBuilder b, Value buffer,
                                             const Order &order, Weave weave) {
  auto type = cast<MemRefType>(buffer.getType());
  Values sizes;
  for (int64_t dim : llvm::seq(type.getRank() - 1))
    sizes.push_back(b.createOrFold<memref::DimOp>(buffer, dim));
  Expr runs = b(sizes.pop_back_val()).ceilDiv(weave.rows) *
              (weave.matrices * weave.rows / kRun);
  if (weave.matrices > 1)
    sizes.back() = b(sizes.back()) / weave.matrices;
  int64_t width = type.getShape().back();

  // A warp takes 32 columns of four runs, so that it moves whole sectors.
  constexpr int64_t kWarpColumns = 32, kWarpRuns = 4;
  int64_t across = llvm::divideCeilSigned(width, kWarpColumns);
  Expr down = runs.ceilDiv(kWarpRuns), warps = down * across;
  for (Value size : sizes)
    warps = warps * size;

  Values copySizes = sizes;
  copySizes.append({Expr::index(b, width), runs * kRun});
  auto [shape, dynamic] = decomposeMixedValues(getAsOpFoldResult(copySizes));
  Value copy = WorkspaceOp::create(
      b, MemRefType::get(shape, type.getElementType()), dynamic);
  int64_t perBlock = b.target.warpsPerGroup;
  auto launch =
      LaunchOp::create(b, "transpose", warps.ceilDiv(perBlock).toI32());
  launch.setThreads(b.target.getThreadsPerGroup());

  b.setInsertionPointToStart(launch.getBody());
  Expr lane = b.getLane();
  Expr warp =
      b(launch.getItem()) * perBlock + b.getThread() / b.target.lanesPerWarp;
  Expr rest = warp;
  auto takeDigit = [&](Expr size) {
    return std::exchange(rest, rest / size) % size;
  };
  Expr column = takeDigit(b.i32(across)) * kWarpColumns + lane % 8 * 4;
  Expr run = takeDigit(down.toI32()) * kWarpRuns + lane / 8;
  Values outer;
  for (Value size : llvm::reverse(sizes))
    outer.insert(outer.begin(), takeDigit(b(size).toI32()).toIndex());
  buildWhen(
      b, (warp < warps.toI32()) & (column < width) & (run < runs.toI32()),
      [&] { copyRun(b, buffer, copy, outer, run, column, order, weave); });
  return {copy, launch};
}

Value Transposes::getCopy(FetchOp fetch, const Order &order,
                          const Target &target) {
  auto reader = fetch->getParentOfType<LaunchOp>();
  Weave weave(fetch.getBox());
  for (Copy &copy : copies) {
    if (copy.source != fetch.getBuffer() || copy.order != order ||
        Weave(copy.box) != weave)
      continue;
    if (copy.reader != reader) {
      copy.launch.getItemsMutable().assign(copy.items);
      copy.launch.getGuardMutable().clear();
    }
    return copy.result;
  }
  auto [result, launch] =
      launchCopy({reader, target}, fetch.getBuffer(), order, weave);
  Value items = launch.getItems();
  copies.push_back({fetch.getBuffer(), order, llvm::to_vector(fetch.getBox()),
                    result, launch, reader, items});
  if (Value guard = reader.getGuard())
    launch.getGuardMutable().assign(guard);
  ThreadBuilder b(launch, target);
  launch.getItemsMutable().assign(b(reader.getItems()).eq(0).select(0, items));
  return result;
}

static LogicalResult redirect(FetchOp fetch, function_ref<Value()> getCopy) {
  SmallVector<int64_t> box(fetch.getBox());
  MemRefType type = fetch.getBuffer().getType();
  size_t last = box.size() - 1;
  Weave weave(box);
  if (llvm::product_of(ArrayRef(box).drop_back(2)) != weave.matrices ||
      weave.rows % kRun != 0 || type.isDynamicDim(last) ||
      type.getDimSize(last) % 4 != 0)
    return fetch.emitOpError(
        "can transpose only runs of 16 rows of neighbouring "
        "matrices, whose rows have a static multiple of 4 elements");
  Values indices(fetch.getIndices());
  if (weave.matrices > 1) {
    ImplicitLocOpBuilder b(fetch.getLoc(), fetch);
    indices[last - 2] = Expr(b, indices[last - 2]) / weave.matrices;
    indices[last - 1] = Expr(b, indices[last - 1]) * weave.matrices;
    box[last - 1] *= std::exchange(box[last - 2], 1);
  }
  std::swap(indices[last - 1], indices[last]);
  std::swap(box[last - 1], box[last]);
  fetch.getBufferMutable().assign(getCopy());
  fetch.getIndicesMutable().assign(indices);
  fetch.setBox(box);
  return success();
}

LogicalResult Transposes::transpose(Value channel, const Order &order,
                                    const Target &target) {
  auto type = cast<ChannelType>(channel.getType());
  auto tile = cast<VectorType>(type.getPayload());
  tile = VectorType::get({tile.getDimSize(1), tile.getDimSize(0)},
                         tile.getElementType());
  channel.setType(ChannelType::get(type.getContext(), type.getStages(), tile));
  for (Operation *user : channel.getUsers()) {
    if (auto receive = dyn_cast<ReceiveOp>(user))
      receive.getSlot().setType(cast<SlotType>(getSlotType(channel.getType())));
    if (auto fetch = dyn_cast<FetchOp>(user);
        fetch &&
        failed(redirect(fetch, [&] { return getCopy(fetch, order, target); })))
      return failure();
  }
  return success();
}

/// Null for an operand in registers.
static Value getChannel(Value operand) {
  auto receive = operand.getDefiningOp<ReceiveOp>();
  return receive ? receive.getChannel() : Value();
}

static SendOp findSend(Value channel) {
  auto send = llvm::find_if(channel.getUsers(), llvm::IsaPred<SendOp>);
  return send == channel.getUsers().end() ? SendOp() : cast<SendOp>(*send);
}

LogicalResult Transposes::apply(LaunchOp launch, const Target &target) {
  // An empty order stands for a channel that stays as it is.
  llvm::MapVector<Value, Order> orders;
  for (ProductOp op : collectOps<ProductOp>(launch)) {
    if (!isFloat8(op.getRhs().getType().getTile()) || !op.getLayout())
      continue;
    Value lhs = getChannel(op.getLhs()), rhs = getChannel(op.getRhs());
    SendOp send = lhs ? findSend(lhs) : SendOp();
    bool isComputed = !lhs || send;
    if (!rhs || findSend(rhs) || (isComputed && op.getTransposeRhs()) ||
        (send && !op.getTransposeLhs()))
      return op.emitOpError("has FP8 operands that cannot be brought into the "
                            "same order");
    Order order(llvm::seq(kRun).begin(), llvm::seq(kRun).end());
    if (isComputed)
      order = getOrder(op.getLayout()->getValue(), send ? 0 : 1, target);

    for (auto [channel, isDepthMajor] :
         {std::pair(lhs, op.getTransposeLhs()),
          std::pair(rhs, !op.getTransposeRhs())}) {
      Order wanted = isDepthMajor ? order : Order();
      if (channel &&
          orders.try_emplace(channel, wanted).first->second != wanted)
        return op.emitOpError("needs a channel of FP8 in a second order");
    }
    op.setTransposeLhs(false);
    op.setTransposeRhs(true);
  }
  for (auto &[channel, order] : orders)
    if (!order.empty() && failed(transpose(channel, order, target)))
      return failure();
  return success();
}
