//===- NVVM.cpp - The intrinsics of NVIDIA's synchronous kernels ----------===//

#include "Block.h"
#include "Numbers.h"

using namespace emulator;
using llvm::ArrayRef;

static constexpr int kLanes = 32;

//===----------------------------------------------------------------------===//
// Matrix instructions
//===----------------------------------------------------------------------===//

template <float (*widen)(uint16_t)>
static float readHalf(const Frame &frame, int operand, int element) {
  return widen(frame.get<uint16_t>(operand, element));
}

static float readTF32(const Frame &frame, int operand, int) {
  return std::bit_cast<float>(frame.get(operand) & 0xFFFFE000);
}

/// D = A B + C, for 16 x 8 results. A has four registers, B two and C four.
/// Four lanes share a row of A and C, and a column of B.
template <int perRegister, float (*read)(const Frame &, int, int)>
static void multiply(const Site &, ArrayRef<Lane> lanes) {
  float a[16][8 * perRegister], b[8][8 * perRegister];
  for (const Lane &lane : lanes)
    for (int half = 0; half < 2; ++half)
      for (int i = 0; i < perRegister; ++i) {
        int k = (half * 4 + lane.number % 4) * perRegister + i;
        a[lane.number / 4][k] = read(*lane.frame, 2 * half, i);
        a[lane.number / 4 + 8][k] = read(*lane.frame, 2 * half + 1, i);
        b[lane.number / 4][k] = read(*lane.frame, 4 + half, i);
      }
  for (const Lane &lane : lanes)
    for (int i = 0; i < 4; ++i) {
      double sum = lane.frame->get<float>(6 + i);
      for (int k = 0; k < 8 * perRegister; ++k)
        sum += double{a[lane.number / 4 + i / 2 * 8][k]} *
               b[lane.number % 4 * 2 + i % 2][k];
      // The matrix unit rounds toward zero.
      auto rounded = static_cast<float>(sum);
      lane.frame->set(std::abs(rounded) > std::abs(sum)
                          ? std::nextafter(rounded, 0.0F)
                          : rounded,
                      i);
    }
}

/// Each eight lanes point at the rows of an 8 x 8 matrix. Every lane gets two
/// neighbours from a row of each matrix, or from a column.
template <bool transposed>
static void loadMatrices(const Site &, ArrayRef<Lane> lanes) {
  for (const Lane &lane : lanes) {
    uint16_t run[8];
    std::memcpy(run,
                lane.block.accessShared(lane, lane.frame->get(0), sizeof(run),
                                        sizeof(run), /*writes=*/false),
                sizeof(run));
    for (int i = 0; i < 8; ++i) {
      int place =
          transposed ? i * 8 + lane.number % 8 : lane.number % 8 * 8 + i;
      lanes[place / 2].frame->set(run[i], lane.number / 8 * 2 + place % 2);
    }
  }
}

//===----------------------------------------------------------------------===//
// Exchanges between lanes
//===----------------------------------------------------------------------===//

template <bool isButterfly>
static void shuffle(const Site &site, ArrayRef<Lane> lanes) {
  for (const Lane &lane : lanes) {
    Frame &frame = *lane.frame;
    if (frame.get(0) != UINT32_MAX || frame.get(3) != kLanes - 1)
      lane.block.fail(site.name + " is known only for whole warps");
    uint32_t source = frame.get(2) ^ (isButterfly ? lane.number : 0);
    frame.set(lanes[source % kLanes].frame->get(1));
    frame.set(1, /*element=*/1);
  }
}

