//===- Transfers.cpp - Between tiles and the program's buffers ------------===//

#include "Emitter.h"
#include "attn/Dialect/Tile/IR/IndirectOps.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;
using arith::CmpIPredicate;

static Values toIndices(Emitter &b, ValueRange integers) {
  return llvm::map_to_vector(integers, [&](Value integer) {
    return b.createOrFold<arith::IndexCastOp>(b.getIndexType(), integer);
  });
}

/// Turns the indices of a row of `view` into those in its pool. Returns whether
/// the row is there.
static Value moveToPool(Emitter &b, PagedOp view, MutableArrayRef<Value> row) {
  Expr number = Expr(b, row.back()).toI32();
  PagePlace place = findPage(b, view, Expr(b, row.front()).toI32(), number);
  row.front() = place.page.toIndex();
  row.back() = place.row.toIndex();
  return isInView(view, number) & isInPool(b, view, place);
}

//===----------------------------------------------------------------------===//
// Boxes
//===----------------------------------------------------------------------===//

namespace {
/// Copies between a box of `memory` and a tile. Lines of the box that are whole
/// and contiguous move by vectors, and the others by elements.
class BoxCopy {
public:
  BoxCopy(Emitter &b, Value memory, ValueRange indices, ArrayRef<int64_t> box,
          Value tile, bool isLoad);

  /// With `rows`, a 1-D tile, those replace the box's own.
  void emit(Value rows = {});

private:
  void copyLines(Values position, Value line, Value isInside);
  void copyLine(Values position, Value line, Value isInside);
  void copyByVectors(Values position, Value row, Value column, int64_t length);
  void copyByElements(Values position, Value row, Value column, Value begin,
                      Value end);

  Emitter &b;
  /// If not null, `memory` is its pool.
  PagedOp view;
  Value memory, tile, chosenRows;
  Values origin;
  ArrayRef<int64_t> box;
  bool isLoad;
  Type element;
};
} // namespace

BoxCopy::BoxCopy(Emitter &b, Value memory, ValueRange indices,
                 ArrayRef<int64_t> box, Value tile, bool isLoad)
    : b(b), view(memory.getDefiningOp<PagedOp>()),
      memory(view ? view.getPool() : memory), tile(tile),
      origin(toIndices(b, indices)), box(box), isLoad(isLoad),
      element(getTileType(tile).getElementType()) {}

void BoxCopy::emit(Value rows) {
  chosenRows = rows;
  int64_t repeats =
      getTileType(tile).getNumElements() / ShapedType::getNumElements(box);
  b.forSpans(repeats, 1, [&](Value repeat, int64_t) {
    copyLines({}, repeat, arith::ConstantIntOp::create(b, 1, 1));
  });
}

/// Loops over the first dimension of the box that `position` lacks.
void BoxCopy::copyLines(Values position, Value line, Value isInside) {
  auto dim = static_cast<int64_t>(position.size());
  if (position.size() + 1 == box.size()) {
    if (view)
      isInside = moveToPool(b, view, position);
    return copyLine(position, line, isInside);
  }
  Value size = b.createOrFold<memref::DimOp>(memory, dim);
  b.forSpans(box[dim], 1, [&](Value offset, int64_t) {
    position.push_back(b.add(origin[dim], offset));
    if (chosenRows && position.size() + 1 == box.size())
      position.back() = toIndices(
          b, {vector::ExtractOp::create(
                 b, b.read(chosenRows, b.index(0), offset, 1), 0)})[0];
    Value isInRange =
        arith::CmpIOp::create(b, CmpIPredicate::ult, position.back(), size);
    copyLines(position, b.add(b.multiply(line, box[dim]), offset),
              b.createOrFold<arith::AndIOp>(isInside, isInRange));
  });
}

