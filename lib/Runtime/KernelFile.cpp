//===- KernelFile.cpp - Writes, reads and validates kernel files ----------===//

#include "attn/Runtime/KernelFile.h"

#include "attn/Runtime/Error.h"

#include <algorithm>
#include <bit>
#include <tuple>

using namespace mlir::attn::runtime;

static_assert(std::endian::native == std::endian::little,
              "the format, and narrow launch operands, are little-endian");

static constexpr std::string_view kMagic = "ATTNKRNL";

template <typename T>
concept Number = std::is_integral_v<T> || std::is_enum_v<T>;

/// The fields of a record, in the order in which the file holds them.
template <typename Record>
static auto getFields(Record &r) {
  using T = std::remove_const_t<Record>;
  if constexpr (std::is_same_v<T, Parameter>)
    return std::tie(r.name, r.type, r.isWritten, r.isDense, r.sizes, r.strides);
  else if constexpr (std::is_same_v<T, Instruction>)
    return std::tie(r.opcode, r.a, r.b, r.c, r.immediate);
  else if constexpr (std::is_same_v<T, Message>)
    return std::tie(r.text, r.values);
  else if constexpr (std::is_same_v<T, TensorMap>)
    return std::tie(r.address, r.sizes, r.strides, r.box, r.elementBytes,
                    r.swizzleBytes);
  else if constexpr (std::is_same_v<T, Operand>)
    return std::tie(r.isTensorMap, r.index);
  else if constexpr (std::is_same_v<T, Launch>)
    return std::tie(r.function, r.items, r.threads, r.operands);
  else if constexpr (std::is_same_v<T, Program>)
    return std::tie(r.name, r.parameters, r.instructions, r.messages,
                    r.tensorMaps, r.launches);
  else if constexpr (std::is_same_v<T, Function>)
    return std::tie(r.name, r.sharedBytes);
  else
    return std::tie(r.target, r.platform, r.features, r.code, r.functions,
                    r.programs);
}

template <typename T>
static void write(std::string &out, const T &value) {
  if constexpr (Number<T>) {
    out.append(reinterpret_cast<const char *>(&value), sizeof(value));
  } else if constexpr (requires { value.size(); }) {
    write(out, static_cast<uint32_t>(value.size()));
    for (const auto &element : value)
      write(out, element);
  } else {
    std::apply([&](const auto &...fields) { (write(out, fields), ...); },
               getFields(value));
  }
}

/// Consumes the front of `in`; false if it runs out.
template <typename T>
static bool read(std::string_view &in, T &value) {
  if constexpr (Number<T>) {
    if (in.size() < sizeof(value))
      return false;
    in.copy(reinterpret_cast<char *>(&value), sizeof(value));
    in.remove_prefix(sizeof(value));
    return true;
  } else if constexpr (requires { value.size(); }) {
    uint32_t count = 0;
    if (!read(in, count))
      return false;
    if constexpr (std::is_same_v<T, std::string>) {
      value = in.substr(0, count);
      in.remove_prefix(value.size());
    }
    // Growing as elements arrive keeps a wrong count from exhausting memory.
    while (value.size() < count) {
      value.push_back({});
      if (!read(in, value.back()))
        return false;
    }
    return true;
  } else {
    return std::apply(
        [&](auto &...fields) { return (read(in, fields) && ...); },
        getFields(value));
  }
}

/// 64-bit FNV-1a.
static uint64_t getChecksum(std::string_view bytes) {
  uint64_t hash = 0xcbf29ce484222325;
  for (unsigned char byte : bytes)
    hash = (hash ^ byte) * 0x100000001b3;
  return hash;
}

static bool areBelow(const std::vector<Slot> &slots, size_t end) {
  return std::ranges::all_of(slots, [&](Slot slot) { return slot < end; });
}

