//===- Arguments.cpp - Checks a call against a program --------------------===//

#include "Arguments.h"

#include "attn/Runtime/Error.h"

#include <algorithm>
#include <optional>

using namespace mlir::attn::runtime;

namespace {
struct TypeInfo {
  const char *name;
  int64_t bytes;
};
} // namespace

/// By `AttnType`.
static constexpr TypeInfo kTypes[] = {
    {"index", 8},      {"f16", 2},       {"bf16", 2},     {"f32", 4},
    {"f64", 8},        {"i8", 1},        {"i16", 2},      {"i32", 4},
    {"i64", 8},        {"ui8", 1},       {"ui16", 2},     {"ui32", 4},
    {"ui64", 8},       {"i1", 1},        {"f8E4M3FN", 1}, {"f8E5M2", 1},
    {"f8E4M3FNUZ", 1}, {"f8E5M2FNUZ", 1}};

static const char *getTypeName(int64_t type) {
  return type >= 0 && type < std::ssize(kTypes) ? kTypes[type].name : "unknown";
}

static bool isEmpty(const AttnArgument &buffer) {
  return std::count(buffer.sizes, buffer.sizes + buffer.rank, 0) > 0;
}

static std::optional<Extent> computeExtent(const AttnArgument &buffer) {
  if (isEmpty(buffer))
    return Extent();
  int64_t bytes = kTypes[buffer.type].bytes;
  Extent extent{0, bytes};
  for (int64_t dim = 0; dim < buffer.rank; ++dim) {
    int64_t reach = 0;
    int64_t &side = buffer.strides[dim] < 0 ? extent.begin : extent.end;
    if (__builtin_mul_overflow(buffer.sizes[dim] - 1, buffer.strides[dim],
                               &reach) ||
        __builtin_mul_overflow(reach, bytes, &reach) ||
        __builtin_add_overflow(side, reach, &side))
      return std::nullopt;
  }
  // No address space is this large, and it leaves room to add to the extent.
  constexpr int64_t kLimit = int64_t{1} << 60;
  if (extent.begin < -kLimit || extent.end > kLimit)
    return std::nullopt;
  return extent;
}

Extent mlir::attn::runtime::getExtent(const AttnArgument &buffer) {
  return computeExtent(buffer).value_or(Extent());
}

static AttnStatus checkArgument(const Parameter &parameter,
                                const AttnArgument &argument) {
  auto refuse = [&](const auto &...parts) {
    return fail(ATTN_INVALID_ARGUMENT, "'", parameter.name, "' ", parts...);
  };
  if (argument.type != parameter.type)
    return refuse("has type ", getTypeName(argument.type), ", expected ",
                  getTypeName(parameter.type));
  if (parameter.type == ATTN_INDEX)
    return ATTN_OK;

  int64_t rank = std::ssize(parameter.sizes);
  if (argument.rank != rank)
    return refuse("has rank ", argument.rank, ", expected ", rank);
  for (int64_t dim = 0; dim < rank; ++dim) {
    int64_t size = argument.sizes[dim], expected = parameter.sizes[dim];
    if (size < 0)
      return refuse("has negative size ", size, " in dimension ", dim);
    if (expected != kAny && size != expected)
      return refuse("has size ", size, " in dimension ", dim, ", expected ",
                    expected);
  }
  if (isEmpty(argument))
    return ATTN_OK;

  if (!computeExtent(argument))
    return refuse("spans more bytes than any memory holds");
  if (argument.value == 0)
    return refuse("has a null address");
  if (argument.value & (kTypes[argument.type].bytes - 1))
    return refuse("has an address that is not a multiple of its element size");

  uint64_t denseStride = 1;
  for (int64_t dim = rank - 1; dim >= 0; --dim) {
    int64_t size = argument.sizes[dim], stride = argument.strides[dim];
    int64_t expected = parameter.isDense ? static_cast<int64_t>(denseStride)
                                         : parameter.strides[dim];
    denseStride *= size;
    if (size == 1)
      continue;
    if (expected != kAny && stride != expected)
      return refuse("has stride ", stride, " in dimension ", dim, ", expected ",
                    expected);
    if (parameter.isWritten && stride == 0)
      return refuse("is written, so it cannot have stride 0 in dimension ",
                    dim);
  }
  return ATTN_OK;
}

AttnStatus
mlir::attn::runtime::checkArguments(const Program &program,
                                    std::span<const AttnArgument> arguments) {
  if (arguments.size() != program.parameters.size())
    return fail(ATTN_INVALID_ARGUMENT, "'", program.name, "' takes ",
                program.parameters.size(), " arguments, but got ",
                arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i)
    if (AttnStatus status = checkArgument(program.parameters[i], arguments[i]))
      return status;
  return ATTN_OK;
}
