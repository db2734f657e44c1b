//===- HostDevice.cpp - The CPU's threads and code loader -----------------===//
// RUN: attn-runtime-tests --gtest_filter='HostDevice.*'

#include "../../lib/Runtime/ObjectLoader.h"
#include "../../lib/Runtime/ThreadPool.h"
#include "Inputs/Support.h"
#include "attn/Runtime/KernelFile.h"

#include <atomic>
#include <bit>
#include <cfenv>
#include <fstream>
#include <set>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace mlir::attn::runtime;

namespace {
/// A job whose first `threads` items meet, so it needs that many threads, and
/// whose items each wait for the one before, so it needs them started in order.
struct Chain {
  explicit Chain(int64_t threads) : threads(threads) {}

  bool run() {
    auto word = reinterpret_cast<int64_t>(this);
    return !runItems(step, &word, kItems, 100, threads) && finished == kItems &&
           std::ssize(scratches) == threads;
  }

  static void step(int32_t item, const int64_t *words, void *scratch) {
    Chain &chain = *std::bit_cast<Chain *>(words[0]);
    ++chain.started;
    while (chain.started < chain.threads || chain.finished != item)
      std::this_thread::yield();
    chain.scratches.insert(scratch);
    ++chain.finished;
  }

  static constexpr int64_t kItems = 40;
  int64_t threads;
  std::atomic<int64_t> started = 0, finished = 0;
  std::set<void *> scratches;
};
} // namespace

TEST(HostDevice, ItemsStartInOrderOnSoManyThreads) {
  for (int64_t threads : {4, 1, 2, 3})
    EXPECT_TRUE(Chain(threads).run()) << threads;
}

TEST(HostDevice, SeveralCallers) {
  std::atomic<int64_t> sums[4] = {};
  {
    std::vector<std::jthread> callers;
    for (std::atomic<int64_t> &sum : sums)
      callers.emplace_back([word = reinterpret_cast<int64_t>(&sum)] {
        auto add = [](int32_t item, const int64_t *words, void *) {
          *std::bit_cast<std::atomic<int64_t> *>(words[0]) += item;
        };
        for (int round = 0; round < 200; ++round)
          runItems(add, &word, 100, 0, 3);
      });
  }
  for (const std::atomic<int64_t> &sum : sums)
    EXPECT_EQ(sum, 200 * 4950);
}

TEST(HostDevice, ItemsIgnoreTheCallersRounding) {
  int mode = -1;
  auto word = reinterpret_cast<int64_t>(&mode);
  auto look = [](int32_t, const int64_t *words, void *) {
    *std::bit_cast<int *>(words[0]) = std::fegetround();
  };
  std::fesetround(FE_UPWARD);
  runItems(look, &word, 1, 0, 1);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(mode, FE_TONEAREST);
}

TEST(HostDevice, ThreadsSurviveFork) {
  ASSERT_TRUE(Chain(3).run());
  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    _exit(Chain(3).run() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

static const char *const kCountSource = R"(
  tile.program @f(%out: memref<i32>) attributes {target = "cpu"} {
    %one = arith.constant 1 : i32
    %count = tile.processor_count
    tile.launch "store" items %one {
    ^bb0(%item: i32):
      memref.store %count, %out[] : memref<i32>
    }
  })";

TEST(HostDevice, ProcessorCountIsTheThreadCount) {
  Kernel kernel(compile(kCountSource));
  int32_t out = 0;
  EXPECT_TRUE(succeeded(kernel.runAndWait({buffer(&out, ATTN_I32, {})}, 5)));
  EXPECT_EQ(out, 5);
  EXPECT_TRUE(failedWith(kernel.runAndWait({buffer(&out, ATTN_I32, {})}, -1),
                         ATTN_INVALID_ARGUMENT, "thread count is -1"));
}

TEST(HostDevice, EmbeddedFilesLoadOnce) {
  std::string file = compile(kCountSource);
  AttnKernel *cache = nullptr;
  for (size_t size : {file.size(), size_t{0}}) {
    int32_t out = 0;
    AttnArgument argument = buffer(&out, ATTN_I32, {});
    EXPECT_TRUE(
        succeeded(attnRunEmbedded(&cache, file.data(), size, &argument, 1)));
    EXPECT_EQ(out, getCoreCount());
  }
  attnKernelDestroy(cache);
}

static AttnStatus loadChanged(void (*change)(KernelFile &)) {
  KernelFile file;
  EXPECT_TRUE(succeeded(parse(compile(kCountSource), file)));
  change(file);
  std::string bytes = serialize(file);
  AttnKernel *kernel = nullptr;
  AttnStatus status = attnKernelLoad(bytes.data(), bytes.size(), &kernel);
  attnKernelDestroy(kernel);
  return status;
}

TEST(HostDevice, RefusesCodeThatCannotRun) {
  // No CPU has both.
  EXPECT_TRUE(failedWith(
      loadChanged([](KernelFile &f) { f.features = "+avx512fp16,+xop"; }),
      ATTN_UNSUPPORTED, "which this one lacks"));
  EXPECT_TRUE(failedWith(loadChanged([](KernelFile &f) { f.code = "text"; }),
                         ATTN_INVALID_ARGUMENT, "not an ELF file"));
  EXPECT_TRUE(failedWith(loadChanged([](KernelFile &f) { f.code.resize(100); }),
                         ATTN_INVALID_ARGUMENT, "it has no symbols"));
  EXPECT_TRUE(failedWith(
      loadChanged([](KernelFile &f) { f.functions[0].name = "other"; }),
      ATTN_INVALID_ARGUMENT, "lacks 'other'"));
}

TEST(HostDevice, LinksDataAndImports) {
  std::ifstream stream(ATTN_SAMPLE_OBJECT, std::ios::binary);
  std::string bytes(std::istreambuf_iterator<char>(stream), {});
  LoadedObject object;
  ASSERT_TRUE(succeeded(object.load(bytes)));
  auto *copyWord =
      reinterpret_cast<int (*)(char *, int, size_t)>(object.lookup("copyWord"));
  ASSERT_TRUE(copyWord);
  char word[8] = {};
  EXPECT_EQ(copyWord(word, 0, 4), 1);
  EXPECT_STREQ(word, "zero");
  EXPECT_EQ(copyWord(word, 1, 4), 2);
  EXPECT_STREQ(word, "one");
  EXPECT_EQ(object.lookup("calls"), nullptr);

  bytes.replace(bytes.find("memmove"), 7, "unknown");
  EXPECT_TRUE(failedWith(LoadedObject().load(bytes), ATTN_INVALID_ARGUMENT,
                         "it needs 'unknown'"));
}
