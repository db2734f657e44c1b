//===- ThreadPool.cpp - Shares work items among CPU threads ---------------===//

#include "ThreadPool.h"

#include "attn/Runtime/Error.h"

#include <algorithm>
#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <pthread.h>
#include <sched.h>
#include <thread>
#include <vector>

using namespace mlir::attn::runtime;

namespace {
/// A thread's scratch memory, kept between launches so that it stays mapped.
class Scratch {
public:
  ~Scratch() { std::free(memory); }

  /// Null if there is not enough memory.
  void *reserve(size_t bytes) {
    constexpr size_t kPage = 4096;
    if (!memory || bytes > capacity) {
      std::free(memory);
      capacity = (bytes / kPage + 1) * kPage;
      memory = std::aligned_alloc(kPage, capacity);
    }
    return memory;
  }

private:
  void *memory = nullptr;
  size_t capacity = 0;
};

struct Job {
  HostKernel kernel;
  const int64_t *words;
  int64_t items;
  size_t scratchBytes;
  /// Workers that may still join, and those at work. The pool's lock guards
  /// both.
  int64_t vacancies = 0, workers = 0;
  alignas(64) std::atomic<int64_t> next = 0;

  /// Takes items until none is left, unless the thread can get no scratch.
  void work() {
    thread_local Scratch scratch;
    void *memory = scratch.reserve(scratchBytes);
    if (!memory)
      return;
    // Frameworks flush denormals on some threads, and a result must not depend
    // on which thread took its item.
    std::fenv_t previous;
    std::fegetenv(&previous);
    std::fesetenv(FE_DFL_ENV);
    for (int64_t item = next++; item < items; item = next++)
      kernel(static_cast<int32_t>(item), words, memory);
    std::fesetenv(&previous);
  }
};

/// Workers that join whichever jobs have vacancies. A job never depends on
/// them: its caller alone would finish it. Neither pool nor workers ever end.
class Pool {
public:
  static Pool &get();

  void run(Job &job);

private:
  bool startWorker();
  [[noreturn]] void serve();

  std::mutex mutex;
  std::condition_variable jobPosted, workerLeft;
  std::vector<Job *> openJobs;
  int64_t workerCount = 0;
};
} // namespace

Pool &Pool::get() {
  // A forked child has none of the workers, and a lock that one of them may
  // hold, so it abandons the pool and makes another.
  static std::atomic<Pool *> current = nullptr;
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] {
    pthread_atfork(nullptr, nullptr, [] { current = nullptr; });
  });

  Pool *pool = current;
  if (pool)
    return *pool;
  auto fresh = std::make_unique<Pool>();
  return current.compare_exchange_strong(pool, fresh.get()) ? *fresh.release()
                                                            : *pool;
}

bool Pool::startWorker() {
  // Signals belong to the application's threads.
  sigset_t all, previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_attr_setstacksize(&attributes, size_t{8} << 20);
  pthread_t thread;
  int error = pthread_create(
      &thread, &attributes,
      [](void *pool) -> void * { static_cast<Pool *>(pool)->serve(); }, this);
  pthread_attr_destroy(&attributes);
  pthread_sigmask(SIG_SETMASK, &previous, nullptr);
  return error == 0;
}

void Pool::serve() {
  pthread_setname_np(pthread_self(), "attn-worker");
  std::unique_lock lock(mutex);
  while (true) {
    jobPosted.wait(lock, [&] { return !openJobs.empty(); });
    Job &job = *openJobs.front();
    ++job.workers;
    if (--job.vacancies == 0)
      openJobs.erase(openJobs.begin());
    lock.unlock();
    job.work();
    lock.lock();
    if (--job.workers == 0)
      workerLeft.notify_all();
  }
}

void Pool::run(Job &job) {
  int64_t wanted = job.vacancies;
  std::unique_lock lock(mutex);
  while (workerCount < wanted && startWorker())
    ++workerCount;
  openJobs.push_back(&job);
  lock.unlock();
  for (int64_t i = 0; i < wanted; ++i)
    jobPosted.notify_one();

  job.work();

  lock.lock();
  std::erase(openJobs, &job);
  workerLeft.wait(lock, [&] { return job.workers == 0; });
}

int64_t mlir::attn::runtime::getCoreCount() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof(cores), &cores) == 0)
    return CPU_COUNT(&cores);
  return std::max(std::thread::hardware_concurrency(), 1U);
}

AttnStatus mlir::attn::runtime::runItems(HostKernel kernel,
                                         const int64_t *words, int64_t items,
                                         size_t scratchBytes, int64_t threads) {
  Job job{kernel, words, items, scratchBytes, std::min(threads, items) - 1};
  if (job.vacancies > 0)
    Pool::get().run(job);
  else
    job.work();
  if (job.next < items)
    return fail(ATTN_DEVICE_ERROR, "cannot allocate ", scratchBytes,
                " bytes of scratch memory");
  return ATTN_OK;
}
