//===- ObjectLoader.cpp - Maps the compiler's host objects ----------------===//

#include "ObjectLoader.h"

#include "Simulator.h"
#include "attn/Runtime/Error.h"

#include <bit>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <elf.h>
#include <sys/mman.h>
#include <vector>

using namespace mlir::attn::runtime;

static constexpr size_t kPage = 4096;
/// Keeps every address within a 32-bit displacement of every other.
static constexpr size_t kMaxImageBytes = size_t{1} << 30;
static constexpr size_t kNotLoaded = SIZE_MAX;

namespace {
/// Each symbol has one: a jump to it that reaches any address, and whose
/// operand doubles as its entry in the global offset table.
struct Stub {
  uint8_t jump[8] = {0xff, 0x25, 2, 0, 0, 0, 0xcc, 0xcc}; // jmp *2(%rip)
  uint64_t address = 0;
};

/// A run of pages with one protection.
struct Segment {
  int protection;
  size_t begin = 0, end = 0;
};

/// Reads an object, and links it into an image that starts with the stubs.
class Linker {
public:
  explicit Linker(std::string_view object) : object(object) {}

  AttnStatus parse();
  AttnStatus layOut();
  AttnStatus link(char *image, std::map<std::string, void *> &functions);

  Segment segments[3] = {
      {PROT_READ | PROT_EXEC}, {PROT_READ}, {PROT_READ | PROT_WRITE}};

private:
  bool contains(uint64_t offset, uint64_t bytes) const {
    return offset <= object.size() && bytes <= object.size() - offset;
  }

  template <typename T>
  std::vector<T> readArray(uint64_t offset, uint64_t bytes) const {
    std::vector<T> array(contains(offset, bytes) ? bytes / sizeof(T) : 0);
    if (!array.empty())
      std::memcpy(array.data(), object.data() + offset,
                  array.size() * sizeof(T));
    return array;
  }

  bool isLoaded(size_t section) const {
    return section < offsets.size() && offsets[section] != kNotLoaded;
  }

  AttnStatus relocate(char *image, const Elf64_Rela &relocation,
                      size_t section) const;

  std::string_view object, names;
  std::vector<Elf64_Shdr> sections;
  std::vector<Elf64_Sym> symbols;
  /// Of each section in the image.
  std::vector<size_t> offsets;
};
} // namespace

static AttnStatus refuse(const auto &...parts) {
  return fail(ATTN_INVALID_ARGUMENT,
              "cannot load the kernel's host code: ", parts...);
}

static size_t alignTo(size_t offset, size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

/// The address of a function that LLVM may call on its own accord, or 0.
static uint64_t findImport(std::string_view name) {
  auto address = [](auto *function) {
    return reinterpret_cast<uint64_t>(function);
  };
  const std::pair<std::string_view, uint64_t> imports[] = {
      {"memcpy", address(memcpy)}, {"memmove", address(memmove)},
      {"memset", address(memset)}, {"expf", address(expf)},
      {"exp2f", address(exp2f)},   {"logf", address(logf)},
      {"log2f", address(log2f)},   {"tanhf", address(tanhf)},
      {"fmaf", address(fmaf)},     {"fmaxf", address(fmaxf)},
      {"fminf", address(fminf)},   {"floorf", address(floorf)}};
  for (auto [known, function] : imports)
    if (known == name)
      return function;
  return findHook(name);
}

AttnStatus Linker::parse() {
  auto headers = readArray<Elf64_Ehdr>(0, sizeof(Elf64_Ehdr));
  if (headers.empty() || !object.starts_with(ELFMAG))
    return refuse("it is not an ELF file");
  const Elf64_Ehdr &header = headers.front();
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_type != ET_REL ||
      header.e_machine != EM_X86_64)
    return refuse("it is not a relocatable x86-64 object");

  sections = readArray<Elf64_Shdr>(header.e_shoff,
                                   header.e_shnum * sizeof(Elf64_Shdr));
  for (const Elf64_Shdr &section : sections) {
    if (section.sh_type != SHT_NOBITS &&
        !contains(section.sh_offset, section.sh_size))
      return refuse("a section lies outside the file");
    if (section.sh_type == SHT_INIT_ARRAY || section.sh_flags & SHF_TLS)
      return refuse("it has constructors or thread-local data");
  }
  for (const Elf64_Shdr &section : sections) {
    if (section.sh_type != SHT_SYMTAB || section.sh_link >= sections.size() ||
        sections[section.sh_link].sh_type != SHT_STRTAB)
      continue;
    const Elf64_Shdr &strings = sections[section.sh_link];
    symbols = readArray<Elf64_Sym>(section.sh_offset, section.sh_size);
    names = object.substr(strings.sh_offset, strings.sh_size);
  }
  return symbols.empty() ? refuse("it has no symbols") : ATTN_OK;
}

static int getProtection(const Elf64_Shdr &section) {
  if (!(section.sh_flags & SHF_ALLOC))
    return PROT_NONE;
  if (section.sh_flags & SHF_EXECINSTR)
    return PROT_READ | PROT_EXEC;
  return section.sh_flags & SHF_WRITE ? PROT_READ | PROT_WRITE : PROT_READ;
}

