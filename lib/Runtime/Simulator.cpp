//===- Simulator.cpp - A GPU block's roles as CPU threads -----------------===//
//
// The kernel moves the payloads itself; this file only keeps count. A payload's
// ticket is its position among all that pass through its channel. Since every
// wait is for a count to grow, whether a block deadlocks does not depend on how
// its threads interleave.
//
//===----------------------------------------------------------------------===//

#include "Simulator.h"

#include "attn/Runtime/Error.h"

#include <algorithm>
#include <condition_variable>
#include <csetjmp>
#include <cstdlib>
#include <functional>
#include <map>
#include <mutex>
#include <pthread.h>
#include <set>
#include <utility>
#include <vector>

using namespace mlir::attn::runtime;

namespace {
struct Channel {
  std::string name;
  int32_t stages, writers, readers;
  /// For each ticket, the threads that have done so.
  std::map<int32_t, int32_t> published, released;
};

/// One thread's progress in one channel.
struct Cursor {
  int32_t reserved = 0, received = 0;
  std::set<int32_t> held;
};

struct Block;

struct Thread {
  // The hooks. Each takes the op's note, which is a name or else a location.

  int32_t declareChannel(const char *name, int32_t stages, int32_t writers,
                         int32_t readers);
  /// Returns this thread's group within the role, or -1.
  int32_t joinRole(const char *label, int32_t first, int32_t count);
  int32_t reserve(const char *place, int32_t number);
  int32_t publish(const char *place, int32_t number, int32_t ticket);
  int32_t receive(const char *place, int32_t number);
  int32_t read(const char *place, int32_t number, int32_t ticket);
  int32_t release(const char *place, int32_t number, int32_t ticket);
  int32_t abandon(const char *place);
  int32_t takeTurn(const char *place);
  int32_t passTurn(const char *place);

  void run();
  void checkEnd();
  void wait(std::string description, std::function<bool()> condition);
  void report(const std::string &fault) const;
  std::string describe(int32_t number, const char *place) const;

  Block *block = nullptr;
  int32_t index = 0;
  std::string name;
  /// The role's first thread, and its number of threads.
  int32_t leader = 0, groups = 1;
  /// Of the leader: how often its role has passed the turn.
  int32_t passes = 0;
  bool hasTurn = false, hasEnded = false;
  std::vector<Cursor> cursors;
  /// While the thread waits: for what, in words and as a test.
  std::string awaited;
  std::function<bool()> isReady;
  /// Leaves the kernel's code once the block has failed.
  std::jmp_buf exit;
};

struct Block {
  void checkForDeadlock();

  std::function<void(void *scratch)> kernel;
  size_t scratchBytes = 0;
  /// Guards the rest, and the threads' state.
  std::mutex mutex;
  std::condition_variable_any changed;
  std::vector<Thread> threads;
  std::vector<Channel> channels;
  std::string fault;
};
} // namespace

static thread_local Thread *current = nullptr;

void Block::checkForDeadlock() {
  auto canGoOn = [](const Thread &thread) {
    return !thread.hasEnded && (!thread.isReady || thread.isReady());
  };
  if (!fault.empty() || std::ranges::any_of(threads, canGoOn))
    return;
  for (const Thread &thread : threads)
    if (!thread.hasEnded)
      fault += "\n  " + thread.name + " waits for " + thread.awaited;
  if (!fault.empty())
    fault.insert(0, "deadlock");
}

void Thread::report(const std::string &fault) const {
  if (block->fault.empty())
    block->fault = name + " " + fault;
}

std::string Thread::describe(int32_t number, const char *place) const {
  return block->channels[number].name + " at " + place;
}

void Thread::wait(std::string description, std::function<bool()> condition) {
  awaited = std::move(description);
  isReady = std::move(condition);
  block->checkForDeadlock();
  block->changed.wait(block->mutex,
                      [&] { return !block->fault.empty() || isReady(); });
  isReady = nullptr;
}

int32_t Thread::declareChannel(const char *name, int32_t stages,
                               int32_t writers, int32_t readers) {
  if (cursors.size() == block->channels.size())
    block->channels.push_back({name, stages, writers, readers, {}, {}});
  cursors.emplace_back();
  return static_cast<int32_t>(cursors.size()) - 1;
}

int32_t Thread::joinRole(const char *label, int32_t first, int32_t count) {
  if (index < first || index >= first + count)
    return -1;
  leader = first;
  groups = count;
  name = std::string("role '") + label + "'";
  if (groups > 1)
    name = "group " + std::to_string(index - leader) + " of " + name;
  return index - leader;
}

int32_t Thread::reserve(const char *place, int32_t number) {
  int32_t ticket = cursors[number].reserved++;
  wait("a free stage in " + describe(number, place), [&] {
    Channel &channel = block->channels[number];
    return ticket < channel.stages ||
           channel.released[ticket - channel.stages] == channel.readers;
  });
  return ticket;
}

int32_t Thread::publish(const char *, int32_t number, int32_t ticket) {
  return ++block->channels[number].published[ticket];
}

int32_t Thread::receive(const char *place, int32_t number) {
  int32_t ticket = cursors[number].received++;
  wait("a payload in " + describe(number, place), [&] {
    Channel &channel = block->channels[number];
    return channel.published[ticket] == channel.writers;
  });
  cursors[number].held.insert(ticket);
  return ticket;
}

