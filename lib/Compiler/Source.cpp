//===- Source.cpp - Prepares IR text for the parser -----------------------===//

#include "attn/Compiler/Source.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/ConvertUTF.h"

using namespace mlir;
using namespace mlir::attn;
using llvm::createStringError;

namespace {
/// Of some text, with the aliases in it written out.
struct Extent {
  size_t depth = 0, bytes = 0;
};

/// Measures text without parsing it, and without recursion.
class Scanner {
public:
  explicit Scanner(StringRef text) : rest(text) {}

  /// Stops where a limit is passed, and says which; empty if none is.
  std::string scan();

  StringRef rest;

private:
  StringRef takeToken();
  void visit(StringRef token);
  void visitAlias(StringRef name);
  /// Ends a run of operators.
  void endExpression();
  void endLine();

  /// The open brackets, and the operators since the latest one.
  SmallVector<char> open;
  llvm::StringMap<Extent> aliases;
  /// The alias that the current line defines, if any.
  StringRef alias;
  Extent line;
};
} // namespace

static constexpr char kOperator = '+';

StringRef Scanner::takeToken() {
  size_t size = 1;
  if (rest.starts_with("//")) {
    size = rest.find_first_of("\r\n");
  } else if (rest.starts_with("->") || rest.starts_with("<=")) {
    size = 2;
  } else if (rest.front() == '"') {
    while (size < rest.size() && rest[size] != '"' && rest[size] != '\n')
      size += rest[size] == '\\' ? 2 : 1;
    ++size;
  } else if (llvm::isAlnum(rest.front()) ||
             StringRef("#!").contains(rest.front())) {
    size = rest.find_if_not(
        [](char c) { return llvm::isAlnum(c) || StringRef("_$.").contains(c); },
        1);
  }
  StringRef token = rest.take_front(size);
  rest = rest.drop_front(token.size());
  return token;
}

void Scanner::endExpression() {
  while (!open.empty() && open.back() == kOperator)
    open.pop_back();
}

void Scanner::endLine() {
  if (!alias.empty())
    aliases[std::exchange(alias, {})] = line;
  line = {};
}

void Scanner::visitAlias(StringRef name) {
  if (open.empty() && rest.ltrim().starts_with("=")) {
    endLine();
    alias = name;
    return;
  }
  Extent used = aliases.lookup(name);
  line.depth = std::max(line.depth, open.size() + used.depth);
  if (!alias.empty())
    line.bytes += used.bytes;
}

void Scanner::visit(StringRef token) {
  char first = token.front();
  if (first == '#' || first == '!') {
    visitAlias(token);
  } else if (llvm::is_contained<StringRef>(
                 {"+", "-", "*", "mod", "floordiv", "ceildiv"}, token)) {
    open.push_back(kOperator);
  } else if (token.size() > 1) {
    return;
  } else if (StringRef("([{<").contains(first)) {
    open.push_back(first);
  } else if (StringRef(")]}>").contains(first)) {
    endExpression();
    if (!open.empty() && (first != '>' || open.back() == '<'))
      open.pop_back();
  } else if (StringRef(",=:%\n").contains(first)) {
    endExpression();
    if (first == '\n' && open.empty())
      endLine();
  }
}

std::string Scanner::scan() {
  while (!rest.empty()) {
    StringRef token = takeToken();
    visit(token);
    line.depth = std::max(line.depth, open.size());
    line.bytes += token.size();
    if (line.depth > kMaxNesting)
      return "nesting is deeper than the limit of " + llvm::utostr(kMaxNesting);
    if (line.bytes > kMaxSourceBytes)
      return "an alias stands for more than the limit of " +
             llvm::utostr(kMaxSourceBytes >> 20) + " MiB";
  }
  return {};
}

llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>>
mlir::attn::prepareSource(StringRef text, StringRef name) {
  if (text.size() > kMaxSourceBytes)
    return createStringError(name + ": larger than the limit of " +
                             Twine(kMaxSourceBytes >> 20) + " MiB");
  std::string converted;
  if (ArrayRef bytes(text.data(), text.size());
      llvm::hasUTF16ByteOrderMark(bytes)) {
    // The conversion reads aligned words.
    std::string aligned = text.str();
    if (!llvm::convertUTF16ToUTF8String(
            ArrayRef(aligned.data(), aligned.size()), converted))
      return createStringError(name + ": starts as UTF-16, but is not");
    text = converted;
  }
  text.consume_front("\xEF\xBB\xBF");

  bool isBytecode = text.starts_with("ML\xEFR");
  Scanner scanner(isBytecode ? "" : text);
  if (std::string problem = scanner.scan(); !problem.empty()) {
    StringRef before = text.drop_back(scanner.rest.size());
    size_t column = before.size() - (before.rfind('\n') + 1);
    return createStringError(name + ":" + Twine(before.count('\n') + 1) + ":" +
                             Twine(column) + ": " + problem);
  }
  std::unique_ptr<llvm::MemoryBuffer> copy =
      llvm::MemoryBuffer::getMemBufferCopy(text, name);
  if (!copy)
    return createStringError(name + ": no memory to hold it");
  return copy;
}