static void voteAny(const Site &, ArrayRef<Lane> lanes) {
  bool any = false;
  for (const Lane &lane : lanes)
    any |= lane.frame->get<uint8_t>(1) & 1;
  for (const Lane &lane : lanes)
    lane.frame->set(any);
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

/// A copy may write at any time until it is awaited, so it counts as a write at
/// both ends. In between, its destination holds NaNs.
template <uint32_t bytes>
static void startCopy(const Site &, Lane &lane, Frame &frame) {
  Copy copy{frame.get(0), bytes, {}};
  uint32_t count = frame.get(2);
  if (count > bytes || frame.get<uint64_t>(1) % bytes)
    lane.block.fail("a copy is too long, or its source is not aligned");
  if (count)
    std::memcpy(copy.data, frame.get<const char *>(1), count);
  std::memset(
      lane.block.accessShared(lane, copy.offset, bytes, bytes, /*writes=*/true),
      0xFF, bytes);
  lane.copies.push_back(copy);
}

static void commitCopies(const Site &, Lane &lane, Frame &) {
  lane.committed.push_back(lane.copies.size());
}

static void awaitCopies(const Site &, Lane &lane, Frame &frame) {
  if (lane.committed.size() <= frame.get(0))
    return;
  auto remaining = lane.committed.end() - frame.get(0);
  size_t count = remaining[-1];
  for (const Copy &copy : ArrayRef(lane.copies).take_front(count))
    std::memcpy(lane.block.accessShared(lane, copy.offset, copy.bytes,
                                        copy.bytes, /*writes=*/true),
                copy.data, copy.bytes);
  lane.copies.erase(lane.copies.begin(),
                    lane.copies.begin() + static_cast<ptrdiff_t>(count));
  lane.committed.erase(lane.committed.begin(), remaining);
  for (size_t &end : lane.committed)
    end -= count;
}

template <int width, typename T = float>
static void addToMemory(const Site &, Lane &lane, Frame &frame) {
  constexpr int kPerWord = std::is_same_v<T, float> ? 1 : 2;
  if (frame.get<uint64_t>(0) % (width * sizeof(float)))
    lane.block.fail("an addition to memory is not aligned");
  for (int i = 0; i < width * kPerWord; ++i)
    frame.get<T *>(0)[i] += frame.get<T>(1 + i / kPerWord, i % kPerWord);
}

//===----------------------------------------------------------------------===//
// The table
//===----------------------------------------------------------------------===//

static void getThread(const Site &, Lane &lane, Frame &frame) {
  frame.set(lane.thread);
}
static void getBlock(const Site &, Lane &lane, Frame &frame) {
  frame.set(lane.block.getNumber());
}

/// Gives zero for so many results.
template <int count>
static void clear(const Site &, Lane &, Frame &frame) {
  for (int i = 0; i < count; ++i)
    frame.set(0, i);
}

// clang-format off
static constexpr Intrinsic kIntrinsics[] = {
  {"llvm.nvvm.read.ptx.sreg.tid.x", getThread},
  {"llvm.nvvm.read.ptx.sreg.ctaid.x", getBlock},
  {"llvm.nvvm.read.ptx.sreg.ctaid.y", clear<1>},
  {"llvm.nvvm.griddepcontrol."},
  {"mov.b32", clear<4>},

  {"llvm.nvvm.mma.m16n8k16.row.col.f32.f32", nullptr, multiply<2, readHalf<widenF16>>},
  {"llvm.nvvm.mma.m16n8k16.row.col.bf16", nullptr, multiply<2, readHalf<widenBF16>>},
  {"llvm.nvvm.mma.m16n8k8.row.col.tf32", nullptr, multiply<1, readTF32>},
  {"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16", nullptr, loadMatrices<false>},
  {"llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16", nullptr, loadMatrices<true>},

  {"llvm.nvvm.shfl.sync.bfly.f32", nullptr, shuffle<true>},
  {"llvm.nvvm.shfl.sync.bfly.i32", nullptr, shuffle<true>},
  {"llvm.nvvm.shfl.sync.idx.i32", nullptr, shuffle<false>},
  {"llvm.nvvm.vote.any.sync", nullptr, voteAny},

  {"llvm.nvvm.cp.async.ca.shared.global.4.s", startCopy<4>},
  {"llvm.nvvm.cp.async.ca.shared.global.8.s", startCopy<8>},
  {"llvm.nvvm.cp.async.cg.shared.global.16.s", startCopy<16>},
  {"llvm.nvvm.cp.async.commit.group", commitCopies},
  {"llvm.nvvm.cp.async.wait.group", awaitCopies},
  {"red.global.add.f32", addToMemory<1>},
  {"red.global.add.v4.f32", addToMemory<4>},
  {"red.global.add.noftz.v4.f16x2", addToMemory<4, _Float16>},

  {"llvm.nvvm.ex2.approx.ftz", approximate<exp2f>},
  {"llvm.nvvm.lg2.approx.ftz.f", approximate<log2f>},
  {"llvm.nvvm.rcp.approx.ftz.f", approximate<+[](float x) { return 1 / x; }>},

  {"llvm.nvvm.barrier.cta.sync.aligned.all", nullptr, nullptr, /*isBarrier=*/true},
};
// clang-format on

const Vendor emulator::kNVVM = {"nvptx", "llvm.nvvm.", kLanes, kIntrinsics};