static bool isValid(const Instruction &instruction, const Program &program,
                    size_t position) {
  // The operands that an opcode ignores are 0, and are read all the same.
  Slot last = std::max({instruction.a, instruction.b, instruction.c});
  if (last >= position &&
      (last > 0 || instruction.opcode > Opcode::ProcessorCount))
    return false;

  auto n = static_cast<uint64_t>(instruction.immediate);
  switch (instruction.opcode) {
  case Opcode::Argument:
    return n < program.parameters.size();
  case Opcode::Size:
  case Opcode::Stride:
    return n / ATTN_MAX_RANK < program.parameters.size() &&
           n % ATTN_MAX_RANK <
               program.parameters[n / ATTN_MAX_RANK].sizes.size();
  case Opcode::Narrow:
  case Opcode::SignExtend:
  case Opcode::ZeroExtend:
    return n >= 1 && n <= 64;
  case Opcode::Require:
    return n < program.messages.size() &&
           areBelow(program.messages[n].values, position);
  default:
    return instruction.opcode <= Opcode::Select;
  }
}

static bool isValid(const Program &program, const KernelFile &file) {
  size_t slots = program.instructions.size();
  for (size_t position = 0; position < slots; ++position)
    if (!isValid(program.instructions[position], program, position))
      return false;

  auto isValidParameter = [](const Parameter &parameter) {
    return parameter.type <= ATTN_F8E5M2FNUZ &&
           parameter.sizes.size() <= ATTN_MAX_RANK &&
           parameter.strides.size() == parameter.sizes.size();
  };
  auto isValidMap = [&](const TensorMap &map) {
    size_t rank = map.box.size();
    return rank >= 1 && rank <= kMaxTensorMapRank && map.sizes.size() == rank &&
           map.strides.size() == rank && map.address < slots &&
           areBelow(map.sizes, slots) && areBelow(map.strides, slots) &&
           std::has_single_bit(map.elementBytes) && map.elementBytes <= 8 &&
           (map.swizzleBytes % 64 == 0 && map.swizzleBytes <= 128) &&
           file.platform == Platform::CUDA;
  };
  auto isValidOperand = [&](const Operand &operand) {
    return operand.index <
           (operand.isTensorMap ? program.tensorMaps.size() : slots);
  };
  auto isValidLaunch = [&](const Launch &launch) {
    return launch.function < file.functions.size() && launch.items < slots &&
           std::ranges::all_of(launch.operands, isValidOperand);
  };
  return std::ranges::all_of(program.parameters, isValidParameter) &&
         std::ranges::all_of(program.tensorMaps, isValidMap) &&
         std::ranges::all_of(program.launches, isValidLaunch);
}

std::string mlir::attn::runtime::serialize(const KernelFile &file) {
  std::string payload, bytes(kMagic);
  write(payload, file);
  write(bytes, kFormatVersion);
  write(bytes, uint64_t{payload.size()});
  write(bytes, getChecksum(payload));
  return bytes + payload;
}

AttnStatus mlir::attn::runtime::parse(std::string_view bytes,
                                      KernelFile &file) {
  if (!bytes.starts_with(kMagic))
    return fail(ATTN_INVALID_ARGUMENT, "not a kernel file: it does not start ",
                "with \"", kMagic, "\"");
  bytes.remove_prefix(kMagic.size());

  uint32_t version = 0;
  uint64_t size = 0, checksum = 0;
  if (read(bytes, version) && version != kFormatVersion)
    return fail(ATTN_UNSUPPORTED, "the kernel file has format version ",
                version, ", and this runtime reads version ", kFormatVersion,
                "; compile it again with this release");
  if (!read(bytes, size) || !read(bytes, checksum) || bytes.size() < size)
    return fail(ATTN_INVALID_ARGUMENT, "the kernel file is truncated");
  if (bytes.size() > size || getChecksum(bytes) != checksum)
    return fail(ATTN_INVALID_ARGUMENT,
                "the kernel file is damaged: its checksum does not match");

  file = {};
  if (!read(bytes, file) || !bytes.empty() || file.platform > Platform::HIP ||
      !std::ranges::all_of(file.programs, [&](const Program &program) {
        return isValid(program, file);
      }))
    return fail(ATTN_INVALID_ARGUMENT, "the kernel file is malformed");
  return ATTN_OK;
}
