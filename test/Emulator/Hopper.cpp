//===- Hopper.cpp - The intrinsics of sm_90a ------------------------------===//

#include "Hopper.h"

#include "../Runtime/Inputs/TensorMap.h"
#include "Numbers.h"

using namespace emulator;
using llvm::ArrayRef;

//===----------------------------------------------------------------------===//
// Barriers
//===----------------------------------------------------------------------===//

static void initializeBarrier(const Site &, Lane &lane, Frame &frame) {
  lane.block.createBarrier(lane, frame.get(0), frame.get<int>(1));
}

static void invalidateBarrier(const Site &, Lane &lane, Frame &frame) {
  lane.block.destroyBarrier(lane, frame.get(0));
}

template <bool expectsBytes>
static void arrive(const Site &, Lane &lane, Frame &frame) {
  Barrier &barrier = lane.block.getBarrier(lane, frame.get(0));
  if (expectsBytes)
    barrier.bytes += frame.get(1);
  lane.block.arrive(lane, barrier, 1);
}

static void waitForPhase(const Site &, Lane &lane, Frame &frame) {
  if (frame.get(1) > 1)
    lane.block.fail("a phase's parity is neither 0 nor 1");
  Block::wait(lane, lane.block.getBarrier(lane, frame.get(0)),
              frame.get<int>(1));
}

template <bool waits>
static void arriveByName(const Site &, Lane &lane, Frame &frame) {
  Barrier &barrier =
      lane.block.getNamedBarrier(frame.get<int>(0), frame.get<int>(1));
  if (waits)
    Block::wait(lane, barrier, barrier.phase % 2);
  lane.block.arrive(lane, barrier, 1);
}

static void fenceProxy(const Site &, Lane &lane, Frame &) {
  lane.block.getSharedMemory().fence(lane.thread);
}

//===----------------------------------------------------------------------===//
// Asynchronous reads
//===----------------------------------------------------------------------===//

static const char *readChunk(const Lane &lane, uint32_t offset) {
  return lane.block.accessShared(lane, offset, kChunkBytes, kChunkBytes,
                                 /*writes=*/false, {.isAsynchronous = true});
}

const char *emulator::startRead(const Lane &lane, PendingReads &reads,
                                uint32_t offset) {
  reads.back().push_back(offset);
  return readChunk(lane, offset);
}

template <PendingReads Lane::*reads>
static void commit(const Site &, Lane &lane, Frame &) {
  (lane.*reads).emplace_back();
}

template <PendingReads Lane::*reads>
static void await(const Site &, Lane &lane, Frame &frame) {
  for (PendingReads &groups = lane.*reads; groups.size() > frame.get(0) + 1;
       groups.pop_front())
    for (uint32_t offset : groups.front())
      readChunk(lane, offset);
}

//===----------------------------------------------------------------------===//
// The copy engine
//===----------------------------------------------------------------------===//

/// Calls `visit` for each chunk of a box with its offset in shared memory, its
/// address in the tensor, and how many of its bytes lie within the tensor. The
/// tensor map is an operand, and the coordinates follow it.
static void forEachChunk(const Lane &lane, const Frame &frame, size_t operand,
                         uint32_t rank, auto visit) {
  const auto &map = *frame.get<const mock::TensorMap *>(operand);
  constexpr uint32_t kBytesByType[] = {1, 2, 4, 4, 8, 8, 2, 4};
  uint32_t elementBytes = kBytesByType[map.type], base = frame.get(0);
  uint32_t rowBytes = map.box[0] * elementBytes, rows = 1;
  uint32_t swizzleBytes = kChunkBytes << map.swizzle;
  int64_t firstByte = frame.get<int>(operand + 1) * int64_t{elementBytes};
  if (rank != map.rank || base % 128 || rowBytes % kChunkBytes ||
      firstByte % kChunkBytes || (map.swizzle && rowBytes != swizzleBytes))
    lane.block.fail("a box has the wrong rank, width or alignment");
  for (uint32_t dim = 1; dim < rank; ++dim)
    rows *= map.box[dim];

  for (uint32_t row = 0; row < rows; ++row) {
    auto end = static_cast<int64_t>(map.sizes[0] * elementBytes);
    uint64_t rowStart = 0;
    for (uint32_t dim = 1, rest = row; dim < rank; rest /= map.box[dim++]) {
      auto index = static_cast<uint64_t>(frame.get<int>(operand + 1 + dim) +
                                         int64_t{rest % map.box[dim]});
      end = index < map.sizes[dim] ? end : 0;
      rowStart += index * map.strides[dim - 1];
    }
    for (uint32_t column = 0; column < rowBytes; column += kChunkBytes) {
      int64_t byte = firstByte + column;
      int64_t inside =
          byte < 0 ? 0 : std::clamp<int64_t>(end - byte, 0, kChunkBytes);
      visit(swizzle(base + row * rowBytes + column, swizzleBytes),
            map.address + (inside ? rowStart + byte : 0), inside);
    }
  }
}

