//===- TileBuilder.cpp - Shorthands for tile IR ---------------------------===//

#include "TileBuilder.h"

#include "attn/Dialect/Tile/IR/IndexedOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

#include <numbers>

using namespace mlir;
using namespace mlir::attn;

Expr TileBuilder::filled(ArrayRef<int64_t> shape, double x) {
  return {*this, VectorType::get(shape, getF32Type()), x};
}

Expr TileBuilder::dim(Value buffer, int64_t dim) {
  return {*this, createOrFold<memref::DimOp>(buffer, dim)};
}

Expr TileBuilder::countBlocks(int64_t perProcessor) {
  return Expr(*this, tile::ProcessorCountOp::create(*this, getI32Type())) *
         perProcessor;
}

Value TileBuilder::headsFirst(Value buffer) {
  if (!buffer)
    return {};
  AffineMap swap =
      AffineMap::getPermutationMap(ArrayRef<unsigned>{0, 2, 1, 3}, context);
  return memref::TransposeOp::create(*this, buffer, AffineMapAttr::get(swap));
}

Value TileBuilder::workspace(Type element, ValueRange sizes, bool zeroed) {
  auto [shape, dynamicSizes] = decomposeMixedValues(getAsOpFoldResult(sizes));
  return tile::WorkspaceOp::create(*this, MemRefType::get(shape, element),
                                   dynamicSizes, zeroed);
}

Value TileBuilder::workspaceLike(Value buffer, ShapedType type,
                                 int64_t alignment) {
  Type element = type.getElementType();
  int64_t depth = type.getShape().back();
  int64_t multiple =
      llvm::divideCeilSigned(alignment * 8, element.getIntOrFloatBitWidth());
  Expr row =
      Expr::index(*this, llvm::divideCeilSigned(depth, multiple) * multiple);
  Expr batches = dim(buffer, 0), length = dim(buffer, 1),
       heads = dim(buffer, 2);
  Value padded = workspace(element, {batches, length, heads, row});
  if (depth % multiple == 0)
    return padded;
  Values sizes = {batches, length, heads, Expr::index(*this, depth)};
  Values strides = {length * heads * row, heads * row, row,
                    Expr::index(*this, 1)};
  return memref::ReinterpretCastOp::create(*this, padded, getIndexAttr(0),
                                           getAsOpFoldResult(sizes),
                                           getAsOpFoldResult(strides));
}

void TileBuilder::launch(StringRef kernel, Expr items,
                         tile::ScheduleAttr schedule,
                         function_ref<void(Expr)> body) {
  if (condition.onHost)
    items = condition.onHost.select(items, 0);
  auto launch = tile::LaunchOp::create(*this, kernel, items.toI32(), schedule);
  if (condition.onDevice)
    launch.getGuardMutable().assign(condition.onDevice);
  launch.setTeam(team);
  InsertionGuard guard(*this);
  setInsertionPointToStart(launch.getBody());
  body({*this, launch.getItem()});
}

void TileBuilder::launchBrief(StringRef kernel, Expr items,
                              tile::ScheduleAttr schedule,
                              function_ref<void(Expr)> body) {
  if (!condition.onDevice)
    return launch(kernel, items, schedule, body);
  constexpr int64_t kBlocksPerProcessor = 8, kScalarItemsPerBlock = 128;
  Expr count = items.toI32();
  Expr stride = count.min(countBlocks(kBlocksPerProcessor) *
                          (schedule ? 1 : kScalarItemsPerBlock));
  launch(kernel, stride, schedule, [&](Expr first) {
    buildWhile(
        *this, first, [&](ValueRange item) -> Value { return count > item[0]; },
        [&](ValueRange item) -> Values {
          body({*this, item[0]});
          return {stride + item[0]};
        });
  });
}

