//===- TileAttrs.cpp - Schedules and layouts ------------------------------===//

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::attn::tile;

#define GET_ATTRDEF_CLASSES
#include "attn/Dialect/Tile/IR/TileAttrs.cpp.inc"

void TileDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "attn/Dialect/Tile/IR/TileAttrs.cpp.inc"
      >();
}

//===----------------------------------------------------------------------===//
// ScheduleAttr
//===----------------------------------------------------------------------===//

LogicalResult ScheduleAttr::verify(
    function_ref<InFlightDiagnostic()> emitError, int64_t rows, int64_t columns,
    int64_t depthMultiple, bool, int64_t setKib, bool synchronous,
    int64_t groups, int64_t stages, int64_t exchangeStages, int64_t prefetched,
    int64_t inRegisters, int64_t rotate, bool, int64_t storePanels, bool, bool,
    int64_t lead, int64_t loaderRegisters, int64_t leastReach,
    int64_t unbuffered, int64_t blocks, bool folds) {
  struct Field {
    StringRef name;
    int64_t value, least, most, multiple = 1;
  };
  for (const Field &field :
       {Field{"rows", rows, 16, 2048, 16},
        Field{"columns", columns, 16, 2048, 16},
        Field{"depth_multiple", depthMultiple, 8, 256, 8},
        Field{"set_kib", setKib, 1, 1 << 30},
        Field{"groups", groups, 1, synchronous ? 16 : 4},
        Field{"stages", stages, 1, synchronous ? 2 : 8},
        Field{"exchange_stages", exchangeStages, 1, 8},
        Field{"rotate", rotate, 0, 8}, Field{"prefetched", prefetched, 0, 8},
        Field{"in_registers", inRegisters, 0, 8},
        Field{"store_panels", storePanels, 0, 8}, Field{"lead", lead, 0, 8},
        Field{"loader_registers", loaderRegisters, 24, 128, 8},
        Field{"least_reach", leastReach, 0, 1 << 16},
        Field{"unbuffered", unbuffered, 0, 8}, Field{"blocks", blocks, 1, 4}}) {
    if (field.value < field.least || field.value > field.most)
      return emitError() << "'" << field.name << "' is " << field.value
                         << ", but must lie between " << field.least << " and "
                         << field.most;
    if (field.value % field.multiple != 0)
      return emitError() << "'" << field.name << "' is " << field.value
                         << ", but must be a multiple of " << field.multiple;
  }
  if (folds && synchronous)
    return emitError() << "'folds' needs a schedule that is not synchronous";
  return success();
}

//===----------------------------------------------------------------------===//
// LayoutAttr
//===----------------------------------------------------------------------===//

static constexpr StringLiteral kUnitNames[] = {"reg", "lane", "warp"};

static ParseResult parseDigit(AsmParser &parser, Digit &digit) {
  constexpr int64_t kLargest = 1 << 12;
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseInteger(digit.size) || parser.parseKeyword(&name) ||
      parser.parseInteger(digit.stride))
    return failure();
  const StringLiteral *unit = llvm::find(kUnitNames, name);
  if (unit == std::end(kUnitNames))
    return parser.emitError(loc, "expected 'reg', 'lane' or 'warp'");
  if (std::min(digit.size, digit.stride) < 1 ||
      std::max(digit.size, digit.stride) > kLargest)
    return parser.emitError(loc, "size and stride must lie between 1 and ")
           << kLargest;
  digit.unit = static_cast<Unit>(unit - std::begin(kUnitNames));
  return success();
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<Layout::Digits> dimensions;
  auto parseDimension = [&] {
    Layout::Digits &digits = dimensions.emplace_back();
    return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
      return parseDigit(parser, digits.emplace_back());
    });
  };
  if (parser.parseLess() || parser.parseCommaSeparatedList(parseDimension) ||
      parser.parseGreater())
    return {};
  Layout layout(dimensions);
  if (!layout.hasDenseRegisters()) {
    parser.emitError(loc, "registers must be numbered without gaps or overlap");
    return {};
  }
  return get(parser.getContext(), layout);
}

void LayoutAttr::print(AsmPrinter &printer) const {
  const Layout &layout = getValue();
  printer << '<';
  llvm::interleaveComma(llvm::seq(layout.getRank()), printer, [&](int64_t dim) {
    printer << '[';
    llvm::interleaveComma(layout.getDigits(dim), printer, [&](Digit digit) {
      printer << digit.size << ' ' << kUnitNames[static_cast<int>(digit.unit)]
              << ' ' << digit.stride;
    });
    printer << ']';
  });
  printer << '>';
}