int32_t Thread::read(const char *place, int32_t number, int32_t ticket) {
  if (!cursors[number].held.contains(ticket))
    report("reads a released slot in " + describe(number, place));
  return 0;
}

int32_t Thread::release(const char *place, int32_t number, int32_t ticket) {
  if (!cursors[number].held.erase(ticket))
    report("releases a slot twice in " + describe(number, place));
  return ++block->channels[number].released[ticket];
}

int32_t Thread::abandon(const char *place) {
  report(std::string("never awaits the product at ") + place);
  return 0;
}

int32_t Thread::takeTurn(const char *place) {
  if (std::exchange(hasTurn, true))
    report(std::string("takes the turn twice at ") + place);
  wait(std::string("its turn at ") + place, [&] {
    return block->threads[leader].passes % groups == index - leader;
  });
  return 0;
}

int32_t Thread::passTurn(const char *place) {
  if (!std::exchange(hasTurn, false))
    report(std::string("passes a turn that it has not taken at ") + place);
  return ++block->threads[leader].passes;
}

/// Runs once all the threads have ended.
void Thread::checkEnd() {
  if (hasTurn)
    report("ends without passing the turn");
  for (size_t number = 0; number < cursors.size(); ++number)
    if (!cursors[number].held.empty())
      report("ends with an unreleased slot in " + block->channels[number].name);
}

/// Makes a hook of `method`.
template <auto method, typename... Integers>
static int32_t enter(const char *note, Integers... arguments) {
  Block &block = *current->block;
  {
    std::scoped_lock lock(block.mutex);
    int32_t result = (current->*method)(note, arguments...);
    block.changed.notify_all();
    if (block.fault.empty())
      return result;
  }
  // Only the kernel's own frames lie between, and they have nothing to destroy.
  std::longjmp(current->exit, 1);
}

void Thread::run() {
  current = this;
  constexpr size_t kPage = 4096;
  void *scratch = nullptr;
  bool hasScratch = posix_memalign(&scratch, kPage, block->scratchBytes) == 0;
  if (hasScratch) {
    if (setjmp(exit) == 0)
      block->kernel(scratch);
    std::free(scratch);
  }

  std::scoped_lock lock(block->mutex);
  if (!hasScratch)
    block->fault = "cannot allocate scratch memory";
  hasEnded = true;
  block->checkForDeadlock();
  block->changed.notify_all();
}

/// Returns what went wrong, if anything.
static std::string simulate(Block &block, uint32_t threadCount) {
  block.threads.resize(threadCount);
  std::vector<pthread_t> started;
  for (Thread &thread : block.threads) {
    thread.block = &block;
    thread.index = static_cast<int32_t>(started.size());
    auto start = [](void *thread) -> void * {
      static_cast<Thread *>(thread)->run();
      return nullptr;
    };
    if (pthread_t id; pthread_create(&id, nullptr, start, &thread) == 0) {
      started.push_back(id);
      continue;
    }
    std::scoped_lock lock(block.mutex);
    block.fault = "cannot start a thread";
    block.changed.notify_all();
    break;
  }
  for (pthread_t id : started)
    pthread_join(id, nullptr);

  std::ranges::for_each(block.threads, &Thread::checkEnd);
  for (Channel &channel : block.channels)
    for (auto [ticket, writers] : channel.published)
      if (block.fault.empty() && channel.released[ticket] < channel.readers)
        block.fault = "a payload in " + channel.name + " is never received";
  return block.fault;
}

AttnStatus
mlir::attn::runtime::simulateBlocks(std::string_view name, HostKernel kernel,
                                    const int64_t *words, int64_t blocks,
                                    size_t scratchBytes, uint32_t threads) {
  for (int32_t item = 0; item < blocks; ++item) {
    Block block;
    block.kernel = [&](void *scratch) { kernel(item, words, scratch); };
    block.scratchBytes = scratchBytes;
    if (std::string fault = simulate(block, threads); !fault.empty())
      return fail(ATTN_DEVICE_ERROR, "simulated block ", item, " of '", name,
                  "': ", fault);
  }
  return ATTN_OK;
}

uint64_t mlir::attn::runtime::findHook(std::string_view symbol) {
  using I = int32_t;
  auto address = [](auto *function) {
    return reinterpret_cast<uint64_t>(function);
  };
  const std::pair<std::string_view, uint64_t> hooks[] = {
      {"hook.channel", address(enter<&Thread::declareChannel, I, I, I>)},
      {"hook.role", address(enter<&Thread::joinRole, I, I>)},
      {"hook.reserve", address(enter<&Thread::reserve, I>)},
      {"hook.publish", address(enter<&Thread::publish, I, I>)},
      {"hook.receive", address(enter<&Thread::receive, I>)},
      {"hook.read", address(enter<&Thread::read, I, I>)},
      {"hook.release", address(enter<&Thread::release, I, I>)},
      {"hook.abandon", address(enter<&Thread::abandon>)},
      {"hook.take_turn", address(enter<&Thread::takeTurn>)},
      {"hook.pass_turn", address(enter<&Thread::passTurn>)}};
  for (auto [known, function] : hooks)
    if (known == symbol)
      return function;
  return 0;
}