void TileBuilder::launchOnTiles(StringRef kernel, tile::ScheduleAttr schedule,
                                Value buffer, int64_t heads, int64_t tokens,
                                function_ref<void(const Rows &)> body) {
  Expr across = dim(buffer, 1) / heads, down = dim(buffer, 2).ceilDiv(tokens);
  Expr width = across.toI32(), height = down.toI32();
  // Heads go fastest, since they usually are neighbours in memory.
  Expr items = dim(buffer, 0) * down * across;
  launchBrief(kernel, items, schedule, [&](Expr item) {
    Expr row = item / width;
    body({row / height, item % width * heads, row % height * tokens, heads,
          tokens});
  });
}

void TileBuilder::launchOnTilesInReverse(
    StringRef kernel, tile::ScheduleAttr schedule, Value buffer, int64_t heads,
    int64_t tokens, function_ref<void(const Rows &)> body) {
  Expr lastBatch = dim(buffer, 0).toI32() - 1;
  Expr lastTile = (dim(buffer, 2).ceilDiv(tokens).toI32() - 1) * tokens;
  launchOnTiles(kernel, schedule, buffer, heads, tokens, [&](Rows rows) {
    rows.batch = lastBatch - rows.batch;
    rows.token = lastTile - rows.token;
    body(rows);
  });
}

void TileBuilder::launchIf(Condition holds, function_ref<void()> build) {
  llvm::SaveAndRestore scope(condition, holds);
  build();
}

void TileBuilder::launchAsTeam(function_ref<void()> build) {
  uint64_t earlier =
      llvm::range_size(getInsertionBlock()->getOps<tile::LaunchOp>());
  llvm::SaveAndRestore scope(team, std::optional(earlier));
  build();
}

tile::LaunchOp TileBuilder::getLaunch() {
  return getInsertionBlock()->getParent()->getParentOfType<tile::LaunchOp>();
}

Values TileBuilder::toIndices(ValueRange indices) {
  return llvm::map_to_vector<6>(
      indices, [&](Value i) -> Value { return Expr(*this, i).toIndex(); });
}

Expr TileBuilder::read(Value buffer, ValueRange indices) {
  return {*this, memref::LoadOp::create(*this, buffer, toIndices(indices))};
}

void TileBuilder::write(Value value, Value buffer, ValueRange indices) {
  memref::StoreOp::create(*this, value, buffer, toIndices(indices));
}

void TileBuilder::writeRecord(ValueRange fields, Value buffer,
                              ValueRange indices) {
  for (auto [field, value] : llvm::enumerate(fields)) {
    Values place(indices);
    place.push_back(i32(static_cast<int64_t>(field)));
    write(value, buffer, place);
  }
}

Expr TileBuilder::update(arith::AtomicRMWKind kind, Value value, Value buffer,
                         ValueRange indices) {
  return {*this, memref::AtomicRMWOp::create(*this, kind, value, buffer,
                                             toIndices(indices))};
}

Expr TileBuilder::claim(Value value, Value buffer, ValueRange indices) {
  auto unlessTaken = [&](Value held) {
    return Expr(*this, held).eq(0).select(value, held);
  };
  auto atomic =
      memref::GenericAtomicRMWOp::create(*this, buffer, toIndices(indices));
  setInsertionPointToStart(&atomic.getAtomicBody().front());
  memref::AtomicYieldOp::create(*this, unlessTaken(atomic.getCurrentValue()));
  setInsertionPointAfter(atomic);
  return unlessTaken(atomic);
}

namespace {
struct Box {
  Values indices;
  SmallVector<int64_t> sizes;
};
} // namespace

static Box getBox(TileBuilder &b, Value buffer, const Rows &rows,
                  VectorType tile, int64_t column) {
  if (cast<MemRefType>(buffer.getType()).getRank() == 2)
    return {{rows.batch, rows.token}, {1, rows.tokens}};
  Box box{{rows.batch, rows.head, rows.token}, {1, rows.heads, rows.tokens}};
  if (tile.getRank() == 2) {
    box.indices.push_back(b.i32(column));
    box.sizes.push_back(tile.getDimSize(1));
  }
  return box;
}

