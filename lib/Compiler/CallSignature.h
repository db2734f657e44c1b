//===- CallSignature.h - The named arrays of a call -------------*- C++ -*-===//

#ifndef ATTN_LIB_COMPILER_CALLSIGNATURE_H
#define ATTN_LIB_COMPILER_CALLSIGNATURE_H

#include "attn/Compiler/Call.h"
#include "attn/Dialect/Attn/IR/Axes.h"
#include "mlir/IR/Builders.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::attn {

/// Whether FP8's scales are given for each token.
bool hasTokenScales(const Call &call);

/// Adds a function's arguments as they are first asked for, and keeps the axes
/// of them and of the results.
///
/// After an error, each method still gives a value, so that building goes on
/// and only `finish` has to be checked.
class CallSignature {
public:
  /// Empty for a dimension that shares its size with no other array.
  using Dimension = std::optional<Axis>;

  CallSignature(const Call &call, Block *entry, MLIRContext &context)
      : call(call), entry(entry), b(&context) {}

  bool has(StringRef name) const { return call.arrays.contains(name.str()); }
  InFlightDiagnostic refuse();

  Type getElement(StringRef dtype);
  RankedTensorType getType(ArrayRef<Axis> axes, Type element) const;

  /// An operand. Without a `usual` element type, the call must list it.
  Value take(StringRef name, ArrayRef<Axis> axes, Type usual = {});
  /// An operand that functions read. The call may list it with one dimension
  /// more, in front, which then lies along the batch.
  Value takeTable(StringRef name, ArrayRef<Dimension> dimensions);
  /// An operand like one that has been taken, with a "t" in front of its name.
  Value takeTangent(StringRef operand);
  Value takeIndex(StringRef name);
  /// An i32 that a function reads, and that the program takes as an `index`.
  Value takeNumber(StringRef name) {
    return addArgument(name, RankedTensorType::get(1, b.getI32Type()));
  }
  /// Null if there are none.
  Value takeScales();
  /// An operand that its op names later, for `addOperand`.
  Value takeUnnamed(Type type) {
    return entry->addArgument(type, b.getUnknownLoc());
  }
  void addOperand(const NamedTensor &operand);
  /// Null unless it has been taken.
  Value lookup(StringRef name) const { return operands.lookup(name); }

  void addResult(const NamedTensor &result);
  void addGradient(StringRef operand, Value gradient);
  /// For an operand or a result whose last size others share.
  void nameLastAxis(StringRef array, StringRef axis) {
    axes.getArray(array)->back() = axis.str();
  }
  /// Notes that functions see the indices of `axis`.
  void addIndex(Axis axis) { indices.insert(axis); }

  /// The interface, unless there was an error or an array that nothing took.
  FailureOr<llvm::json::Value> finish();

private:
  Value addArgument(StringRef name, Type type);
  void addAxes(StringRef name, Value tensor, ArrayRef<Dimension> dimensions);
  void addResultType(StringRef name, Value tensor);
  const Call::Array *find(StringRef name);

  const Call &call;
  Block *entry;
  Builder b;
  bool hasFailed = false;
  llvm::StringMap<Value> operands;
  llvm::json::Object axes;
  llvm::json::Array results, tables;
  llvm::SmallSetVector<Axis, 4> indices;
};

} // namespace mlir::attn

#endif // ATTN_LIB_COMPILER_CALLSIGNATURE_H