void BoxCopy::copyLine(Values position, Value line, Value isInside) {
  int64_t length = box.back();
  Value zero = b.index(0);
  bool isMatrix = getTileType(tile).getRank() == 2;
  Value row = isMatrix ? line : zero;
  Value column = isMatrix ? zero : b.multiply(line, length);
  position.push_back(origin.back());

  // The offsets in [begin, end) lie inside the memory, if the line does.
  Value size = b.createOrFold<memref::DimOp>(memory, box.size() - 1);
  Value begin = b.createOrFold<arith::MaxSIOp>(
      b.createOrFold<arith::SubIOp>(zero, origin.back()), zero);
  Value end = b.createOrFold<arith::MinSIOp>(
      b.createOrFold<arith::SubIOp>(size, origin.back()), b.index(length));
  // A line that is always cut short at the same place is as good as whole.
  int64_t usual = getConstantIntValue(end).value_or(length);
  auto clear = [&](int64_t from) {
    if (!isLoad || from == length)
      return;
    int64_t width = b.getWidth(length);
    Value zeros = b.splat(b.getZeroAttr(element), width);
    int64_t first = from / width * width;
    b.forSpans(length - first, width, [&](Value offset, int64_t) {
      b.write(zeros, b.getBuffer(tile), row,
              b.add(b.add(column, first), offset));
    });
  };
  auto copyCarefully = [&] {
    clear(0);
    copyByElements(position, row, column, begin,
                   arith::SelectOp::create(b, isInside, end, zero));
  };
  bool isContiguous =
      cast<MemRefType>(memory.getType()).isLastDimUnitStride() &&
      !element.isInteger(1);
  if (!isContiguous || usual <= 0)
    return copyCarefully();

  Value isUsual = isInside;
  for (Value condition :
       {b.createOrFold<arith::CmpIOp>(CmpIPredicate::eq, begin, zero),
        b.createOrFold<arith::CmpIOp>(CmpIPredicate::eq, end, b.index(usual))})
    isUsual = b.createOrFold<arith::AndIOp>(isUsual, condition);
  auto branch = scf::IfOp::create(b, isUsual, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  clear(usual);
  copyByVectors(position, row, column, usual);
  b.setInsertionPointToStart(branch.elseBlock());
  copyCarefully();
}

void BoxCopy::copyByVectors(Values position, Value row, Value column,
                            int64_t length) {
  int64_t width = b.getWidth(0);
  b.forSpans(length, 8 * width, [&](Value start, int64_t span) {
    for (int64_t done = 0; done < span;) {
      auto count = static_cast<int64_t>(
          llvm::bit_floor<uint64_t>(std::min(width, span - done)));
      Value offset = b.add(start, done);
      position.back() = b.add(origin.back(), offset);
      if (isLoad)
        b.write(vector::LoadOp::create(b, VectorType::get(count, element),
                                       memory, position),
                b.getBuffer(tile), row, b.add(column, offset));
      else
        vector::StoreOp::create(b,
                                b.read(tile, row, b.add(column, offset), count),
                                memory, position);
      done += count;
    }
  });
}

void BoxCopy::copyByElements(Values position, Value row, Value column,
                             Value begin, Value end) {
  auto loop = scf::ForOp::create(b, begin, end, b.index(1));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  position.back() = b.add(origin.back(), loop.getInductionVar());
  column = b.add(column, loop.getInductionVar());
  if (isLoad) {
    Value scalar = memref::LoadOp::create(b, memory, position);
    b.write(vector::BroadcastOp::create(b, VectorType::get(1, element), scalar),
            b.getBuffer(tile), row, column);
  } else {
    Value scalar =
        vector::ExtractOp::create(b, b.read(tile, row, column, 1), 0);
    memref::StoreOp::create(b, scalar, memory, position);
  }
}

void tile::emitLoad(Emitter &b, LoadOp op) {
  BoxCopy(b, op.getBuffer(), op.getIndices(), op.getBox(), op, /*isLoad=*/true)
      .emit();
}

void tile::emitLoad(Emitter &b, LoadRowsOp op) {
  Values origin(op.getIndices());
  SmallVector<int64_t> box(origin.size(), 1);
  origin.append(2, Expr::i32(b, 0));
  llvm::append_range(box, op.getType().getShape());
  BoxCopy(b, op.getBuffer(), origin, box, op, /*isLoad=*/true)
      .emit(op.getRows());
}

void tile::emitStore(Emitter &b, StoreOp op) {
  BoxCopy(b, op.getBuffer(), op.getIndices(), op.getBox(), op.getTile(),
          /*isLoad=*/false)
      .emit();
}

void tile::emitPrefetch(Emitter &b, LoadOp op, Value part, int64_t parts) {
  ArrayRef<int64_t> box = op.getBox();
  Values origin = toIndices(b, op.getIndices());
  ScheduleAttr schedule = op->getParentOfType<LaunchOp>().getScheduleAttr();
  size_t along = box.size() - 2;
  origin[along] =
      b.add(origin[along],
            schedule && schedule.getReverse() ? -box[along] : box[along]);

  auto lines =
      static_cast<int64_t>(llvm::divideCeil(Extent(op.getType()).rows, parts));
  int64_t step =
      Emitter::getElementsPerCacheLine(op.getType().getElementType());
  b.forSpans(lines, 1, [&](Value offset, int64_t) {
    Expr line(b, b.add(b.multiply(part, lines), offset));
    Values position = origin;
    for (size_t dim : llvm::reverse(llvm::seq(along + 1))) {
      position[dim] = b.add(origin[dim], line % box[dim]);
      line = line / box[dim];
    }
    Value buffer = op.getBuffer();
    if (auto view = buffer.getDefiningOp<PagedOp>()) {
      moveToPool(b, view, MutableArrayRef(position).drop_back());
      buffer = view.getPool();
    }
    for (int64_t column = 0; column < box.back(); column += step) {
      position.back() = b.add(origin.back(), column);
      memref::PrefetchOp::create(b, buffer, position, /*isWrite=*/false,
                                 /*localityHint=*/2, /*isDataCache=*/true);
    }
  });
}

//===----------------------------------------------------------------------===//
// Shared sums
//===----------------------------------------------------------------------===//

/// Prime, so that sums a regular distance apart use different locks.
static constexpr int64_t kLockCount = 61;
/// Each lock has a cache line to itself.
static constexpr int64_t kWordsPerLock = 16;

Value tile::createLocks(ImplicitLocOpBuilder &b) {
  return WorkspaceOp::create(
      b, MemRefType::get({kLockCount, kWordsPerLock}, b.getI32Type()),
      ValueRange(), /*zeroed=*/true);
}

/// Calls `body` with each vector of a sum, its indices in `sums`, and its row
/// and column in `tile`.
static void
forVectorsOfSum(Emitter &b, Value tile, Value sums, ValueRange indices,
                function_ref<void(Value, ValueRange, Value, Value)> body) {
  Extent extent(tile);
  auto type = cast<MemRefType>(sums.getType());
  bool isMatrix = getTileType(tile).getRank() == 2;
  if (isMatrix)
    extent.columns = std::min(extent.columns, type.getShape().back());
  Values origin(indices);
  origin.resize(type.getRank(), b.index(0));
  b.forVectors(extent, [&](Value row, Value column, int64_t width) {
    Values position = origin;
    if (isMatrix)
      position.end()[-2] = b.add(position.end()[-2], row);
    position.back() = b.add(position.back(), column);
    Expr sum(b, vector::LoadOp::create(
                    b, VectorType::get(width, type.getElementType()), sums,
                    position));
    body(sum.to(b.getF32Type()), position, row, column);
  });
}

void tile::emitCollect(Emitter &b, CollectOp op) {
  if (op.getType().getRank() == 2 &&
      op.getSums().getType().getShape().back() < Extent(op.getType()).columns)
    b.forVectors(Extent(op.getType()),
                 [&](Value row, Value column, int64_t width) {
                   b.write(b.splat(b.getF32FloatAttr(0), width),
                           b.getBuffer(op), row, column);
                 });
  forVectorsOfSum(b, op, op.getSums(), toIndices(b, op.getIndices()),
                  [&](Value sum, ValueRange, Value row, Value column) {
                    b.write(sum, b.getBuffer(op), row, column);
                  });
}

void tile::emitAccumulate(Emitter &b, AccumulateOp op, Value locks) {
  Values indices = toIndices(b, op.getIndices());
  Value number = b.index(0);
  for (auto [dim, index] : llvm::enumerate(indices))
    number =
        b.add(b.createOrFold<arith::MulIOp>(
                  number, b.createOrFold<memref::DimOp>(op.getSums(), dim)),
              index);
  Value lock[] = {arith::RemUIOp::create(b, number, b.index(kLockCount)),
                  b.index(0)};
  Value open = arith::ConstantIntOp::create(b, 0, 32);
  Value shut = arith::ConstantIntOp::create(b, 1, 32);
  auto exchange = [&](OpBuilder &builder, Value state) -> Value {
    return memref::AtomicRMWOp::create(
        builder, op.getLoc(), arith::AtomicRMWKind::assign, state, locks, lock);
  };

  scf::WhileOp::create(
      b, TypeRange(), ValueRange(),
      [&](OpBuilder &builder, Location loc, ValueRange) {
        Value wasShut = arith::CmpIOp::create(builder, loc, CmpIPredicate::eq,
                                              exchange(builder, shut), shut);
        scf::ConditionOp::create(builder, loc, wasShut, ValueRange());
      },
      [](OpBuilder &builder, Location loc, ValueRange) {
        scf::YieldOp::create(builder, loc);
      });
  forVectorsOfSum(b, op.getTile(), op.getSums(), indices,
                  [&](Value sum, ValueRange position, Value row, Value column) {
                    Value term = b.read(op.getTile(), row, column,
                                        getTileType(sum).getNumElements());
                    Type stored = op.getSums().getType().getElementType();
                    vector::StoreOp::create(b, (Expr(b, sum) + term).to(stored),
                                            op.getSums(), position);
                  });
  exchange(b, open);
}

void tile::emitScatterAdd(Emitter &b, ScatterAddOp op) {
  auto add = [&](Value row, Value column) {
    auto get = [&](Value value) -> Value {
      if (!isTile(value))
        return value;
      return vector::ExtractOp::create(b, b.read(value, row, column, 1), 0);
    };
    Expr term(b, get(op.getTile()));
    Value counts =
        arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, term, term.like(0));
    buildWhen(b, counts, [&] {
      memref::AtomicRMWOp::create(
          b, arith::AtomicRMWKind::addf, term, op.getBuffer(),
          toIndices(b, llvm::map_to_vector(op.getIndices(), get)));
    });
  };
  Extent extent(op.getTile());
  b.forSpans(extent.rows, 1, [&](Value row, int64_t) {
    b.forSpans(extent.columns, 1,
               [&](Value column, int64_t) { add(row, column); });
  });
}

Value tile::emitGather(Emitter &b, Value buffer, ValueRange indices,
                       int64_t width) {
  Values elements;
  for (int64_t lane = 0; lane < width; ++lane) {
    Values place = llvm::map_to_vector<6>(indices, [&](Value index) {
      return isTile(index) ? b.createOrFold<vector::ExtractOp>(index, lane)
                           : index;
    });
    elements.push_back(memref::LoadOp::create(b, buffer, toIndices(b, place)));
  }
  return vector::FromElementsOp::create(
      b, VectorType::get(width, elements.front().getType()), elements);
}
