//===- Evaluation.cpp - Computes a launch plan's values -------------------===//

#include "Evaluation.h"

#include "attn/Runtime/Error.h"

using namespace mlir::attn::runtime;

namespace {
/// Hands out plain workspace from the bottom and zeroed workspace from the top,
/// so that the latter is one range without a pass to size either.
class WorkspaceAllocator {
public:
  WorkspaceAllocator(const void *base, int64_t size)
      : bottom((reinterpret_cast<uint64_t>(base) + kSlack) & ~kSlack),
        top((reinterpret_cast<uint64_t>(base) + size) & ~kSlack) {}

  bool canAllocate(int64_t bytes) const {
    return bytes >= 0 && bytes < (int64_t{1} << 60) - plain - zeroed;
  }

  int64_t allocate(int64_t bytes, bool isZeroed) {
    auto rounded = static_cast<int64_t>((bytes + kSlack) & ~kSlack);
    (isZeroed ? zeroed : plain) += rounded;
    return static_cast<int64_t>(isZeroed ? top - zeroed
                                         : bottom + plain - rounded);
  }

  void finish(Evaluation &evaluation) const {
    int64_t used = plain + zeroed;
    evaluation.workspaceNeeded = used ? used + kWorkspaceAlignment - 1 : 0;
    evaluation.zeroedAddress = top - zeroed;
    evaluation.zeroedBytes = zeroed;
  }

private:
  static constexpr uint64_t kSlack = kWorkspaceAlignment - 1;
  uint64_t bottom, top;
  int64_t plain = 0, zeroed = 0;
};
} // namespace

static int64_t signExtend(int64_t value, int64_t bits) {
  return value << (64 - bits) >> (64 - bits);
}

/// False if the operation has no result that 64 bits hold.
static bool applyBinary(Opcode opcode, int64_t a, int64_t b, int64_t &result) {
  auto ua = static_cast<uint64_t>(a), ub = static_cast<uint64_t>(b);
  auto give = [&](auto value) {
    result = static_cast<int64_t>(value);
    return true;
  };
  auto canDivide = [&] { return b != 0 && (a != INT64_MIN || b != -1); };
  switch (opcode) {
  case Opcode::Add:
    return !__builtin_add_overflow(a, b, &result);
  case Opcode::Sub:
    return !__builtin_sub_overflow(a, b, &result);
  case Opcode::Mul:
    return !__builtin_mul_overflow(a, b, &result);
  case Opcode::Div:
    return canDivide() && give(a / b);
  case Opcode::CeilDiv:
    return canDivide() && give(a / b + (a % b != 0 && (a < 0) == (b < 0)));
  case Opcode::FloorDiv:
    return canDivide() && give(a / b - (a % b != 0 && (a < 0) != (b < 0)));
  case Opcode::Rem:
    return canDivide() && give(a % b);
  case Opcode::DivUnsigned:
    return ub != 0 && give(ua / ub);
  case Opcode::CeilDivUnsigned:
    return ub != 0 && give(ua / ub + (ua % ub != 0));
  case Opcode::RemUnsigned:
    return ub != 0 && give(ua % ub);
  case Opcode::ShiftLeft:
    return ub < 64 && give(a << b) && result >> b == a;
  case Opcode::ShiftRight:
    return ub < 64 && give(a >> b);
  case Opcode::ShiftRightUnsigned:
    return ub < 64 && give(ua >> ub);
  case Opcode::And:
    return give(a & b);
  case Opcode::Or:
    return give(a | b);
  case Opcode::Xor:
    return give(a ^ b);
  case Opcode::Equal:
    return give(a == b);
  case Opcode::Less:
    return give(a < b);
  case Opcode::LessUnsigned:
    return give(ua < ub);
  default:
    return false;
  }
}

static std::string format(const Message &message,
                          const std::vector<int64_t> &slots) {
  std::string text = message.text;
  for (Slot slot : message.values)
    if (size_t at = text.find("{}"); at != std::string::npos)
      text.replace(at, 2, std::to_string(slots[slot]));
  return text;
}

AttnStatus mlir::attn::runtime::evaluate(
    const Program &program, std::span<const AttnArgument> arguments,
    int64_t processorCount, const AttnRunOptions &options,
    Evaluation &evaluation) {
  auto refuse = [&](const auto &...parts) {
    return fail(ATTN_INVALID_ARGUMENT, "the arguments of '", program.name,
                "' are out of range: ", parts...);
  };
  WorkspaceAllocator workspace(options.workspace, options.workspaceSize);
  std::vector<int64_t> &slots = evaluation.slots;
  slots.assign(program.instructions.size(), 0);

  for (size_t position = 0; position < slots.size(); ++position) {
    const Instruction &instruction = program.instructions[position];
    int64_t a = slots[instruction.a], b = slots[instruction.b];
    int64_t n = instruction.immediate, &result = slots[position];
    switch (instruction.opcode) {
    case Opcode::Constant:
      result = n;
      break;
    case Opcode::Argument:
      result = arguments[n].value;
      break;
    case Opcode::Size:
      result = arguments[n / ATTN_MAX_RANK].sizes[n % ATTN_MAX_RANK];
      break;
    case Opcode::Stride:
      result = arguments[n / ATTN_MAX_RANK].strides[n % ATTN_MAX_RANK];
      break;
    case Opcode::ProcessorCount:
      result = processorCount;
      break;
    case Opcode::Narrow:
      if (signExtend(a, n) != a)
        return refuse(a, " overflows a ", n, "-bit integer");
      result = a;
      break;
    case Opcode::SignExtend:
      result = signExtend(a, n);
      break;
    case Opcode::ZeroExtend:
      result = a & static_cast<int64_t>(UINT64_MAX >> (64 - n));
      break;
    case Opcode::Workspace:
    case Opcode::ZeroedWorkspace:
      if (!workspace.canAllocate(a))
        return refuse("they call for a workspace of ", a, " bytes");
      result =
          workspace.allocate(a, instruction.opcode == Opcode::ZeroedWorkspace);
      break;
    case Opcode::Require:
      if (!a)
        return fail(ATTN_INVALID_ARGUMENT, format(program.messages[n], slots));
      break;
    case Opcode::Select:
      result = a ? b : slots[instruction.c];
      break;
    default:
      if (!applyBinary(instruction.opcode, a, b, result))
        return refuse("arithmetic on ", a, " and ", b,
                      b ? " overflows" : " divides by zero");
    }
  }

  for (const Launch &launch : program.launches)
    if (int64_t items = slots[launch.items]; items < 0 || items > INT32_MAX)
      return refuse("they call for ", items, " work items");
  workspace.finish(evaluation);
  return ATTN_OK;
}