static Expr loadTile(TileBuilder &b, Value buffer, const Rows &rows,
                     ArrayRef<int64_t> shape, int64_t column = 0) {
  auto type = VectorType::get(shape, getElementTypeOrSelf(buffer));
  Box box = getBox(b, buffer, rows, type, column);
  return b(tile::LoadOp::create(b, type, buffer, box.indices, box.sizes));
}

Expr TileBuilder::load(Value buffer, const Rows &rows, int64_t depth,
                       int64_t column) {
  return loadTile(*this, buffer, rows, {rows.size(), depth}, column);
}

Expr TileBuilder::load(Value buffer, const Rows &rows) {
  return loadTile(*this, buffer, rows, rows.size());
}

void TileBuilder::store(Expr tile, Value buffer, const Rows &rows,
                        int64_t column) {
  Box box =
      getBox(*this, buffer, rows, cast<VectorType>(tile.getType()), column);
  tile = tile.to(getElementTypeOrSelf(buffer));
  auto storeTo = [&](Value view) {
    tile::StoreOp::create(*this, tile, view, box.indices, box.sizes);
  };
  if (!rows.end)
    return storeTo(buffer);
  auto storeClipped = [&] { storeTo(clip(buffer, {}, rows.end)); };
  if (cast<VectorType>(tile.getType()).getRank() == 1)
    return storeClipped();
  // A copy engine stores faster, but only to a buffer that the host knows.
  Expr isCut = rows.token + rows.tokens > rows.end;
  buildWhen(*this, ~isCut, [&] { storeTo(buffer); });
  buildWhen(*this, isCut, storeClipped);
}

Value TileBuilder::clip(Value buffer, Expr headEnd, Expr tokenEnd) {
  auto metadata = memref::ExtractStridedMetadataOp::create(*this, buffer);
  SmallVector<OpFoldResult> sizes = metadata.getConstifiedMixedSizes();
  if (headEnd)
    sizes[1] = Value(headEnd.toIndex());
  sizes[2] = Value(tokenEnd.toIndex());
  return memref::ReinterpretCastOp::create(
      *this, metadata.getBaseBuffer(), metadata.getConstifiedMixedOffset(),
      sizes, metadata.getConstifiedMixedStrides());
}

Expr TileBuilder::readForHeads(Value buffer, const Rows &rows) {
  Expr heads = getHeads(rows);
  auto type = VectorType::get(rows.size(), getElementTypeOrSelf(buffer));
  if (rows.heads == 1)
    return filled(rows.size(), 0).like(read(buffer, heads).to(getF32Type()));
  return Expr(*this, tile::GatherOp::create(*this, type, buffer, heads))
      .to(getF32Type());
}

Expr TileBuilder::iota(int64_t size) {
  return {*this,
          tile::IotaOp::create(*this, VectorType::get(size, getI32Type()))};
}

Expr TileBuilder::getTokens(const Rows &rows) {
  Expr row = iota(rows.size());
  return (rows.heads == 1 ? row : row % rows.tokens) + rows.token;
}

Expr TileBuilder::getHeads(const Rows &rows) {
  return rows.heads == 1 ? rows.head
                         : iota(rows.size()) / rows.tokens + rows.head;
}

Expr TileBuilder::product(Value lhs, Value rhs, Transposed transposed,
                          Value acc) {
  // A contraction has one type of operand, so two FP8 formats meet in f32.
  if (getElementTypeOrSelf(lhs) != getElementTypeOrSelf(rhs))
    for (Value *operand : {&lhs, &rhs})
      *operand = Expr(*this, *operand).to(getF32Type());
  bool flipLhs = transposed == Transposed::Lhs;
  bool flipRhs = transposed == Transposed::Rhs;
  if (!acc)
    acc = filled({cast<VectorType>(lhs.getType()).getDimSize(flipLhs),
                  cast<VectorType>(rhs.getType()).getDimSize(!flipRhs)},
                 0);
  AffineExpr m, n, k;
  bindDims(context, m, n, k);
  AffineExpr lhsDims[] = {flipLhs ? k : m, flipLhs ? m : k};
  AffineExpr rhsDims[] = {flipRhs ? n : k, flipRhs ? k : n};
  AffineExpr accDims[] = {m, n};
  using enum vector::IteratorType;
  return {*this,
          vector::ContractionOp::create(
              *this, lhs, rhs, acc,
              ArrayRef<ArrayRef<AffineExpr>>{lhsDims, rhsDims, accDims},
              ArrayRef<vector::IteratorType>{parallel, parallel, reduction})};
}

