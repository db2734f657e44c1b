//===- WarpBoxes.cpp - A warp's part of a box, in shared memory -----------===//

#include "WarpBoxes.h"

#include "SharedMemory.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

std::optional<WarpBox> WarpBox::match(Operation *op, const Target &target,
                                      int64_t warps) {
  constexpr int64_t kFewestRegisters = 16;
  auto load = dyn_cast<LoadClampedOp>(op);
  auto store = dyn_cast<StoreOp>(op);
  WarpBox box;
  box.layout = (load ? load.getLayoutAttr() : store.getLayoutAttr()).getValue();
  box.along = load ? load.getAlong() : 1;
  VectorType share = load ? load.getType() : store.getTile().getType();
  box.elementBytes = llvm::divideCeilSigned(share.getElementTypeBitWidth(), 8);

  auto isOfWarps = [](const Digit &digit) { return digit.unit == Unit::Warp; };
  for (int64_t dim : {0, 1}) {
    if (llvm::any_of(box.layout.getDigits(dim).drop_while(isOfWarps),
                     isOfWarps))
      return std::nullopt;
    (dim == box.along ? box.columns : box.rows) =
        box.layout.getShape()[dim] / box.layout.count(Unit::Warp, dim);
  }
  if (box.layout.count(Unit::Warp) != warps ||
      box.layout.count(Unit::Lane) != target.lanesPerWarp ||
      share.getNumElements() < kFewestRegisters ||
      box.getPitch() % kChunkBytes != 0)
    return std::nullopt;
  return box;
}

Expr WarpBox::getCorner(ThreadBuilder &b, int64_t dim) const {
  return b.getOffset(layout, dim, Unit::Warp, b.getWarp());
}

Expr WarpBox::getPlace(ThreadBuilder &b, int64_t dim) const {
  return b.getOffset(layout, dim, Unit::Lane, b.getLane());
}

void WarpBox::forEachRow(ThreadBuilder &b, int64_t lanes,
                         function_ref<void(Expr, Expr)> visit) const {
  int64_t sets = b.target.lanesPerWarp / lanes;
  Expr set = b.getLane() / lanes, member = b.getLane() % lanes;
  for (int64_t first = 0; first < rows; first += sets)
    if (first + sets <= rows)
      visit(set + first, member);
    else
      buildWhen(b, set < rows - first, [&] { visit(set + first, member); });
}

/// Where the rows of a warp's part lie in device memory.
class WarpBox::Source {
public:
  Source(ThreadBuilder &b, const WarpBox &warp, LoadClampedOp op,
         ValueRange origin)
      : b(b), buffer(op.getBuffer()), box(op.getBox().drop_back()),
        origin(origin), firstRow(warp.getCorner(b, 1 - warp.along)) {
    auto metadata = memref::ExtractStridedMetadataOp::create(b, buffer);
    for (Value stride : metadata.getStrides())
      strides.push_back(b(stride) * warp.elementBytes);
    Expr column =
        clampToBuffer(b, warp.getCorner(b, warp.along) + origin.back(), buffer,
                      std::ssize(box));
    remaining = (b(metadata.getSizes().back()).toI32() - column)
                    .min(warp.columns + kChunkBytes);
    start =
        (column.toIndex() + metadata.getOffset()) * warp.elementBytes +
        memref::ExtractAlignedPointerAsIndexOp::create(b, buffer).getResult();
    for (auto [dim, size] : llvm::enumerate(box))
      if (size == 1)
        start = start + getBytesTo(dim, b(origin[dim]));
  }

  /// Of the first element that the warp takes from one of its rows.
  Expr getAddress(Expr row) const {
    Expr address = start;
    for (auto [dim, index] :
         llvm::enumerate(b.locate(firstRow + row, box, origin)))
      if (box[dim] != 1)
        address = address + getBytesTo(dim, index);
    return address;
  }
  static Expr getShift(Expr address) { return address.toI32() % kChunkBytes; }

