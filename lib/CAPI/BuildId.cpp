//===- BuildId.cpp - Identifies what the compiler would emit --------------===//

#include "attn-c/Compiler.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/SHA256.h"
#include "llvm/TargetParser/Host.h"

#include <link.h>
#include <set>

using namespace llvm;

/// The linker's name for the header of the binary that holds this code.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

/// The binary's notes, among them the linker's hash of its contents.
static void addNotes(SHA256 &hash) {
  const auto *base = reinterpret_cast<const char *>(&__ehdr_start);
  ArrayRef segments(
      reinterpret_cast<const ElfW(Phdr) *>(base + __ehdr_start.e_phoff),
      __ehdr_start.e_phnum);
  // Notes directly follow the headers, in the first segment that is loaded.
  for (const ElfW(Phdr) &segment : segments)
    if (segment.p_type == PT_NOTE)
      hash.update(StringRef(base + segment.p_offset, segment.p_filesz));
}

static void addHostCpu(SHA256 &hash) {
  SmallVector<std::string> facts;
  for (const auto &feature : sys::getHostCPUFeatures())
    if (feature.second)
      facts.emplace_back(feature.first());
  sort(facts);
  facts.emplace_back(sys::getHostCPUName());
  if (const char *chosen = std::getenv("ATTN_CPU"))
    facts.emplace_back(chosen);
  hash.update(join(facts, ","));
}

const char *attnGetBuildId() {
  SHA256 hash;
  addNotes(hash);
  addHostCpu(hash);
  std::string id =
      std::string(attnGetVersion()) + "-" +
      toHex(ArrayRef<uint8_t>(hash.final()).take_front(16), /*LowerCase=*/true);
  // The id follows the environment, and a caller may still hold an earlier one.
  thread_local std::set<std::string> ids;
  return ids.insert(id).first->c_str();
}