AttnStatus Linker::layOut() {
  offsets.assign(sections.size(), kNotLoaded);
  size_t end = symbols.size() * sizeof(Stub), begin = 0;
  for (Segment &segment : segments) {
    for (size_t i = 0; i < sections.size(); ++i) {
      const Elf64_Shdr &section = sections[i];
      if (getProtection(section) != segment.protection)
        continue;
      if (section.sh_addralign > kPage || section.sh_size > kMaxImageBytes ||
          end + section.sh_size > kMaxImageBytes)
        return refuse("a section is too large, or aligned beyond a page");
      offsets[i] = alignTo(end, std::max<size_t>(section.sh_addralign, 1));
      end = offsets[i] + section.sh_size;
    }
    segment.begin = begin;
    begin = segment.end = end = alignTo(end, kPage);
  }
  return ATTN_OK;
}

AttnStatus Linker::relocate(char *image, const Elf64_Rela &relocation,
                            size_t section) const {
  size_t index = ELF64_R_SYM(relocation.r_info);
  if (index >= symbols.size())
    return refuse("a relocation names no symbol");
  const Stub *stub = reinterpret_cast<const Stub *>(image) + index;
  uint64_t target = stub->address;
  size_t width = 4;
  bool isRelative = true;
  switch (uint32_t type = ELF64_R_TYPE(relocation.r_info)) {
  case R_X86_64_64:
    width = 8;
    isRelative = false;
    break;
  case R_X86_64_PC32:
  case R_X86_64_PLT32:
    if (symbols[index].st_shndx == SHN_UNDEF)
      target = reinterpret_cast<uint64_t>(stub);
    break;
  case R_X86_64_GOTPCREL:
  case R_X86_64_GOTPCRELX:
  case R_X86_64_REX_GOTPCRELX:
    target = reinterpret_cast<uint64_t>(&stub->address);
    break;
  default:
    return refuse("it has a relocation of type ", type);
  }

  uint64_t size = sections[section].sh_size;
  if (size < width || relocation.r_offset > size - width || !stub->address)
    return refuse("a relocation lies outside the loaded sections");
  char *place = image + offsets[section] + relocation.r_offset;
  uint64_t value = target + relocation.r_addend;
  if (isRelative)
    value -= reinterpret_cast<uint64_t>(place);
  std::memcpy(place, &value, width);
  return ATTN_OK;
}

AttnStatus Linker::link(char *image, std::map<std::string, void *> &functions) {
  for (size_t i = 0; i < sections.size(); ++i)
    if (isLoaded(i) && sections[i].sh_type != SHT_NOBITS)
      object.copy(image + offsets[i], sections[i].sh_size,
                  sections[i].sh_offset);

  for (size_t i = 1; i < symbols.size(); ++i) {
    const Elf64_Sym &symbol = symbols[i];
    std::string_view name =
        names.substr(std::min<size_t>(symbol.st_name, names.size()));
    name = name.substr(0, name.find('\0'));
    Stub &stub = *new (image + i * sizeof(Stub)) Stub();
    if (symbol.st_shndx == SHN_UNDEF) {
      stub.address = findImport(name);
      if (!stub.address)
        return refuse("it needs '", name, "', which the runtime lacks");
    } else if (isLoaded(symbol.st_shndx) &&
               symbol.st_value <= sections[symbol.st_shndx].sh_size) {
      char *address = image + offsets[symbol.st_shndx] + symbol.st_value;
      stub.address = reinterpret_cast<uint64_t>(address);
      if (symbol.st_info == ELF64_ST_INFO(STB_GLOBAL, STT_FUNC))
        functions.emplace(name, address);
    }
  }

  for (const Elf64_Shdr &section : sections)
    if (section.sh_type == SHT_RELA && isLoaded(section.sh_info))
      for (const Elf64_Rela &relocation :
           readArray<Elf64_Rela>(section.sh_offset, section.sh_size))
        if (AttnStatus status = relocate(image, relocation, section.sh_info))
          return status;
  return ATTN_OK;
}

LoadedObject::~LoadedObject() {
  if (image)
    munmap(image, imageBytes);
}

AttnStatus LoadedObject::load(std::string_view object) {
  auto failToMap = [] {
    return fail(ATTN_DEVICE_ERROR,
                "cannot map the kernel's host code: ", std::strerror(errno));
  };
  Linker linker(object);
  if (AttnStatus status = linker.parse())
    return status;
  if (AttnStatus status = linker.layOut())
    return status;

  imageBytes = std::rbegin(linker.segments)->end;
  void *memory = mmap(nullptr, imageBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return failToMap();
  image = static_cast<char *>(memory);
  if (AttnStatus status = linker.link(image, functions))
    return status;
  for (auto [protection, begin, end] : linker.segments)
    if (end > begin && mprotect(image + begin, end - begin, protection))
      return failToMap();
  return ATTN_OK;
}

void *LoadedObject::lookup(const std::string &name) const {
  auto found = functions.find(name);
  return found == functions.end() ? nullptr : found->second;
}
