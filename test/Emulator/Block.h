//===- Block.h - One block of GPU threads, on the CPU -----------*- C++ -*-===//
//
// Every lane is a fiber. It runs until it needs the rest of its wave, and the
// wave runs until it needs the rest of its block.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_TEST_EMULATOR_BLOCK_H
#define ATTN_TEST_EMULATOR_BLOCK_H

#include "Vendor.h"
#include "llvm/ADT/Twine.h"

#include <array>
#include <memory>
#include <set>

namespace emulator {

/// Takes a pointer to each of the kernel's parameters.
using Entry = void (*)(void **);

/// A copy to shared memory that is under way.
struct Copy {
  uint32_t offset, bytes;
  char data[16];
};

struct Lane {
  Block &block;
  /// Within the block, and within the wave.
  int thread, number;
  /// Where the lane waits; null once it has ended.
  const Site *site = nullptr;
  Frame *frame = nullptr;
  void *stackPointer = nullptr;
  std::vector<Copy> copies = {};
  size_t committed = 0;
};

class Block {
public:
  Block(int lanesPerWave, int threads, size_t sharedBytes);

  /// Runs block `number`. Returns the first fault, or nothing.
  std::string run(Entry entry, void **parameters, int number, int count);

  /// The lane that is running on this thread.
  static Lane &getCurrentLane();

  /// Carries out an intrinsic, waiting for other lanes if it needs them.
  void call(const Site &site, Frame &frame);

  /// Checks an access to shared memory, and returns its place on the host.
  char *accessShared(const Lane &lane, uint32_t offset, uint32_t bytes,
                     uint32_t alignment, bool writes);

  /// Gives a value that is wider than the host's pointers an address.
  const uint64_t *intern(std::array<uint64_t, 2> words) {
    return interned.insert(words).first->data();
  }

  /// Abandons the block. Nothing on the lanes' stacks is destroyed.
  [[noreturn]] void fail(const llvm::Twine &message);

  int getNumber() const { return number; }
  int getCount() const { return count; }
  int getThreads() const { return static_cast<int>(lanes.size()); }

private:
  /// When a cell was last read or written, and by whom; -1 stands for several.
  struct Stamp {
    uint32_t time = 0;
    int16_t thread = 0, wave = 0;
  };
  /// The history of two bytes of shared memory.
  struct Cell {
    Stamp read, written;
  };

  [[noreturn]] static void startLane();
  [[noreturn]] static void startScheduler();
  void resume(Lane &lane);
  bool runToBarrier(int wave);

  int lanesPerWave, number = 0, count = 0;
  Entry entry = nullptr;
  void **parameters = nullptr;
  std::vector<Lane> lanes;
  std::unique_ptr<char[]> stacks;
  void *schedulerStack = nullptr, *callerStack = nullptr;
  std::string fault;

  std::vector<char> shared;
  std::vector<Cell> cells;
  /// Time moves on whenever lanes meet.
  uint32_t now = 0, lastBarrier = 0;
  std::vector<uint32_t> lastMeetings;
  std::set<std::array<uint64_t, 2>> interned;
};

} // namespace emulator

#endif // ATTN_TEST_EMULATOR_BLOCK_H
