//===- Call.h - One call of attention, as a record --------------*- C++ -*-===//
//
// What a front end knows of a call, and the IR and the interface that follow
// from it. docs/reference/runtime.md has the JSON form of both records.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_COMPILER_CALL_H
#define ATTN_COMPILER_CALL_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/JSON.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace mlir::attn {

struct Call {
  struct Array {
    std::string dtype;
    /// Only for an array that functions read: its rank, and its sizes of 1.
    std::vector<std::optional<int64_t>> shape;
  };

  static llvm::Expected<Call> parse(StringRef json);

  bool isNumber(StringRef field) const {
    return llvm::is_contained(numbers, field);
  }

  std::string dtype;
  int64_t headSize = 0, valueHeadSize = 0, groupSize = 1;
  /// The operands besides `q`, `k` and `v`.
  std::map<std::string, Array> arrays;
  /// The fields whose values arrive as arguments when the program runs.
  std::vector<std::string> numbers;

  bool causal = false, bottomRight = false;
  std::optional<int64_t> left, right;
  std::optional<double> scale, softcap;
  double dropout = 0;
  /// Each is a `func.func`, or empty.
  std::string scoreMod, maskMod;

  /// The operands to differentiate by. If there are any, it is the backward.
  std::vector<std::string> gradients;
  /// The operands that have a tangent, which is called after them with a "t" in
  /// front. If there are any, the call differentiates its results along these.
  std::vector<std::string> tangents;
  /// Empty, or of what the forward also gives the largest score: "heads", or
  /// with `saves` "rows".
  std::string maxScore;
  /// Whether the forward keeps, for a backward, more than `out` and `lse`.
  bool saves = false;
  /// Whether a backward gives the sums along its rows, and no gradients.
  bool rowSums = false;
  /// Whether it only rounds `dout`, or else q, k and v, to FP8.
  bool quantizes = false;
  /// Whether the call only makes a plan of its masks.
  bool plans = false;
  /// Whether it only writes `tokens` into `pool`, a paged cache.
  bool appends = false;
  bool invariant = false;
  /// Whether `k` and `v` are the pools of a paged cache.
  bool paged = false;
  int64_t pageMultiple = 1;
  /// Whether the pools may have any address and strides.
  bool anyLayout = false;
  bool deterministic = false, fewQueries = false;
  /// Of `out`, or of the gradients, if it is not `dtype`.
  std::string resultDtype;

  /// The contents of the module's `tile.schedules` and `tile.sizes`.
  std::string schedules;
  std::map<std::string, int64_t> sizes;
};

struct BuiltCall {
  /// Has one function, whose arguments are named by their locations.
  OwningOpRef<ModuleOp> module;
  /// The axes of every operand and result, and the results' types.
  llvm::json::Value interface;
};

/// Failures are reported as diagnostics.
FailureOr<BuiltCall> buildCall(const Call &call, MLIRContext &context);

} // namespace mlir::attn

#endif // ATTN_COMPILER_CALL_H