Expr TileBuilder::reduceRows(vector::CombiningKind kind, Value tile,
                             Value acc) {
  return {*this, vector::MultiDimReductionOp::create(
                     *this, tile, acc, ArrayRef<bool>{false, true}, kind)};
}

Expr TileBuilder::broadcast(Value source, int64_t along, Value like) {
  Type type =
      cast<VectorType>(like.getType()).clone(getElementTypeOrSelf(source));
  return {*this, tile::BroadcastOp::create(*this, type, source, along)};
}

Expr TileBuilder::addRows(Expr tile, Value acc) {
  return reduceRows(vector::CombiningKind::ADD, tile.to(getF32Type()), acc);
}

Expr TileBuilder::addColumns(Expr tile) {
  Expr zeros = filled(cast<VectorType>(tile.getType()).getDimSize(1), -0.0);
  return {*this, vector::MultiDimReductionOp::create(
                     *this, tile.to(getF32Type()), zeros,
                     ArrayRef<bool>{true, false}, vector::CombiningKind::ADD)};
}

Expr TileBuilder::getRowSizes(Expr tile) {
  Expr zeros = filled(cast<VectorType>(tile.getType()).getDimSize(0), 0);
  return reduceRows(vector::CombiningKind::MAXIMUMF, abs(tile), zeros);
}

Expr TileBuilder::scaleRows(Expr x, Expr factors) {
  return x * (x.getType() == factors.getType() ? factors
                                               : broadcast(factors, 1, x));
}

Expr TileBuilder::any(Value rows) {
  return {*this, tile::AnyOp::create(*this, getI1Type(), rows)};
}

Expr TileBuilder::applyIf(Value condition, Value otherwise,
                          function_ref<Expr()> body) {
  return {*this, buildIf(
                     *this, condition, [&]() -> Values { return {body()}; },
                     otherwise)[0]};
}

Expr TileBuilder::abs(Value x) {
  return {*this, math::AbsFOp::create(*this, x)};
}

Expr TileBuilder::invert(Expr x) {
  using enum arith::FastMathFlags;
  return {*this, arith::DivFOp::create(*this, x.like(1), x, afn | arcp)};
}

static Type withElement(Value like, Type element) {
  auto tile = dyn_cast<VectorType>(like.getType());
  return tile ? tile.clone(element) : element;
}

/// Adding this rounds to an integer, which lands in the low bits. A conversion
/// would run at a fraction of that speed on a GPU.
static constexpr float kShifter = 0x1.8p23;

Expr TileBuilder::toFloat(Expr x) {
  Value sum =
      arith::BitcastOp::create(*this, withElement(x, getF32Type()),
                               x.toI32() + llvm::bit_cast<int32_t>(kShifter));
  return Expr(*this, sum) - kShifter;
}

Expr TileBuilder::toInteger(Expr x, Expr::Operand factor) {
  Value bits = arith::BitcastOp::create(*this, withElement(x, getI32Type()),
                                        fma(x, factor, x.like(kShifter)));
  return Expr(*this, bits) - llvm::bit_cast<int32_t>(kShifter);
}

Expr TileBuilder::exp2(Value x) {
  return {*this, math::Exp2Op::create(*this, x)};
}

Expr TileBuilder::exp(Expr x) { return exp2(x * std::numbers::log2e); }

Expr TileBuilder::log(Value x) {
  return Expr(*this, math::Log2Op::create(*this, x)) * std::numbers::ln2;
}

Expr TileBuilder::fma(Expr x, Expr::Operand factor, Value addend) {
  return {*this, math::FmaOp::create(*this, x, x.like(factor), addend)};
}
