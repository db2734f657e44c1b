//===- SharedMemory.h - Shared memory that finds races ----------*- C++ -*-===//
//
// Every two bytes remember their last write, and each wave's last read. Vector
// clocks say which of those a wave has synchronized with, so a race is found
// whatever the order in which the lanes happen to run.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_TEST_EMULATOR_SHAREDMEMORY_H
#define ATTN_TEST_EMULATOR_SHAREDMEMORY_H

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace emulator {

/// For each agent, the time before which its accesses are known to be over.
/// The waves are the first agents.
using Clock = std::array<uint32_t, 96>;

/// What carries out an access for a thread.
struct Engine {
  /// It sees a thread's writes only after a fence.
  bool isAsynchronous = false;
  /// The agent whose write it is, if not the thread's wave.
  int agent = -1;
};

class SharedMemory {
public:
  SharedMemory(size_t bytes, int lanesPerWave, int waves);

  /// Forgets all accesses.
  void reset() { start = tick(); }
  /// Notes an access. Returns what is wrong with it, or null.
  const char *access(int thread, uint32_t offset, uint32_t count, bool writes,
                     Engine engine);
  char *data() { return bytes.data(); }

  uint32_t tick() { return ++now; }
  /// Orders the accesses of the wave's lanes among themselves.
  void meet(int wave) { clocks[wave][wave] = tick(); }
  /// Shows the thread's writes to asynchronous engines.
  void fence(int thread) { fences[thread] = tick(); }
  /// Adds what the wave has done and seen to `clock`.
  void release(int wave, Clock &clock);
  void acquire(int wave, const Clock &clock);

private:
  /// Thread -1 stands for several, or for an engine.
  struct Stamp {
    uint32_t time = 0;
    int16_t thread = 0, agent = 0;
  };

  int lanesPerWave;
  uint32_t now = 0, start = 0;
  std::vector<char> bytes;
  std::vector<Stamp> lastWrites;
  /// For each wave.
  std::vector<std::vector<Stamp>> lastReads;
  std::vector<Clock> clocks;
  std::vector<uint32_t> fences;
};

} // namespace emulator

#endif // ATTN_TEST_EMULATOR_SHAREDMEMORY_H
