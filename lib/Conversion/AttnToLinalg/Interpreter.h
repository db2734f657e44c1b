//===- Interpreter.h - Functions, one pair at a time ------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOLINALG_INTERPRETER_H
#define ATTN_LIB_CONVERSION_ATTNTOLINALG_INTERPRETER_H

#include "attn/Dialect/Attn/Transforms/Functions.h"
#include "attn/Support/Expr.h"

namespace mlir::attn {

/// Copies what score and mask functions compute for one pair, in their types.
class Interpreter {
public:
  /// `pair` is the batch, the query head, i and j, as `index` values.
  Interpreter(ImplicitLocOpBuilder &b, ValueRange pair) : b(b), pair(pair) {}

  void bind(Value value, Value copy) { copies[value] = copy; }
  Value get(Value value);
  /// The `index` values at which `read` reads.
  Values getPlace(ReadOp read);

private:
  ImplicitLocOpBuilder &b;
  Values pair;
  DenseMap<Value, Value> copies;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOLINALG_INTERPRETER_H
