//===- Visibility.cpp - Masks, one pair at a time -------------------------===//

#include "Visibility.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::attn;
using enum arith::CmpIPredicate;

namespace {
/// The tokens from `begin` up to `end`.
struct Span {
  Value begin, end;
};

struct Pair {
  Value isInBand(Span queries, Span keys);
  Value isInOneSegment(Span queries, Span keys);
  Value hasOneId(Value batch);

  Span readSegment(Value offsets, Value segment, Value length);
  Value readInteger(Value tensor, ValueRange indices, Type wide);

  Value getIndex(int64_t value) {
    return arith::ConstantIndexOp::create(b, value);
  }
  Value getBool(bool value) {
    return arith::ConstantOp::create(b, b.getBoolAttr(value));
  }
  Value subtract(Value lhs, Value rhs) {
    return arith::SubIOp::create(b, lhs, rhs);
  }
  /// `condition && lhs <predicate> rhs`.
  Value also(Value condition, Value lhs, arith::CmpIPredicate predicate,
             Value rhs) {
    return b.createOrFold<arith::AndIOp>(
        arith::CmpIOp::create(b, predicate, lhs, rhs), condition);
  }

  ImplicitLocOpBuilder &b;
  AttentionOpInterface op;
  const MaskSummary &mask;
  Value i, j;
};
} // namespace

/// A type that holds, as signed numbers, any length and these tensors' values.
static Type getWideType(ValueRange tensors) {
  unsigned width = 64;
  for (Value tensor : tensors) {
    Type element = getElementTypeOrSelf(tensor);
    width = std::max(width, element.getIntOrFloatBitWidth() +
                                (isUnsigned(element) ? 1 : 0));
  }
  return IntegerType::get(tensors.front().getContext(), width);
}

Value Pair::readInteger(Value tensor, ValueRange indices, Type wide) {
  Value value = tensor::ExtractOp::create(b, tensor, indices);
  Type element = value.getType();
  if (!element.isSignlessInteger())
    value = UnrealizedConversionCastOp::create(
                b, b.getIntegerType(element.getIntOrFloatBitWidth()), value)
                .getResult(0);
  if (value.getType() == wide)
    return value;
  if (isUnsigned(element))
    return arith::ExtUIOp::create(b, wide, value);
  return arith::ExtSIOp::create(b, wide, value);
}

Value Pair::isInBand(Span queries, Span keys) {
  bool fromEnd = mask.corner == Corner::BottomRight;
  Value row = subtract(i, fromEnd ? queries.end : queries.begin);
  Value column = subtract(j, fromEnd ? keys.end : keys.begin);
  if (op.getQPosition()) {
    row = arith::AddIOp::create(b, row, op.getQPosition());
    column = arith::AddIOp::create(b, column, op.getKvPosition());
  }
  Value visible = getBool(true);
  if (mask.left)
    visible = also(visible, subtract(row, column), sle, getIndex(*mask.left));
  if (mask.right)
    visible = also(visible, subtract(column, row), sle, getIndex(*mask.right));
  return visible;
}

Span Pair::readSegment(Value offsets, Value segment, Value length) {
  Type wide = getWideType(offsets);
  auto read = [&](Value index) -> Value {
    Value offset = arith::MaxSIOp::create(
        b, readInteger(offsets, index, wide),
        arith::ConstantOp::create(b, b.getZeroAttr(wide)));
    offset = arith::MinSIOp::create(
        b, offset, arith::IndexCastOp::create(b, wide, length));
    return arith::IndexCastOp::create(b, b.getIndexType(), offset);
  };
  Value begin = read(subtract(segment, getIndex(1)));
  return {begin, read(segment)};
}

Value Pair::isInOneSegment(Span queries, Span keys) {
  Value one = getIndex(1);
  Value count = tensor::DimOp::create(b, mask.queryOffsets, 0);
  auto loop = scf::ForOp::create(b, one, count, one, getBool(false));

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  queries = readSegment(mask.queryOffsets, loop.getInductionVar(), queries.end);
  keys = readSegment(mask.keyOffsets, loop.getInductionVar(), keys.end);
  Value visible = isInBand(queries, keys);
  for (auto [token, span] : {std::pair(i, queries), std::pair(j, keys)}) {
    visible = also(visible, span.begin, sle, token);
    visible = also(visible, token, slt, span.end);
  }
  visible = arith::OrIOp::create(b, loop.getRegionIterArg(0), visible);
  scf::YieldOp::create(b, visible);
  return loop.getResult(0);
}

Value Pair::hasOneId(Value batch) {
  Type wide = getWideType({mask.querySegments, mask.keySegments});
  Value queryId = readInteger(mask.querySegments, {batch, i}, wide);
  Value keyId = readInteger(mask.keySegments, {batch, j}, wide);
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(wide));
  return also(arith::CmpIOp::create(b, eq, queryId, keyId), queryId, sge, zero);
}

Value mlir::attn::buildIsVisible(ImplicitLocOpBuilder &b,
                                 AttentionOpInterface op,
                                 const MaskSummary &mask, Value batch, Value i,
                                 Value j) {
  Pair pair{b, op, mask, i, j};
  Span queries{pair.getIndex(0), tensor::DimOp::create(b, op.getQ(), 1)};
  Span keys{queries.begin, tensor::DimOp::create(b, op.getK(), 1)};
  Value visible = mask.queryOffsets ? pair.isInOneSegment(queries, keys)
                                    : pair.isInBand(queries, keys);
  if (!mask.querySegments)
    return visible;
  return b.createOrFold<arith::AndIOp>(pair.hasOneId(batch), visible);
}
