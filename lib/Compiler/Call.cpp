//===- Call.cpp - Reads the record of a call ------------------------------===//

#include "attn/Compiler/Call.h"

#include "llvm/ADT/StringSet.h"

using namespace mlir;
using namespace mlir::attn;
namespace json = llvm::json;

namespace {
/// Reads an object's fields, and refuses those that nobody asked for.
class Fields {
public:
  Fields(const json::Value &value, json::Path path)
      : object(value.getAsObject()), mapper(value, path), path(path),
        isValid(mapper) {}

  Fields &required(StringLiteral name, auto &field) {
    known.insert(name);
    isValid = isValid && mapper.map(name, field);
    return *this;
  }
  Fields &optional(StringLiteral name, auto &field) {
    known.insert(name);
    isValid = isValid && mapper.mapOptional(name, field);
    return *this;
  }
  bool finish() {
    if (!isValid)
      return false;
    for (const auto &entry : *object)
      if (!known.contains(entry.first)) {
        path.field(entry.first).report("unknown field");
        return false;
      }
    return true;
  }

private:
  const json::Object *object;
  json::ObjectMapper mapper;
  json::Path path;
  bool isValid;
  llvm::StringSet<> known;
};
} // namespace

namespace mlir::attn {
static bool fromJSON(const json::Value &value, Call::Array &array,
                     json::Path path) {
  return Fields(value, path)
      .required("dtype", array.dtype)
      .optional("shape", array.shape)
      .finish();
}

static bool fromJSON(const json::Value &value, Call &call, json::Path path) {
  std::optional<int64_t> valueHeadSize;
  bool isValid = Fields(value, path)
                     .required("dtype", call.dtype)
                     .required("head_size", call.headSize)
                     .optional("v_head_size", valueHeadSize)
                     .optional("group_size", call.groupSize)
                     .optional("arrays", call.arrays)
                     .optional("numbers", call.numbers)
                     .optional("causal", call.causal)
                     .optional("bottom_right", call.bottomRight)
                     .optional("left", call.left)
                     .optional("right", call.right)
                     .optional("scale", call.scale)
                     .optional("softcap", call.softcap)
                     .optional("dropout", call.dropout)
                     .optional("score_mod", call.scoreMod)
                     .optional("mask_mod", call.maskMod)
                     .optional("gradients", call.gradients)
                     .optional("tangents", call.tangents)
                     .optional("max_score", call.maxScore)
                     .optional("saves", call.saves)
                     .optional("row_sums", call.rowSums)
                     .optional("quantizes", call.quantizes)
                     .optional("plans", call.plans)
                     .optional("appends", call.appends)
                     .optional("invariant", call.invariant)
                     .optional("paged", call.paged)
                     .optional("page_multiple", call.pageMultiple)
                     .optional("any_layout", call.anyLayout)
                     .optional("deterministic", call.deterministic)
                     .optional("few_queries", call.fewQueries)
                     .optional("result_dtype", call.resultDtype)
                     .optional("schedules", call.schedules)
                     .optional("sizes", call.sizes)
                     .finish();
  call.valueHeadSize = valueHeadSize.value_or(call.headSize);
  return isValid;
}
} // namespace mlir::attn

llvm::Expected<Call> Call::parse(StringRef text) {
  llvm::Expected<Call> call = json::parse<Call>(text, "call");
  if (!call)
    return call;
  if (call->headSize < 0 || call->valueHeadSize < 0)
    return llvm::createStringError("a head size must not be negative");
  if (call->softcap && !(*call->softcap > 1e-30 && *call->softcap < 1e30))
    return llvm::createStringError("softcap must be from 1e-30 to 1e30");
  if (!call->maxScore.empty() && call->maxScore != "heads" &&
      !(call->maxScore == "rows" && call->saves))
    return llvm::createStringError(
        "max_score must be 'heads', or with saves 'rows'");
  if (call->rowSums &&
      (call->gradients.empty() || !call->tangents.empty() || call->saves))
    return llvm::createStringError(
        "row_sums needs gradients, and takes neither tangents nor saves");
  if (call->sizes.contains(""))
    return llvm::createStringError("each of the sizes needs a name");
  for (const std::string &name : call->numbers)
    if (!llvm::is_contained({"shift", "scale", "left", "right", "dropout"},
                            name))
      return llvm::createStringError("'" + name +
                                     "' cannot be a number at run time");
  // Any value may stand in the IR for one that arrives later.
  if (call->isNumber("scale"))
    call->scale = 1;
  if (call->isNumber("left"))
    call->left = 0;
  if (call->isNumber("right"))
    call->right = 0;
  if (call->isNumber("dropout"))
    call->dropout = 0.5;
  if (call->causal && call->isNumber("right"))
    return llvm::createStringError("a causal call has no use for 'right'");
  return call;
}
