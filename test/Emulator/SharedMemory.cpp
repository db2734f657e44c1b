//===- SharedMemory.cpp - Shared memory that finds races ------------------===//

#include "SharedMemory.h"

#include <algorithm>

using namespace emulator;

SharedMemory::SharedMemory(size_t bytes, int lanesPerWave, int waves)
    : lanesPerWave(lanesPerWave), bytes(bytes), lastWrites((bytes + 1) / 2),
      lastReads(waves, lastWrites), clocks(waves),
      fences(static_cast<size_t>(waves) * lanesPerWave) {}

static void join(Clock &into, const Clock &other) {
  for (size_t i = 0; i < into.size(); ++i)
    into[i] = std::max(into[i], other[i]);
}

void SharedMemory::release(int wave, Clock &clock) {
  join(clock, clocks[wave]);
  clock[wave] = tick();
}

void SharedMemory::acquire(int wave, const Clock &clock) {
  join(clocks[wave], clock);
}

const char *SharedMemory::access(int thread, uint32_t offset, uint32_t count,
                                 bool writes, Engine engine) {
  if (uint64_t{offset} + count > bytes.size())
    return "out of bounds";
  auto wave = static_cast<int16_t>(thread / lanesPerWave);
  Stamp own{now, static_cast<int16_t>(thread), wave};
  if (engine.agent >= 0)
    own = {now, -1, static_cast<int16_t>(engine.agent)};
  const Clock &clock = clocks[wave];
  auto isEarlier = [&](const Stamp &other) {
    return other.time < std::max(start, clock[other.agent]) ||
           other.thread == thread;
  };

  for (uint32_t i = offset / 2; i < (offset + count + 1) / 2; ++i) {
    Stamp &written = lastWrites[i];
    // Lanes that hold copies of a value may all write it.
    if (!isEarlier(written) && !(writes && written.agent == wave))
      return "in a race with a write";
    if (writes) {
      for (const std::vector<Stamp> &reads : lastReads)
        if (!isEarlier(reads[i]))
          return "in a race with a read";
      written = own;
      continue;
    }
    if (written.time < start)
      return "which was never written";
    if (engine.isAsynchronous && written.thread >= 0 &&
        written.time >= fences[written.thread])
      return "with no proxy fence since its write";
    Stamp &read = lastReads[wave][i];
    read = isEarlier(read) ? own : Stamp{now, -1, wave};
  }
  return nullptr;
}