  /// The elements from there to the row's end, as far as it is near; at
  /// least 1.
  Expr countRemaining() const { return remaining; }

private:
  Expr getBytesTo(size_t dim, Expr index) const {
    auto number = static_cast<int64_t>(dim);
    return clampToBuffer(b, index, buffer, number).toIndex() * strides[dim];
  }

  ThreadBuilder &b;
  Value buffer;
  /// Without the columns.
  ArrayRef<int64_t> box;
  ValueRange origin;
  /// In bytes.
  Values strides;
  Expr firstRow, start, remaining;
};

static Value toGlobalPointer(ThreadBuilder &b, Expr address) {
  auto type = b.getType<LLVM::LLVMPointerType>(
      static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
  return LLVM::IntToPtrOp::create(b, type, address.to(b.getI64Type()));
}

/// A chunk in which the row ends is left out, since the buffer may end there.
void WarpBox::startCopy(ThreadBuilder &b, LoadClampedOp op, ValueRange origin,
                        Expr home) const {
  Source source(b, *this, op, origin);
  Expr reach = (source.countRemaining() * elementBytes).min(getPitch() - 1);
  auto copyChunks = [&](int64_t begin, int64_t end) {
    // So many lanes take one line of the cache.
    int64_t lanes = std::gcd(end - begin, 8);
    forEachRow(b, lanes, [&](Expr row, Expr member) {
      Expr address = source.getAddress(row), own = member * kChunkBytes;
      Expr from = (address & -kChunkBytes) + own.toIndex();
      Expr to = home + row * getPitch() + own;
      Expr left = Source::getShift(address) + reach - own;
      for (int64_t chunk = begin; chunk < end; chunk += lanes) {
        int64_t offset = chunk * kChunkBytes;
        Value pointer = toGlobalPointer(b, from + offset);
        Value destination = SharedMemory::toPointer(b, to + offset);
        Expr bytes =
            (left >= offset + kChunkBytes).select(b.i32(kChunkBytes), 0);
        NVVM::CpAsyncOp::create(b, destination, pointer, kChunkBytes,
                                NVVM::LoadCacheModifierKind::CG, bytes);
      }
    });
  };
  int64_t chunks = getPitch() / kChunkBytes;
  copyChunks(0, chunks - 1);
  copyChunks(chunks - 1, chunks);
}

static Value loadAt(ThreadBuilder &b, Type type, Expr address) {
  return LLVM::LoadOp::create(b, type, SharedMemory::toPointer(b, address));
}

void WarpBox::completeRows(ThreadBuilder &b, const Source &source,
                           Expr home) const {
  int64_t lanes = b.target.lanesPerWarp / std::gcd(rows, b.target.lanesPerWarp);
  Expr remaining = source.countRemaining();
  // An earlier read of the same copy may still be under way.
  synchronizeWarp(b);
  forEachRow(b, lanes, [&](Expr row, Expr member) {
    Expr address = source.getAddress(row), shift = Source::getShift(address);
    auto load = [&](Expr column) -> Values {
      return {LLVM::LoadOp::create(
          b, b.getIntegerType(8 * elementBytes),
          toGlobalPointer(b, address + (column * elementBytes).toIndex()))};
    };
    Values last = load(remaining - 1);
    Expr copied = ((remaining * elementBytes + shift) & -kChunkBytes) - shift;
    buildWhile(
        b, copied.max(0) / elementBytes + member,
        [&](ValueRange at) -> Value { return b(at[0]) < columns; },
        [&](ValueRange at) -> Values {
          Expr column = b(at[0]);
          Value element = buildIf(
              b, column < remaining, [&] { return load(column); }, last)[0];
          Expr place = home + row * getPitch() + shift + column * elementBytes;
          LLVM::StoreOp::create(b, element, SharedMemory::toPointer(b, place));
          return {column + lanes};
        });
  });
  synchronizeWarp(b);
}

Value WarpBox::read(ThreadBuilder &b, LoadClampedOp op, Expr home) const {
  Source source(b, *this, op, op.getIndices());
  synchronizeWarp(b);
  buildWhen(b, source.countRemaining() * elementBytes < getPitch(),
            [&] { completeRows(b, source, home); });

  Type element = op.getType().getElementType();
  Type stored = element.isInteger(1) ? b.getI8Type() : element;
  Expr firstRow = getPlace(b, 1 - along);
  Expr first = home + firstRow * getPitch() + getPlace(b, along) * elementBytes;
  DenseMap<int64_t, Expr> starts;
  Values elements;
  for (int64_t reg : llvm::seq(layout.count(Unit::Register))) {
    int64_t row = layout.getOffset(1 - along, Unit::Register, reg);
    int64_t column = layout.getOffset(along, Unit::Register, reg);
    Expr &start = starts[row];
    if (!start)
      start = first + Source::getShift(source.getAddress(firstRow + row));
    Expr address = start + (row * getPitch() + column * elementBytes);
    elements.push_back(b(loadAt(b, stored, address)).to(element));
  }
  return b.fromElements(elements);
}

void WarpBox::store(ThreadBuilder &b, StoreOp op, Expr home) const {
  Values elements = b.toElements(op.getTile());
  int64_t width = std::gcd(layout.getContiguity(), kChunkBytes / elementBytes);
  Expr first =
      home + getPlace(b, 0) * getPitch() + getPlace(b, 1) * elementBytes;
  synchronizeWarp(b);
  for (int64_t reg = 0; reg < std::ssize(elements); reg += width) {
    int64_t offset = layout.getOffset(0, Unit::Register, reg) * getPitch() +
                     layout.getOffset(1, Unit::Register, reg) * elementBytes;
    Value run = b.fromElements(ArrayRef(elements).slice(reg, width));
    LLVM::StoreOp::create(b, run, SharedMemory::toPointer(b, first + offset));
  }
  synchronizeWarp(b);

  Value buffer = op.getBuffer();
  auto isInside = [&](ArrayRef<Expr> place) {
    Expr inside(b, b.getI1Type(), 1);
    for (auto [dim, index] : llvm::enumerate(place)) {
      // As an unsigned number, a negative index is out of bounds too.
      Value size = b(b.createOrFold<memref::DimOp>(buffer, dim)).toI32();
      inside = inside & b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult,
                                                      index, size);
    }
    return inside;
  };
  auto locate = [&](Expr row, Expr column) {
    SmallVector<Expr> place = b.locate(
        getCorner(b, 0) + row, op.getBox().drop_back(), op.getIndices());
    place.push_back(getCorner(b, 1) + op.getIndices().back() + column);
    return place;
  };
  // Added after the widening, `further` becomes part of an address.
  auto storeElement = [&](Expr row, Expr column, int64_t further) {
    Value element = loadAt(b, getElementTypeOrSelf(buffer),
                           home + row * getPitch() + column * elementBytes +
                               further * elementBytes);
    Values indices = llvm::map_to_vector<6>(
        locate(row, column), [](Expr i) -> Value { return i.toIndex(); });
    indices.back() = b(indices.back()) + further;
    memref::StoreOp::create(b, element, buffer, indices);
  };

  SmallVector<Expr> near, far;
  for (auto [index, size] : llvm::zip_equal(op.getIndices(), op.getBox())) {
    near.push_back(b(index));
    far.push_back(b(index) + (size - 1));
  }
  Expr isWhole = isInside(near) & isInside(far);
  buildWhen(b, isWhole, [&] {
    int64_t lanes = std::gcd(columns, b.target.lanesPerWarp);
    forEachRow(b, lanes, [&](Expr row, Expr member) {
      for (int64_t further = 0; further < columns; further += lanes)
        storeElement(row, member, further);
    });
  });
  Expr checked = isWhole.select(0, b.i32(layout.count(Unit::Register)));
  buildFor(b, checked, {}, [&](Expr i, ValueRange) {
    Expr position = i * b.target.lanesPerWarp + b.getLane();
    Expr row = position / columns, column = position % columns;
    buildWhen(b, isInside(locate(row, column)),
              [&] { storeElement(row, column, 0); });
    return Values();
  });
}
