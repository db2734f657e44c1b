//===- Einsum.cpp - linalg.generic in index notation ----------------------===//

#include "Einsum.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::attn;

Value Einsum::getIndex(char letter) const {
  return linalg::IndexOp::create(b, loops.find(letter));
}

Value Einsum::buildEmpty(StringRef letters, Type element) {
  SmallVector<int64_t> shape(letters.size(), ShapedType::kDynamic);
  auto dynamicSizes = llvm::map_to_vector(
      letters, [&](char letter) { return getSize(letter); });
  return tensor::EmptyOp::create(b, shape, element, dynamicSizes);
}

Term Einsum::buildGeneric(Term output, ArrayRef<Term> operands, Body body) {
  loops = output.letters;
  SmallVector<Value> inputs;
  for (const Term &operand : operands) {
    inputs.push_back(operand.tensor);
    for (char letter : operand.letters)
      if (!llvm::is_contained(loops, letter))
        loops += letter;
  }
  SmallVector<utils::IteratorType> iterators(output.letters.size(),
                                             utils::IteratorType::parallel);
  iterators.resize(loops.size(), utils::IteratorType::reduction);

  auto getMap = [&](const Term &term) {
    auto dims = llvm::map_to_vector(term.letters, [&](char letter) {
      return b.getAffineDimExpr(loops.find(letter));
    });
    return AffineMap::get(loops.size(), 0, dims, b.getContext());
  };
  SmallVector<AffineMap> maps = llvm::map_to_vector<6>(operands, getMap);
  maps.push_back(getMap(output));

  auto generic = linalg::GenericOp::create(
      b, output.tensor.getType(), inputs, output.tensor, maps, iterators,
      [&](OpBuilder &nested, Location, ValueRange elements) {
        OpBuilder::InsertionGuard guard(b);
        b.setInsertionPointToEnd(nested.getBlock());
        linalg::YieldOp::create(b, body(elements));
      });
  return {generic.getResult(0), output.letters};
}

Term Einsum::map(StringRef letters, Type element, ArrayRef<Term> operands,
                 Body body) {
  return buildGeneric({buildEmpty(letters, element), letters}, operands, body);
}

Term Einsum::reduce(StringRef letters, Value initial, ArrayRef<Term> operands,
                    Body body) {
  auto fill = linalg::FillOp::create(b, initial,
                                     buildEmpty(letters, initial.getType()));
  return buildGeneric({fill.getResult(0), letters}, operands, body);
}

Term Einsum::contract(StringRef letters, ArrayRef<Term> factors) {
  Type element = getElementTypeOrSelf(factors.front().tensor);
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(element));
  return reduce(letters, zero, factors, [&](ValueRange elements) -> Value {
    Value product = elements.front();
    for (Value factor : elements.drop_front().drop_back())
      product = arith::MulFOp::create(b, product, factor);
    return arith::AddFOp::create(b, elements.back(), product);
  });
}
