//===- CpuFeatures.cpp - What this CPU can run ----------------------------===//

#include "CpuFeatures.h"

#include "attn/Runtime/Error.h"

using namespace mlir::attn::runtime;

#ifdef __x86_64__
#include <cpuid.h>

namespace {
enum Register : uint8_t { EAX, EBX, ECX, EDX };

/// The registers that the operating system must preserve, as bits of XCR0.
enum State : uint32_t {
  Plain = 0,
  YMM = 0x6,
  ZMM = 0xe6,
  Tiles = 0x60000,
  APX = 0x80000
};

/// LLVM's name for a feature, and where CPUID reports it.
struct Feature {
  std::string_view name;
  unsigned leaf, subleaf;
  Register word;
  unsigned bit;
  State state = Plain;
};
} // namespace

static constexpr unsigned kExtended = 0x80000001;
static constexpr Feature kFeatures[] = {
    {"sse3", 1, 0, ECX, 0},
    {"ssse3", 1, 0, ECX, 9},
    {"fma", 1, 0, ECX, 12, YMM},
    {"sse4.1", 1, 0, ECX, 19},
    {"sse4.2", 1, 0, ECX, 20},
    {"movbe", 1, 0, ECX, 22},
    {"popcnt", 1, 0, ECX, 23},
    {"avx", 1, 0, ECX, 28, YMM},
    {"f16c", 1, 0, ECX, 29, YMM},
    {"bmi", 7, 0, EBX, 3},
    {"avx2", 7, 0, EBX, 5, YMM},
    {"bmi2", 7, 0, EBX, 8},
    {"avx512f", 7, 0, EBX, 16, ZMM},
    {"avx512dq", 7, 0, EBX, 17, ZMM},
    {"adx", 7, 0, EBX, 19},
    {"avx512ifma", 7, 0, EBX, 21, ZMM},
    {"avx512cd", 7, 0, EBX, 28, ZMM},
    {"avx512bw", 7, 0, EBX, 30, ZMM},
    {"avx512vl", 7, 0, EBX, 31, ZMM},
    {"avx512vbmi", 7, 0, ECX, 1, ZMM},
    {"avx512vbmi2", 7, 0, ECX, 6, ZMM},
    {"gfni", 7, 0, ECX, 8},
    {"avx512vnni", 7, 0, ECX, 11, ZMM},
    {"avx512bitalg", 7, 0, ECX, 12, ZMM},
    {"avx512vpopcntdq", 7, 0, ECX, 14, ZMM},
    {"amx-bf16", 7, 0, EDX, 22, Tiles},
    {"avx512fp16", 7, 0, EDX, 23, ZMM},
    {"amx-tile", 7, 0, EDX, 24, Tiles},
    {"avxvnni", 7, 1, EAX, 4, YMM},
    {"avx512bf16", 7, 1, EAX, 5, ZMM},
    {"avxifma", 7, 1, EAX, 23, YMM},
    {"avxvnniint8", 7, 1, EDX, 4, YMM},
    {"avxneconvert", 7, 1, EDX, 5, YMM},
    {"avxvnniint16", 7, 1, EDX, 10, YMM},
    {"egpr", 7, 1, EDX, 21, APX},
    // Bit 1 of AVX10's version number.
    {"avx10.2", 0x24, 0, EBX, 1, ZMM},
    {"lzcnt", kExtended, 0, ECX, 5},
    {"sse4a", kExtended, 0, ECX, 6},
    {"xop", kExtended, 0, ECX, 11, YMM},
    {"fma4", kExtended, 0, ECX, 16, YMM},
    {"tbm", kExtended, 0, ECX, 21},
};

static bool isReported(const Feature &feature) {
  unsigned words[4] = {};
  return __get_cpuid_count(feature.leaf, feature.subleaf, &words[EAX],
                           &words[EBX], &words[ECX], &words[EDX]) &&
         (words[feature.word] >> feature.bit & 1);
}

static uint32_t getPreservedState() {
  uint32_t low = 0, high = 0;
  if (isReported({"osxsave", 1, 0, ECX, 27}))
    asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

AttnStatus mlir::attn::runtime::checkCpuFeatures(std::string_view features) {
  std::string list = std::string(features) + ",", missing;
  uint32_t state = getPreservedState();
  for (const Feature &feature : kFeatures) {
    std::string name(feature.name);
    if (list.find("+" + name + ",") != std::string::npos &&
        (!isReported(feature) || (state & feature.state) != feature.state))
      missing += (missing.empty() ? "" : ", ") + name;
  }
  if (!missing.empty())
    return fail(ATTN_UNSUPPORTED, "the kernel was compiled for a CPU with ",
                missing, ", which this one lacks");
  return ATTN_OK;
}

#else

AttnStatus mlir::attn::runtime::checkCpuFeatures(std::string_view) {
  return fail(ATTN_UNSUPPORTED, "CPU kernels run only on x86-64");
}

#endif
