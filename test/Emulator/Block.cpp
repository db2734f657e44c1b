//===- Block.cpp - One block of GPU threads, on the CPU -------------------===//

#include "Block.h"

#include <algorithm>

using namespace emulator;

/// The odd part keeps the lanes' stacks in different sets of the cache.
static constexpr size_t kStackBytes = (size_t{1} << 20) + 4160;

static thread_local Block *currentBlock;
static thread_local Lane *currentLane;

/// `swapcontext` would make a system call at each of many million switches.
[[gnu::naked]] static void switchStacks(void **from, void *to) {
  asm("push %rbx; push %rbp; push %r12; push %r13; push %r14; push %r15;"
      "mov %rsp, (%rdi); mov %rsi, %rsp;"
      "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbp; pop %rbx;"
      "pop %rax; jmp *%rax");
}

/// A stack that ends at `top`, on which `switchStacks` calls `start`.
static void *prepareStack(char *top, void (*start)()) {
  constexpr int kSavedRegisters = 6;
  auto **words = reinterpret_cast<void **>(top) - 2;
  words[0] = reinterpret_cast<void *>(start);
  return words - kSavedRegisters;
}

Block::Block(int lanesPerWave, int threads, size_t sharedBytes)
    : lanesPerWave(lanesPerWave), stacks(new char[(threads + 1) * kStackBytes]),
      shared(sharedBytes), cells((sharedBytes + 1) / 2),
      lastMeetings((threads + lanesPerWave - 1) / lanesPerWave) {
  for (int thread = 0; thread < threads; ++thread)
    lanes.push_back({*this, thread, thread % lanesPerWave});
}

Lane &Block::getCurrentLane() { return *currentLane; }

std::string Block::run(Entry entry, void **parameters, int number, int count) {
  this->entry = entry;
  this->parameters = parameters;
  this->number = number;
  this->count = count;
  std::ranges::fill(cells, Cell());
  std::ranges::fill(lastMeetings, 0);
  now = lastBarrier = 1;
  interned.clear();

  char *top = stacks.get();
  for (Lane &lane : lanes)
    lane.stackPointer = prepareStack(top += kStackBytes, startLane);
  currentBlock = this;
  switchStacks(&callerStack, prepareStack(top + kStackBytes, startScheduler));
  return fault;
}

void Block::fail(const llvm::Twine &message) {
  fault = ("block " + llvm::Twine(number) + ": " + message).str();
  switchStacks(&schedulerStack, callerStack);
  std::abort();
}

void Block::startLane() {
  Block &block = *currentBlock;
  Lane &lane = *currentLane;
  block.entry(block.parameters);
  if (!lane.copies.empty())
    block.fail("a thread ends while its copies are under way");
  lane.site = nullptr;
  switchStacks(&lane.stackPointer, block.schedulerStack);
  std::abort();
}

void Block::startScheduler() {
  Block &block = *currentBlock;
  int waves = static_cast<int>(block.lastMeetings.size());
  for (int waiting = waves; waiting;) {
    waiting = 0;
    for (int wave = 0; wave < waves; ++wave)
      waiting += block.runToBarrier(wave);
    if (waiting && waiting != waves)
      block.fail("some waves end while others wait at a barrier");
    block.lastBarrier = ++block.now;
  }
  switchStacks(&block.schedulerStack, block.callerStack);
  std::abort();
}

void Block::resume(Lane &lane) {
  currentLane = &lane;
  switchStacks(&schedulerStack, lane.stackPointer);
}

/// Returns false if the wave ends instead.
bool Block::runToBarrier(int wave) {
  auto own = llvm::MutableArrayRef(lanes)
                 .drop_front(static_cast<size_t>(wave) * lanesPerWave)
                 .take_front(lanesPerWave);
  while (true) {
    for (Lane &lane : own)
      resume(lane);
    const Site *site = own.front().site;
    for (const Lane &lane : own)
      if (lane.site != site)
        fail("the lanes of wave " + llvm::Twine(wave) + " diverge at " +
             (site ? site : lane.site)->name);
    if (!site)
      return false;
    if (site->intrinsic->onWave)
      site->intrinsic->onWave(*site, own);
    lastMeetings[wave] = ++now;
    if (site->intrinsic->isBarrier)
      return true;
  }
}

void Block::call(const Site &site, Frame &frame) {
  Lane &lane = *currentLane;
  const Intrinsic &intrinsic = *site.intrinsic;
  if (intrinsic.onLane)
    intrinsic.onLane(site, lane, frame);
  if (!intrinsic.onWave && !intrinsic.isBarrier)
    return;
  lane.site = &site;
  lane.frame = &frame;
  switchStacks(&lane.stackPointer, schedulerStack);
}

char *Block::accessShared(const Lane &lane, uint32_t offset, uint32_t bytes,
                          uint32_t alignment, bool writes) {
  auto report = [&](const char *problem) {
    fail("thread " + llvm::Twine(lane.thread) +
         (writes ? " writes" : " reads") + " shared memory at " +
         llvm::Twine(offset) + ", " + problem);
  };
  if (uint64_t{offset} + bytes > shared.size())
    report("out of bounds");
  if (offset & (alignment - 1))
    report("which is not aligned");

  Stamp own{now, static_cast<int16_t>(lane.thread),
            static_cast<int16_t>(lane.thread / lanesPerWave)};
  auto isEarlier = [&](const Stamp &other) {
    return other.time < lastBarrier || other.thread == own.thread ||
           (other.wave == own.wave && other.time < lastMeetings[own.wave]);
  };
  for (uint32_t i = offset / 2; i < (offset + bytes + 1) / 2; ++i) {
    Cell &cell = cells[i];
    // Lanes that hold copies of a value may all write it.
    if (!isEarlier(cell.written) && !(writes && cell.written.wave == own.wave))
      report("in a race with a write");
    if (writes) {
      if (!isEarlier(cell.read))
        report("in a race with a read");
      cell.written = own;
    } else if (!cell.written.time) {
      report("which was never written");
    } else if (isEarlier(cell.read)) {
      cell.read = own;
    } else {
      cell.read = {now, -1,
                   cell.read.wave == own.wave ? own.wave : int16_t{-1}};
    }
  }
  return &shared[offset];
}
