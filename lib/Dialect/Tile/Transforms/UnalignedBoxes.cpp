//===- UnalignedBoxes.cpp - Boxes whose rows may start anywhere -----------===//

#include "attn/Dialect/Tile/Transforms/UnalignedBoxes.h"

#include "Distribution.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

bool tile::hasUnknownRows(StoreOp op) {
  MemRefType buffer = op.getBuffer().getType();
  return buffer.isDynamicDim(buffer.getRank() - 1) ||
         !buffer.isLastDimUnitStride();
}

bool tile::isUnalignedAccess(Operation *op) {
  if (auto load = dyn_cast<LoadClampedOp>(op))
    return load.getLayout().has_value();
  auto store = dyn_cast<StoreOp>(op);
  return store && store.getLayout() &&
         store.getLayout()->getValue().getRank() == 2 && hasUnknownRows(store);
}

/// A boolean takes a byte in a buffer, but only a bit in a vector.
static Value viewAsBytes(ThreadBuilder &b, Value booleans) {
  Type bytes = cast<MemRefType>(booleans.getType()).clone(b.getI8Type());
  return UnrealizedConversionCastOp::create(b, bytes, booleans).getResult(0);
}

Value tile::loadDirectly(ThreadBuilder &b, LoadClampedOp op,
                         const Layout &layout) {
  int64_t along = op.getAlong(), last = std::ssize(op.getBox()) - 1;
  Type element = op.getType().getElementType();
  Value buffer = op.getBuffer();
  if (element.isInteger(1))
    buffer = viewAsBytes(b, buffer);
  Type stored = cast<MemRefType>(buffer.getType()).getElementType();

  DenseMap<int64_t, Values> rows;
  Expr firstRow = b.getOrigin(layout, 1 - along);
  for (int64_t reg : llvm::seq(layout.count(Unit::Register))) {
    int64_t row = layout.getOffset(1 - along, Unit::Register, reg);
    if (rows.contains(row))
      continue;
    for (auto [dim, index] : llvm::enumerate(b.locate(
             firstRow + row, op.getBox().drop_back(), op.getIndices())))
      rows[row].push_back(
          clampToBuffer(b, index, op.getBuffer(), static_cast<int64_t>(dim))
              .toIndex());
  }

  Expr start = b(op.getIndices().back());
  Expr first = b.getOrigin(layout, along) + start;
  auto load = [&](bool isInside) -> Value {
    int64_t width = isInside && along == 1 ? layout.getContiguity() : 1;
    Values elements;
    for (int64_t reg = 0; reg < layout.count(Unit::Register); reg += width) {
      Values place = rows.at(layout.getOffset(1 - along, Unit::Register, reg));
      int64_t column = layout.getOffset(along, Unit::Register, reg);
      // Added after the widening, the column becomes part of an address.
      place.push_back(
          isInside ? first.toIndex() + column
                   : clampToBuffer(b, first + column, op.getBuffer(), last)
                         .toIndex());
      elements.append(b.toElements(vector::LoadOp::create(
          b, VectorType::get(width, stored), buffer, place,
          /*nontemporal=*/false,
          llvm::Align(stored.getIntOrFloatBitWidth() / 8))));
    }
    return b.fromElements(elements);
  };
  // So few columns or elements cost less to clamp than a branch does.
  if (layout.count(Unit::Register, along) <= 2 ||
      layout.count(Unit::Register) <= 8)
    return b(load(false)).to(element);

  auto side = [&](bool isInside) {
    return [&, isInside](OpBuilder &, Location) {
      scf::YieldOp::create(b, load(isInside));
    };
  };
  Expr end = start + (op.getBox().back() - 1);
  Expr isInside = clampToBuffer(b, end, op.getBuffer(), last).eq(end);
  auto branch = scf::IfOp::create(b, isInside, side(true), side(false));
  return b(branch.getResult(0)).to(element);
}

void tile::storeDirectly(ThreadBuilder &b, StoreOp op, const Layout &layout) {
  distribute(b, op, layout);
}