/// The bytes move at once, but belong to the barrier: to read them without
/// having waited for it is a race.
template <uint32_t rank>
static void loadBox(const Site &, Lane &lane, Frame &frame) {
  Barrier &barrier = lane.block.getBarrier(lane, frame.get(1));
  forEachChunk(lane, frame, 2, rank,
               [&](uint32_t offset, const char *source, int64_t inside) {
                 char *chunk = lane.block.accessShared(
                     lane, offset, kChunkBytes, kChunkBytes, /*writes=*/true,
                     {.isAsynchronous = true, .agent = barrier.agent});
                 std::memset(chunk, 0, kChunkBytes);
                 std::memcpy(chunk, source, inside);
                 barrier.bytes -= kChunkBytes;
               });
  lane.block.arrive(lane, barrier, 0);
}

template <uint32_t rank>
static void storeBox(const Site &, Lane &lane, Frame &frame) {
  forEachChunk(lane, frame, 1, rank,
               [&](uint32_t offset, char *destination, int64_t inside) {
                 if (inside > 0)
                   std::memcpy(destination,
                               startRead(lane, lane.bulkReads, offset), inside);
               });
}

template <typename T>
static void addInBulk(const Site &, Lane &lane, Frame &frame) {
  auto *sum = frame.get<T *>(0);
  if (frame.get<uint64_t>(0) % kChunkBytes || frame.get(2) % kChunkBytes)
    lane.block.fail("a bulk addition is not aligned");
  for (uint32_t byte = 0; byte < frame.get(2); byte += kChunkBytes) {
    T terms[kChunkBytes / sizeof(T)];
    std::memcpy(terms, startRead(lane, lane.bulkReads, frame.get(1) + byte),
                kChunkBytes);
    for (T term : terms)
      *sum++ += term;
  }
}

//===----------------------------------------------------------------------===//
// Warps
//===----------------------------------------------------------------------===//

/// The inverse of ldmatrix.
template <bool transposed>
static void storeMatrices(const Site &, ArrayRef<Lane> lanes) {
  for (const Lane &lane : lanes) {
    auto *run = reinterpret_cast<uint16_t *>(lane.block.accessShared(
        lane, lane.frame->get(0), kChunkBytes, kChunkBytes, /*writes=*/true));
    for (int i = 0; i < 8; ++i) {
      int row = lane.number % 8, place = transposed ? i * 8 + row : row * 8 + i;
      run[i] =
          lanes[place / 2].frame->get<uint16_t>(1 + lane.number / 8, place % 2);
    }
  }
}

static void elect(const Site &, ArrayRef<Lane> lanes) {
  for (const Lane &lane : lanes) {
    lane.frame->set(0);
    lane.frame->set<uint32_t>(lane.number == 0, /*element=*/1);
  }
}

static void setRegisters(const Site &, ArrayRef<Lane> lanes) {
  for (const Lane &lane : lanes)
    lane.registers = lane.frame->get<int>(0);
}

static void meet(const Site &, ArrayRef<Lane>) {}

//===----------------------------------------------------------------------===//
// FP8
//===----------------------------------------------------------------------===//

/// Saturates. The first operand goes to the high byte.
template <const llvm::fltSemantics &(*format)()>
static void narrowPair(const Site &, Lane &, Frame &frame) {
  static const float largest =
      llvm::APFloat::getLargest(format()).convertToFloat();
  for (int i = 0; i < 2; ++i) {
    llvm::APFloat x(std::clamp(frame.get<float>(1 - i), -largest, largest));
    bool isInexact = false;
    x.convert(format(), llvm::APFloat::rmNearestTiesToEven, &isInexact);
    frame.set<uint8_t>(x.bitcastToAPInt().getZExtValue(), i);
  }
}

template <const llvm::fltSemantics &(*format)()>
static void widenPair(const Site &, Lane &, Frame &frame) {
  for (int i = 0; i < 2; ++i)
    frame.set(
        static_cast<_Float16>(widenByTable<format>(frame.get<uint8_t>(0, i))),
        i);
}

