//===- Emitter.cpp - Builds loops over tiles in buffers -------------------===//

#include "Emitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

static constexpr int64_t kCacheLineBytes = 64;

/// Vectors of i1 would be packed into bits, which elements cannot address.
static Type getStoredType(Type type) {
  return type.isInteger(1) ? IntegerType::get(type.getContext(), 8) : type;
}

Emitter::Emitter(LaunchOp launch, int64_t lanes, int64_t registers)
    : ImplicitLocOpBuilder(launch.getLoc(), launch), launch(launch),
      lanes(lanes), registers(registers) {}

int64_t Emitter::getElementsPerCacheLine(Type element) {
  auto bytes = static_cast<int64_t>(DataLayout().getTypeSize(element));
  return std::max<int64_t>(kCacheLineBytes / bytes, 1);
}

Value Emitter::allocate(VectorType type) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(launch.getBody());
  Type element = getStoredType(type.getElementType());
  int64_t line = getElementsPerCacheLine(element);
  Extent extent(type);
  // With such a pitch, a column would use a fraction of the cache's sets.
  if (extent.rows > 1 && extent.columns % (8 * line) == 0)
    extent.columns += line;
  return memref::AllocaOp::create(
      *this, MemRefType::get({extent.rows, extent.columns}, element),
      getI64IntegerAttr(kCacheLineBytes));
}

Value Emitter::index(int64_t value) {
  return arith::ConstantIndexOp::create(*this, value);
}

Value Emitter::add(Value lhs, Value rhs) {
  return createOrFold<arith::AddIOp>(lhs, rhs);
}

Value Emitter::add(Value value, int64_t offset) {
  return offset == 0 ? value : add(value, index(offset));
}

Value Emitter::multiply(Value value, int64_t factor) {
  return factor == 1 ? value
                     : createOrFold<arith::MulIOp>(value, index(factor));
}

Value Emitter::splat(TypedAttr scalar, int64_t width) {
  return arith::ConstantOp::create(
      *this, DenseElementsAttr::get(VectorType::get(width, scalar.getType()),
                                    ArrayRef<Attribute>(scalar)));
}

Value Emitter::read(Value buffer, Value row, Value column, int64_t width,
                    Type type) {
  Value vector =
      vector::LoadOp::create(*this, VectorType::get(width, getStoredType(type)),
                             buffer, ValueRange{row, column});
  if (getStoredType(type) == type)
    return vector;
  return arith::TruncIOp::create(*this, VectorType::get(width, type), vector);
}

void Emitter::write(Value vector, Value buffer, Value row, Value column) {
  VectorType stored = getTileType(vector).clone(getElementTypeOrSelf(buffer));
  if (stored != vector.getType())
    vector = arith::ExtUIOp::create(*this, stored, vector);
  vector::StoreOp::create(*this, vector, buffer, ValueRange{row, column});
}

Values
Emitter::forSpans(int64_t size, int64_t step, ValueRange initial,
                  function_ref<Values(Value, int64_t, ValueRange)> body) {
  Values carried = initial;
  int64_t whole = size / step * step;
  if (whole == step) {
    carried = body(index(0), step, carried);
  } else if (whole > 0) {
    Value begin = index(0);
    Value end = index(whole);
    auto loop = scf::ForOp::create(*this, begin, end, index(step), carried);
    InsertionGuard guard(*this);
    setInsertionPointToStart(loop.getBody());
    Values next = body(loop.getInductionVar(), step, loop.getRegionIterArgs());
    if (!next.empty())
      scf::YieldOp::create(*this, next);
    carried = loop.getResults();
  }
  if (whole < size)
    carried = body(index(whole), size - whole, carried);
  return carried;
}

void Emitter::forSpans(int64_t size, int64_t step,
                       function_ref<void(Value, int64_t)> body) {
  forSpans(size, step, {}, [&](Value start, int64_t length, ValueRange) {
    body(start, length);
    return Values();
  });
}

void Emitter::forVectors(Extent extent,
                         function_ref<void(Value, Value, int64_t)> body) {
  int64_t width = getWidth(extent.columns);
  forSpans(extent.rows, 1, [&](Value row, int64_t) {
    forSpans(extent.columns, 4 * width, [&](Value column, int64_t length) {
      for (int64_t offset = 0; offset < length; offset += width)
        body(row, add(column, offset), width);
    });
  });
}
