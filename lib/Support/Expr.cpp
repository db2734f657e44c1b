//===- Expr.cpp - Arithmetic and control flow, as C++ ---------------------===//

#include "attn/Support/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;
using arith::CmpFPredicate;
using arith::CmpIPredicate;

static bool isFloat(Type type) {
  return isa<FloatType>(getElementTypeOrSelf(type));
}

Value Expr::Operand::as(ImplicitLocOpBuilder &b, Type type) const {
  if (const auto *value = std::get_if<Value>(&content)) {
    if (value->getType() == type)
      return *value;
    return b.createOrFold<vector::BroadcastOp>(type, *value);
  }
  Type element = getElementTypeOrSelf(type);
  TypedAttr attr;
  if (const auto *real = std::get_if<double>(&content))
    attr = b.getFloatAttr(element, *real);
  else if (int64_t n = std::get<int64_t>(content); isFloat(type))
    attr = b.getFloatAttr(element, static_cast<double>(n));
  else
    attr = b.getIntegerAttr(element, n);
  if (auto vector = dyn_cast<VectorType>(type))
    attr = DenseElementsAttr::get(vector, Attribute(attr));
  return arith::ConstantOp::create(b, attr);
}

template <typename IntegerOp, typename FloatOp = IntegerOp>
static Expr combine(ImplicitLocOpBuilder &b, Value lhs, Expr::Operand x) {
  Value rhs = x.as(b, lhs.getType());
  return {b, isFloat(lhs.getType()) ? b.createOrFold<FloatOp>(lhs, rhs)
                                    : b.createOrFold<IntegerOp>(lhs, rhs)};
}

Expr Expr::operator+(Operand x) const {
  return combine<arith::AddIOp, arith::AddFOp>(*builder, *this, x);
}
Expr Expr::operator-(Operand x) const {
  return combine<arith::SubIOp, arith::SubFOp>(*builder, *this, x);
}
Expr Expr::operator*(Operand x) const {
  return combine<arith::MulIOp, arith::MulFOp>(*builder, *this, x);
}
Expr Expr::operator/(Operand x) const {
  return combine<arith::DivUIOp, arith::DivFOp>(*builder, *this, x);
}
Expr Expr::operator%(Operand x) const {
  return combine<arith::RemUIOp>(*builder, *this, x);
}
Expr Expr::operator&(Operand x) const {
  return combine<arith::AndIOp>(*builder, *this, x);
}
Expr Expr::operator|(Operand x) const {
  return combine<arith::OrIOp>(*builder, *this, x);
}
Expr Expr::operator^(Operand x) const {
  return combine<arith::XOrIOp>(*builder, *this, x);
}
Expr Expr::operator<<(Operand x) const {
  return combine<arith::ShLIOp>(*builder, *this, x);
}
Expr Expr::operator>>(Operand x) const {
  return combine<arith::ShRUIOp>(*builder, *this, x);
}
Expr Expr::ceilDiv(Operand x) const { return (*this + (like(x) - 1)) / x; }
Expr Expr::min(Operand x) const {
  return combine<arith::MinSIOp, arith::MinNumFOp>(*builder, *this, x);
}
Expr Expr::max(Operand x) const {
  return combine<arith::MaxSIOp, arith::MaxNumFOp>(*builder, *this, x);
}

static Expr compare(ImplicitLocOpBuilder &b, CmpIPredicate integer,
                    CmpFPredicate real, Value lhs, Expr::Operand x) {
  Value rhs = x.as(b, lhs.getType());
  return {b, isFloat(lhs.getType())
                 ? b.createOrFold<arith::CmpFOp>(real, lhs, rhs)
                 : b.createOrFold<arith::CmpIOp>(integer, lhs, rhs)};
}

Expr Expr::operator<(Operand x) const {
  return compare(*builder, CmpIPredicate::slt, CmpFPredicate::OLT, *this, x);
}
Expr Expr::operator<=(Operand x) const {
  return compare(*builder, CmpIPredicate::sle, CmpFPredicate::OLE, *this, x);
}
Expr Expr::operator>(Operand x) const {
  return compare(*builder, CmpIPredicate::sgt, CmpFPredicate::OGT, *this, x);
}
Expr Expr::operator>=(Operand x) const {
  return compare(*builder, CmpIPredicate::sge, CmpFPredicate::OGE, *this, x);
}
Expr Expr::eq(Operand x) const {
  return compare(*builder, CmpIPredicate::eq, CmpFPredicate::OEQ, *this, x);
}
Expr Expr::ne(Operand x) const {
  return compare(*builder, CmpIPredicate::ne, CmpFPredicate::ONE, *this, x);
}

Expr Expr::select(Operand yes, Value no) const {
  return {*builder, builder->createOrFold<arith::SelectOp>(
                        *this, yes.as(*builder, no.getType()), no)};
}

Expr Expr::to(Type element) const {
  Type from = getElementTypeOrSelf(getType());
  if (from == element)
    return *this;
  auto shaped = dyn_cast<ShapedType>(getType());
  Type type = shaped ? shaped.clone(element) : element;
  ImplicitLocOpBuilder &b = *builder;
  if (from.isIndex() || element.isIndex())
    return {b, b.createOrFold<arith::IndexCastOp>(type, *this)};
  bool widens = from.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth();
  if (isFloat(from))
    return {b, widens ? b.createOrFold<arith::ExtFOp>(type, *this)
                      : b.createOrFold<arith::TruncFOp>(type, *this)};
  return {b, widens ? b.createOrFold<arith::ExtSIOp>(type, *this)
                    : b.createOrFold<arith::TruncIOp>(type, *this)};
}

void mlir::attn::buildWhen(ImplicitLocOpBuilder &b, Value condition,
                           function_ref<void()> body) {
  auto branch = scf::IfOp::create(b, condition);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  body();
}

Values mlir::attn::buildIf(ImplicitLocOpBuilder &b, Value condition,
                           function_ref<Values()> body, ValueRange otherwise) {
  auto branch = scf::IfOp::create(b, otherwise.getTypes(), condition,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(b, body());
  b.setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(b, otherwise);
  return branch.getResults();
}

Values mlir::attn::buildFor(ImplicitLocOpBuilder &b, Value count,
                            ValueRange state,
                            function_ref<Values(Expr, ValueRange)> body) {
  Expr zero(b, count.getType(), 0), one(b, count.getType(), 1);
  auto loop =
      scf::ForOp::create(b, zero, count, one, state,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  scf::YieldOp::create(
      b, body({b, loop.getInductionVar()}, loop.getRegionIterArgs()));
  return loop.getResults();
}

Values mlir::attn::buildWhile(ImplicitLocOpBuilder &b, ValueRange state,
                              function_ref<Value(ValueRange)> test,
                              function_ref<Values(ValueRange)> body) {
  auto loop =
      scf::WhileOp::create(b, state.getTypes(), state, nullptr, nullptr);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBeforeBody());
  ValueRange arguments = loop.getBeforeArguments();
  scf::ConditionOp::create(b, test(arguments), arguments);
  b.setInsertionPointToStart(loop.getAfterBody());
  scf::YieldOp::create(b, body(loop.getAfterArguments()));
  return loop.getResults();
}
