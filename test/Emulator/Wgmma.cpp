//===- Wgmma.cpp - Hopper's warp-group products ---------------------------===//

#include "Matrix.h"
#include "Numbers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace emulator;
using llvm::ArrayRef;
using llvm::StringRef;

static constexpr int kRows = 16;

namespace {
/// A number in the text, or the position of an operand.
struct Argument {
  bool isOperand;
  int number;

  int get(const Frame &frame) const {
    return isOperand ? frame.get<int>(number) : number;
  }
};

struct Instruction {
  int columns, depth;
  Element a, b;
  bool isAInRegisters;
  /// After the result: A, B, whether to add, two signs, and transpositions.
  std::vector<Argument> arguments;
};
} // namespace

static Element parseElement(StringRef name) {
  if (name == "e4m3")
    return {1, widenByTable<llvm::APFloat::Float8E4M3FN>};
  if (name == "e5m2")
    return {1, widenByTable<llvm::APFloat::Float8E5M2>};
  return {2, name == "f16" ? widenF16 : widenBF16};
}

static Instruction parse(StringRef text) {
  auto [opcode, operands] = text.substr(text.find("wgmma")).split(' ');
  llvm::SmallVector<StringRef> parts, words;
  opcode.split(parts, '.');
  auto [columns, depth] = parts[4].drop_front(strlen("m64n")).split('k');
  StringRef rest = operands.split('}').second.split(';').first;
  Instruction parsed{std::stoi(columns.str()), std::stoi(depth.str()),
                     parseElement(parts[6]),   parseElement(parts[7]),
                     rest.contains('{'),       {}};
  llvm::SplitString(rest, words, ", {}");
  for (StringRef word : words) {
    if (word == "p")
      word = text.split("p, ").second.split(',').first;
    // The results and the operands tied to them come first.
    bool isOperand = word.consume_front("$");
    parsed.arguments.push_back(
        {isOperand, std::stoi(word.str()) - (isOperand ? parsed.columns : 0)});
  }
  return parsed;
}

/// Reads `count` rows of A, or columns of B, from `first` on.
static void readShared(const Lane &lane, uint64_t descriptor, Element element,
                       bool transposed, int first, int count, int depth,
                       float (*tile)[kMostColumns]) {
  uint64_t swizzle = descriptor >> 62;
  SharedMatrix matrix(descriptor, swizzle ? 256 >> swizzle : kChunkBytes,
                      element, transposed);
  if (descriptor >> 49 & 7 || matrix.startsWithinSwizzle())
    lane.block.fail("a descriptor starts within a swizzle");
  matrix.read(first, count, depth, tile, [&](uint32_t offset) {
    return startRead(lane, lane.matrixReads, offset);
  });
}

/// Adds the products of one row of A to `sums`. With FP8, each term keeps only
/// the 14 bits from the largest one's first.
static void addRow(const Instruction &op, float (*a)[kMostColumns], int row,
                   float (*b)[kMostColumns], float *sums) {
  constexpr int kFP8Bits = 14, kF32Bits = 24;
  double exact[kMostColumns];
  if (op.a.bytes == 2) {
    std::copy_n(sums, op.columns, exact);
    for (int k = 0; k < op.depth; ++k)
      for (int n = 0; n < op.columns; ++n)
        exact[n] += double{a[k][row]} * b[k][n];
    for (int n = 0; n < op.columns; ++n)
      sums[n] = truncate(exact[n], kF32Bits);
    return;
  }
  float units[kMostColumns], counts[kMostColumns];
  for (int n = 0; n < op.columns; ++n)
    units[n] = std::max(std::abs(sums[n]), 0x1p-100F);
  for (int k = 0; k < op.depth; ++k)
    for (int n = 0; n < op.columns; ++n)
      units[n] = std::max(units[n], std::abs(a[k][row] * b[k][n]));
  for (int n = 0; n < op.columns; ++n) {
    units[n] = truncate(units[n], 1) / (1 << (kFP8Bits - 1));
    counts[n] = std::trunc(sums[n] / units[n]);
  }
  for (int k = 0; k < op.depth; ++k)
    for (int n = 0; n < op.columns; ++n)
      counts[n] += std::trunc(a[k][row] * b[k][n] / units[n]);
  for (int n = 0; n < op.columns; ++n)
    sums[n] = truncate(counts[n] * units[n], kFP8Bits);
}

void emulator::multiplyAsynchronously(const Site &site, ArrayRef<Lane> lanes) {
  static llvm::StringMap<Instruction> known;
  if (!known.contains(site.name))
    known[site.name] = parse(site.name);
  const Instruction &op = known[site.name];
  const Lane &leader = lanes.front();
  const Frame &frame = *leader.frame;
  auto getDescriptor = [&](const Argument &argument) {
    auto descriptor = frame.get<uint64_t>(argument.number);
    for (const Lane &lane : lanes)
      if (lane.frame->get<uint64_t>(argument.number) != descriptor)
        lane.block.fail("the lanes of a warp disagree on a descriptor");
    return descriptor;
  };
  ArrayRef<Argument> rest =
      ArrayRef(op.arguments).drop_front(op.isAInRegisters ? 4 : 1);
  bool canTranspose = op.a.bytes == 2;
  if (rest.size() != 4U + (canTranspose ? 2 - op.isAInRegisters : 0) ||
      rest[2].get(frame) != 1 || rest[3].get(frame) != 1)
    leader.block.fail("unknown form of " + site.name);

  static float a[kMostDepth][kMostColumns], b[kMostDepth][kMostColumns];
  readShared(leader, getDescriptor(rest[0]), op.b,
             canTranspose && rest.back().get(frame), 0, op.columns, op.depth,
             b);
  if (op.isAInRegisters) {
    int perRegister = 4 / op.a.bytes;
    for (const Lane &lane : lanes)
      for (int reg = 0; reg < 4; ++reg)
        for (int i = 0; i < perRegister; ++i)
          a[(reg / 2 * 4 + lane.number % 4) * perRegister + i]
           [lane.number / 4 + reg % 2 * 8] =
               op.a.read(&lane.frame->operands[op.arguments[reg].number]
                                              [size_t{1} * i * op.a.bytes]);
  } else {
    readShared(leader, getDescriptor(op.arguments[0]), op.a,
               canTranspose && rest[4].get(frame),
               leader.thread / 32 % 4 * kRows, kRows, op.depth, a);
  }

  bool adds = rest[1].get(frame);
  for (int row = 0; row < kRows; ++row) {
    auto getPlace = [&](int n) {
      return lanes[row % 8 * 4 + n % 8 / 2].frame->result +
             (n / 8 * 4 + row / 8 * 2 + n % 2) * sizeof(float);
    };
    float sums[kMostColumns] = {};
    for (int n = 0; adds && n < op.columns; ++n)
      std::memcpy(&sums[n], getPlace(n), sizeof(float));
    addRow(op, a, row, b, sums);
    for (int n = 0; n < op.columns; ++n)
      std::memcpy(getPlace(n), &sums[n], sizeof(float));
  }
}