static void permuteBytes(const Site &, Lane &lane, Frame &frame) {
  if (frame.get(2) & 0x8888)
    lane.block.fail("prmt is known only without its signs");
  for (int i = 0; i < 4; ++i) {
    uint32_t source = frame.get(2) >> 4 * i & 7;
    frame.set(frame.get<uint8_t>(source / 4, source % 4), i);
  }
}

// clang-format off
static constexpr Intrinsic kLasting[] = {
  {"llvm.nvvm.mbarrier.init.shared", initializeBarrier},
  {"llvm.nvvm.mbarrier.inval.shared", invalidateBarrier},
  {"llvm.nvvm.mbarrier.arrive.shared", arrive<false>},
  {"mbarrier.arrive.shared.b64", arrive<false>},
  {"llvm.nvvm.mbarrier.arrive.expect.tx.scope.cta.space.cta", arrive<true>},
  {"mbarrier.arrive.expect_tx.shared.b64", arrive<true>},
  {"mbarrier.try_wait.parity.shared.b64", waitForPhase},
  {"llvm.nvvm.barrier.cta.sync.aligned.count", arriveByName<true>, meet},
  {"llvm.nvvm.barrier.cta.arrive.aligned.count", arriveByName<false>, meet},
  {"bar.arrive", arriveByName<false>, meet},
  {"llvm.nvvm.fence.mbarrier_init.release.cluster"},
  {"llvm.nvvm.fence.proxy.async.shared_cta", fenceProxy},

  {"llvm.nvvm.cp.async.bulk.tensor.g2s.tile.2d", loadBox<2>},
  {"llvm.nvvm.cp.async.bulk.tensor.g2s.tile.3d", loadBox<3>},
  {"llvm.nvvm.cp.async.bulk.tensor.g2s.tile.4d", loadBox<4>},
  {"llvm.nvvm.cp.async.bulk.tensor.g2s.tile.5d", loadBox<5>},
  {"llvm.nvvm.cp.async.bulk.tensor.s2g.tile.2d", storeBox<2>},
  {"llvm.nvvm.cp.async.bulk.tensor.s2g.tile.3d", storeBox<3>},
  {"llvm.nvvm.cp.async.bulk.tensor.s2g.tile.4d", storeBox<4>},
  {"llvm.nvvm.cp.async.bulk.tensor.s2g.tile.5d", storeBox<5>},
  {"cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32", addInBulk<float>},
  {"cp.reduce.async.bulk.global.shared::cta.bulk_group.add.noftz.f16", addInBulk<_Float16>},
  {"llvm.nvvm.cp.async.bulk.commit.group", commit<&Lane::bulkReads>},
  {"llvm.nvvm.cp.async.bulk.wait.group.read", await<&Lane::bulkReads>},

  {"llvm.nvvm.ff.to.e4m3x2.rn", narrowPair<llvm::APFloat::Float8E4M3FN>},
  {"llvm.nvvm.ff.to.e5m2x2.rn", narrowPair<llvm::APFloat::Float8E5M2>},
  {"llvm.nvvm.e4m3x2.to.f16x2.rn", widenPair<llvm::APFloat::Float8E4M3FN>},
  {"llvm.nvvm.e5m2x2.to.f16x2.rn", widenPair<llvm::APFloat::Float8E5M2>},
  {"llvm.nvvm.prmt", permuteBytes},

  {"llvm.nvvm.stmatrix.sync.aligned.m8n8.x4.b16", nullptr, storeMatrices<false>},
  {"llvm.nvvm.stmatrix.sync.aligned.m8n8.x4.trans.b16", nullptr, storeMatrices<true>},
  {"llvm.nvvm.elect.sync", nullptr, elect},
  {"llvm.nvvm.bar.warp.sync", nullptr, meet},
  {"llvm.nvvm.setmaxnreg.inc.sync.aligned.u32", nullptr, setRegisters},
  {"llvm.nvvm.setmaxnreg.dec.sync.aligned.u32", nullptr, setRegisters},
};

static constexpr Intrinsic kWgmma[] = {
  {"wgmma.mma_async.sync.aligned", nullptr, multiplyAsynchronously},
  {"llvm.nvvm.wgmma.fence.sync.aligned", nullptr, meet},
  {"llvm.nvvm.wgmma.commit_group.sync.aligned", commit<&Lane::matrixReads>, meet},
  {"llvm.nvvm.wgmma.wait_group.sync.aligned", await<&Lane::matrixReads>, meet},
};
// clang-format on

const Vendor emulator::kAsynchronousNVVM = {"nvptx", "llvm.nvvm.", 32, kLasting,
                                            &kNVVM};
const Vendor emulator::kHopper = {"nvptx", "llvm.nvvm.", 32, kWgmma,
                                  &kAsynchronousNVVM};
