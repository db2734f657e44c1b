//===- Npy.cpp - NumPy's file format --------------------------------------===//

#include "Npy.h"

#include "attn/Dialect/Attn/Transforms/MaskSummary.h"
#include "mlir/IR/Builders.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::attn;
using llvm::createStringError;
using llvm::formatv;
namespace endian = llvm::support::endian;

static constexpr StringLiteral kMagic = "\x93NUMPY";

namespace {
struct Header {
  /// As in "<f4": the byte order, the kind and the width.
  StringRef descriptor;
  std::optional<bool> isFortranOrder;
  std::optional<SmallVector<int64_t>> shape;
};

/// Reads the Python literal that heads a file.
class HeaderParser {
public:
  explicit HeaderParser(StringRef text) : text(text) {}

  llvm::Expected<Header> parse();

private:
  bool accept(StringRef token) {
    text = text.ltrim();
    return text.consume_front(token);
  }
  /// Empty on failure.
  StringRef parseString();
  bool parseShape(SmallVector<int64_t> &shape);
  bool parseEntry(Header &header);

  StringRef text;
};
} // namespace

StringRef HeaderParser::parseString() {
  for (StringRef quote : {"'", "\""}) {
    if (!accept(quote))
      continue;
    StringRef content;
    std::tie(content, text) = text.split(quote);
    return content;
  }
  return {};
}

bool HeaderParser::parseShape(SmallVector<int64_t> &shape) {
  if (!accept("("))
    return false;
  while (!accept(")")) {
    int64_t size = 0;
    if (text.consumeInteger(10, size) || size < 0 ||
        shape.size() == kMaxNpyRank)
      return false;
    shape.push_back(size);
    accept("L"); // Python 2's long integers.
    accept(",");
  }
  return true;
}

bool HeaderParser::parseEntry(Header &header) {
  StringRef key = parseString();
  if (!accept(":"))
    return false;
  if (key == "descr") {
    // A list describes records.
    header.descriptor = accept("[") ? "record" : parseString();
    return header.descriptor != "record";
  }
  if (key == "fortran_order") {
    header.isFortranOrder = accept("True");
    return *header.isFortranOrder || accept("False");
  }
  return key == "shape" && parseShape(header.shape.emplace());
}

llvm::Expected<Header> HeaderParser::parse() {
  Header header;
  bool isValid = accept("{");
  while (isValid && !accept("}")) {
    isValid = parseEntry(header);
    accept(",");
  }
  if (header.descriptor == "record")
    return createStringError("holds records, not numbers");
  if (!isValid || header.descriptor.empty() || !header.isFortranOrder ||
      !header.shape)
    return createStringError("has a malformed header");
  return header;
}

/// Removes the header from the front of `bytes`.
static llvm::Expected<Header> consumeHeader(StringRef &bytes) {
  if (bytes.starts_with("PK"))
    return createStringError("is a zip archive (.npz), not a .npy file");
  if (!bytes.consume_front(kMagic) || bytes.size() < 6)
    return createStringError("is not a .npy file");
  unsigned version = static_cast<uint8_t>(bytes[0]);
  if (version < 1 || version > 3)
    return createStringError(
        formatv("has format {0}, but only 1 to 3 are known", version));
  size_t length = version == 1 ? endian::read16le(bytes.data() + 2)
                               : endian::read32le(bytes.data() + 2);
  bytes = bytes.drop_front(version == 1 ? 4 : 6);
  if (bytes.size() < length)
    return createStringError("is cut short in its header");
  HeaderParser parser(bytes.take_front(length));
  bytes = bytes.drop_front(length);
  return parser.parse();
}

/// NumPy's name for a type, less the byte order; empty if it has none.
static std::string getTypeCode(Type type) {
  if (type.isInteger(1))
    return "b1";
  if (type.isIndex())
    return "i8";
  std::string width = std::to_string(type.getIntOrFloatBitWidth() / 8);
  if (type.isInteger())
    return (isUnsigned(type) ? "u" : "i") + width;
  return type.isF16() || type.isF32() || type.isF64() ? "f" + width : "";
}

/// Null if the code is unknown.
static Type parseTypeCode(StringRef code, Type wanted) {
  // ml_dtypes saves its bfloat16 as two opaque bytes.
  if (code == "V2" && wanted.isBF16())
    return wanted;
  Builder b(wanted.getContext());
  SmallVector<Type> known = {b.getI1Type(), b.getF16Type(), b.getF32Type(),
                             b.getF64Type()};
  for (unsigned width : {8, 16, 32, 64})
    known.append({b.getIntegerType(width), b.getIntegerType(width, false)});
  const Type *found = llvm::find_if(
      known, [&](Type type) { return getTypeCode(type) == code; });
  return found == known.end() ? Type() : *found;
}

/// Where the element at a row-major `index` lies in column-major order.
static int64_t transposeIndex(int64_t index, ArrayRef<int64_t> shape) {
  int64_t position = 0;
  for (int64_t size : llvm::reverse(shape)) {
    position = position * size + index % size;
    index /= size;
  }
  return position;
}

llvm::Expected<Array> mlir::attn::readNpy(StringRef bytes, Type element) {
  llvm::Expected<Header> header = consumeHeader(bytes);
  if (!header)
    return header.takeError();
  Type stored = parseTypeCode(header->descriptor.ltrim("<>|="), element);
  if (!stored)
    return createStringError(
        formatv("has dtype '{0}', which cannot be read as {1}",
                header->descriptor, element));

  uint64_t width = llvm::divideCeil(stored.getIntOrFloatBitWidth(), 8);
  uint64_t needed = width;
  for (uint64_t size : *header->shape)
    needed = llvm::SaturatingMultiply(needed, size);
  if (bytes.size() != needed)
    return createStringError(
        formatv("has {0} bytes of data, but its header says {1}", bytes.size(),
                needed));

  llvm::Expected<Array> array = Array::create(*header->shape, stored);
  if (!array)
    return array;
  char *next = array->getBytes().data();
  for (int64_t i = 0, count = array->size(); i < count; ++i) {
    int64_t from =
        *header->isFortranOrder ? transposeIndex(i, *header->shape) : i;
    StringRef item = bytes.substr(from * width, width);
    next = header->descriptor.starts_with(">")
               ? std::reverse_copy(item.begin(), item.end(), next)
               : std::copy(item.begin(), item.end(), next);
  }
  return array->convertTo(element);
}

llvm::Expected<std::string> mlir::attn::writeNpy(const Array &array) {
  std::string code = getTypeCode(array.getElementType());
  if (code.empty()) {
    llvm::Expected<Array> wide =
        array.convertTo(Float32Type::get(array.getType().getContext()));
    return wide ? writeNpy(*wide) : wide.takeError();
  }

  std::string header =
      "{'descr': '<" + code + "', 'fortran_order': False, 'shape': (";
  for (int64_t size : array.getType().getShape())
    header += std::to_string(size) + ",";
  header += ")}";
  // The data starts at a multiple of 64 bytes.
  std::string prefix = kMagic.str() + std::string("\1\0\0\0", 4);
  header.resize(llvm::alignTo(prefix.size() + header.size() + 1, 64) -
                    prefix.size(),
                ' ');
  header.back() = '\n';
  endian::write16le(&prefix[prefix.size() - 2], header.size());
  ArrayRef<char> data = array.getBytes();
  return prefix + header + std::string(data.begin(), data.end());
}
