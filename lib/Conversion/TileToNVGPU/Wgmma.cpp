//===- Wgmma.cpp - Products as warp-group instructions --------------------===//
//
// The upstream wgmma ops take their left operand only from shared memory, and
// nvgpu's also waits for its result. So this file uses the NVVM op where it
// can, and inline PTX for a left operand in registers.
//
//===----------------------------------------------------------------------===//

#include "Wgmma.h"

#include "Descriptors.h"
#include "Float8.h"
#include "Pins.h"
#include "attn/Dialect/Tile/Transforms/Launches.h"
#include "attn/Target/Instructions.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

namespace {
/// One wgmma, but for its operands.
struct Instruction {
  int64_t columns, depth;
  NVVM::WGMMATypes lhsType, rhsType;
  bool transposesLhs, transposesRhs;

  Values emit(ThreadBuilder &b, ValueRange acc, bool adds, Value lhs,
              Value rhs) const {
    using namespace NVVM;
    Type type = getStructType(acc);
    Value packed = LLVM::PoisonOp::create(b, type);
    for (auto [i, value] : llvm::enumerate(acc))
      packed = LLVM::InsertValueOp::create(b, packed, value,
                                           static_cast<int64_t>(i));
    return unpack(
        b,
        WgmmaMmaAsyncOp::create(
            b, type, packed, lhs, rhs,
            b.getAttr<MMAShapeAttr>(b.target.rowsPerGroup, columns, depth),
            lhsType, rhsType, WGMMATypes::f32,
            adds ? WGMMAScaleOut::one : WGMMAScaleOut::zero, WGMMAScaleIn::one,
            WGMMAScaleIn::one, transposesLhs ? MMALayout::col : MMALayout::row,
            transposesRhs ? MMALayout::row : MMALayout::col, nullptr));
  }

  Values emit(ThreadBuilder &b, ValueRange acc, bool adds, ArrayRef<Value> lhs,
              Value rhs) const {
    auto list = [](size_t begin, size_t size) {
      auto name = [](size_t i) { return "$" + std::to_string(i); };
      return "{" +
             llvm::join(
                 llvm::map_to_vector(llvm::seq(begin, begin + size), name),
                 ", ") +
             "}";
    };
    size_t firstInput = 2 * acc.size();
    Values inputs(lhs);
    inputs.push_back(rhs);
    std::string text = llvm::formatv(
        "wgmma.mma_async.sync.aligned.m64n{0}k{1}.f32.{2}.{3} {4}, {5}, ${6}, "
        "{7}, 1, 1{8};",
        columns, depth, stringifyEnum(lhsType), stringifyEnum(rhsType),
        list(0, acc.size()), list(firstInput, lhs.size()),
        firstInput + lhs.size(), int{adds},
        // FP8 has no operand for a transposition.
        depth != kBlockSize ? ""
        : transposesRhs     ? ", 1"
                            : ", 0");
    return emitTiedAsm(b, text, acc, inputs);
  }
};
} // namespace

static NVVM::WGMMATypes getInputType(Value operand) {
  auto slot = dyn_cast<SlotType>(operand.getType());
  Type element =
      getElementTypeOrSelf(slot ? slot.getTile() : operand.getType());
  using enum NVVM::WGMMATypes;
  if (isFloat8(element))
    return isa<Float8E5M2Type>(element) ? e5m2 : e4m3;
  return element.isBF16() ? bf16 : f16;
}

/// The narrowest product.
static constexpr int64_t kSumColumns = 8;

static SmallVector<LhsSumsOp> getSumUsers(ProductOp op) {
  SmallVector<LhsSumsOp> found;
  for (Operation *await : op->getUsers())
    for (Operation *user : await->getUsers())
      if (auto sums = dyn_cast<LhsSumsOp>(user))
        found.push_back(sums);
  return found;
}

/// Of an operand in a slot; see `getNarrowPanelColumns`.
static int64_t getPanelColumns(Value operand) {
  return getNarrowPanelColumns(operand.getDefiningOp<ReceiveOp>().getChannel());
}

/// Whether the ones can be written into the spare end of a narrow panel. The
/// exchange of the left operand then shows them to the other warps.
static bool hasOnesInPanel(ProductOp op) {
  auto lhs = op.getLhs().getDefiningOp<ReceiveOp>();
  return !op.getTransposeRhs() && getPanelColumns(op.getRhs()) && lhs &&
         lhs->getParentOp() != op.getRhs().getDefiningOp()->getParentOp() &&
         llvm::any_of(lhs.getChannel().getUsers(), llvm::IsaPred<SendOp>);
}

/// Each group does its own panel, as soon as that has arrived.
static void writeOnes(ThreadBuilder b, ProductOp op, Value offset) {
  b.setInsertionPointAfterValue(op.getRhs());
  VectorType tile = op.getRhs().getType().getTile();
  int64_t rows = tile.getDimSize(0), threads = b.target.getThreadsPerGroup();
  int64_t chunk = getPanelColumns(op.getRhs()) / kSumColumns;
  Expr ones(b, VectorType::get(kSumColumns, tile.getElementType()), 1);
  for (int64_t first = 0; first < rows; first += threads) {
    Expr row = (b.getThread() % threads + first) % rows;
    Expr start = (b.getGroup() * rows + row) * kPanelRowBytes + offset;
    buildWhen(b, b.getThread() % threads + first < rows,
              [&] { storeAt(b, start + (row % 8 ^ chunk) * 16, ones); });
  }
  publishStores(b);
}

/// Whether the ones can be further columns of the product itself, which cost a
/// third of what a product of their own does. An instruction has one distance
/// between panels, so they follow the first panel, and the other panels take a
/// second instruction.
static bool takesOnesAlong(ProductOp op) {
  Layout layout = op.getLayoutAttr().getValue();
  // Without turns, the groups' pairs of instructions get in each other's way.
  ScheduleAttr schedule = op->getParentOfType<LaunchOp>().getScheduleAttr();
  if (op.getAcc() && schedule.getRotate() && !schedule.getTurns())
    return false;
  return !op.getTransposeRhs() &&
         layout.getShape()[1] / layout.count(Unit::Warp, 1) >= kPanelColumns;
}

/// Whether zeros must stand beside the product's own accumulator.
static bool carriesSums(ProductOp op) {
  return op.getAcc() && !getSumUsers(op).empty() &&
         (takesOnesAlong(op) || hasOnesInPanel(op));
}

void Products::initialize(ThreadBuilder &b, LaunchOp launch,
                          SharedMemory &memory) {
  llvm::MapVector<Type, int64_t> rows;
  for (ProductOp op : collectOps<ProductOp>(launch))
    if (!getSumUsers(op).empty() && !hasOnesInPanel(op)) {
      int64_t &count = rows[op.getRhs().getType().getTile().getElementType()];
      count = std::max(count, takesOnesAlong(op) ? kBlockSize : kSumColumns);
    }
  if (llvm::any_of(collectOps<ProductOp>(launch), carriesSums)) {
    auto entry = OpBuilder::atBlockBegin(launch.getBody());
    auto type = VectorType::get(kSumColumns / 2, b.getF32Type());
    lastSums =
        memref::AllocaOp::create(entry, b.getLoc(), MemRefType::get({}, type));
  }
  for (auto [element, count] : rows) {
    int64_t bytes = count * kPanelRowBytes;
    ones[element] = memory.allocate(bytes, 1024);
    Expr start = b.getThread() * kChunkBytes;
    buildWhen(b, start < bytes, [&] {
      storeAt(b, start + ones[element],
              Expr(b, VectorType::get(kChunkBytes / 2, element), 1));
    });
    publishStores(b);
    NVVM::BarrierOp::create(b);
  }
}

/// ptxas serializes two instructions whose accumulators have only some
/// registers in common. So the sums keep theirs from one product to the next.
Values Products::startSums(ThreadBuilder &b, ProductOp op) const {
  if (!carriesSums(op))
    return Values(kSumColumns / 2, LLVM::PoisonOp::create(b, b.getF32Type()));
  return emitTiedAsm(
      b, "mov.b32 $0, 0; mov.b32 $1, 0; mov.b32 $2, 0; mov.b32 $3, 0;",
      b.toElements(memref::LoadOp::create(b, lastSums)));
}

/// ptxas 13.0 may give two products of one shape the same registers for their
/// left operands, even if one of those must last for the whole loop.
LogicalResult Products::recordShape(ProductOp op, int64_t columns,
                                    int64_t depth) {
  auto loop = op->getParentOfType<scf::ForOp>();
  if (!loop)
    return success();
  // A shallow operand is so small that ptxas may hold it unasked, and its one
  // instruction is like a part of any product.
  bool isHeld = loop.isDefinedOutsideOfLoop(op.getLhs()) || depth < kBlockSize;
  auto &others = heldByColumns[{loop, columns}];
  auto isTwin = [&](std::pair<int64_t, bool> other) {
    return other.second != isHeld &&
           (other.first == depth || std::min(other.first, depth) < kBlockSize);
  };
  others.emplace_back(depth, isHeld);
  if (llvm::none_of(others, isTwin))
    return success();
  return op.emitOpError("has the shape of another product in its loop, so "
                        "neither can hold its left operand in registers");
}

/// Four registers for each instruction.
static Values packLhs(ThreadBuilder &b, Value lhs, bool isShallow) {
  if (isFloat8(lhs.getType()))
    return packRows(b, lhs);
  Values packed = packRegisters(b, lhs), padded;
  if (!isShallow)
    return packed;
  for (size_t i = 0; i < packed.size(); i += 2)
    padded.append({packed[i], packed[i + 1], b.i32(0), b.i32(0)});
  return padded;
}

LogicalResult Products::lower(ThreadBuilder &b, ProductOp op) {
  if (!b.target.hasAsyncProducts())
    return op.emitOpError("must be expanded first, in a synchronous launch");
  const GroupInstruction &wgmma = b.target.getGroupInstruction();
  Layout layout = op.getLayoutAttr().getValue();
  VectorType rhsTile = op.getRhs().getType().getTile();
  int64_t depth = rhsTile.getDimSize(op.getTransposeRhs());
  int64_t columnGroups = layout.count(Unit::Warp, 1);
  Instruction instruction{layout.getShape()[1] / columnGroups,
                          wgmma.depthBits / rhsTile.getElementTypeBitWidth(),
                          getInputType(op.getLhs()),
                          getInputType(op.getRhs()),
                          op.getTransposeLhs(),
                          !op.getTransposeRhs()};
  // Zeros in registers can make up for half of a depth.
  bool isShallow = getPanelRowBytes(rhsTile) == kChunkBytes &&
                   op.getTransposeRhs() &&
                   isa<VectorType>(op.getLhs().getType());
  if ((depth % instruction.depth != 0 && !isShallow) ||
      instruction.columns > wgmma.mostColumns)
    return op.emitOpError("needs a depth that is a multiple of ")
           << instruction.depth << ", and at most " << wgmma.mostColumns
           << " columns for each group";
  if (instruction.transposesRhs && columnGroups > 1 &&
      instruction.columns > kPanelColumns &&
      instruction.columns % kPanelColumns)
    return op.emitOpError("gives each group ")
           << instruction.columns << " columns, which is not a multiple of "
           << kPanelColumns;

  Expr firstWarp = b.getGroup() * b.target.warpsPerGroup;
  Expr row = b.getOffset(layout, 0, Unit::Warp, firstWarp);
  Expr column = b.getOffset(layout, 1, Unit::Warp, firstWarp);
  SharedOperand rhs(b, channels.getOffset(b, op.getRhs()), rhsTile,
                    instruction.transposesRhs, column,
                    getPanelColumns(op.getRhs()));
  std::optional<SharedOperand> lhs;
  Values lhsRegisters;
  if (auto slot = dyn_cast<SlotType>(op.getLhs().getType()))
    lhs.emplace(b, channels.getOffset(b, op.getLhs()), slot.getTile(),
                instruction.transposesLhs, row, getPanelColumns(op.getLhs()));
  else
    lhsRegisters = pin(b, packLhs(b, op.getLhs(), isShallow));
  Values initial;
  if (op.getEarlier())
    initial = accumulators.at(op.getAcc()).first;
  else if (op.getAcc())
    initial = pin(b, b.toElements(op.getAcc()));
  else
    initial.assign(layout.count(Unit::Register),
                   LLVM::PoisonOp::create(b, b.getF32Type()));

  // Each slab of rows takes up to two instructions at each depth. The sums are
  // the last columns of the one that has them.
  struct Piece {
    Instruction instruction;
    SharedOperand rhs;
    int64_t firstColumn, columns;
    bool hasSums;
  };
  SmallVector<Piece, 2> pieces = {
      {instruction, rhs, 0, instruction.columns, false}};
  if (!getSumUsers(op).empty() && hasOnesInPanel(op)) {
    if (withOnes.insert(op.getRhs()).second)
      writeOnes(b, op, channels.getOffset(b, op.getRhs()));
    pieces.front().hasSums = true;
    pieces.front().instruction.columns += kSumColumns;
  } else if (!getSumUsers(op).empty()) {
    int64_t onesOffset = ones.lookup(rhsTile.getElementType());
    Piece sums{instruction, rhs, 0, 0, true};
    if (takesOnesAlong(op)) {
      sums.rhs.follow(b, onesOffset);
      sums.columns = pieces[0].firstColumn = kPanelColumns;
      pieces[0].instruction.columns = pieces[0].columns -= kPanelColumns;
    } else {
      sums.rhs = SharedOperand(b, b.i32(onesOffset), rhsTile, false, b.i32(0));
      sums.instruction.transposesRhs = false;
    }
    sums.instruction.columns = sums.columns + kSumColumns;
    pieces.insert(pieces.begin(), sums);
    if (pieces.back().columns == 0)
      pieces.pop_back();
  }
  for (const Piece &piece : pieces)
    if (!lhs && failed(recordShape(op, piece.instruction.columns, depth)))
      return failure();
  Values noSums = startSums(b, op);

  NVVM::WgmmaFenceAlignedOp::create(b);
  auto &[result, resultSums] = accumulators[op];
  ArrayRef<Value> lhsBlocks = lhsRegisters, rest = initial;
  while (!rest.empty()) {
    int64_t slabRow = layout.getOffset(0, Unit::Register, std::ssize(result));
    SmallVector<Values, 2> accs;
    for (const Piece &piece : pieces) {
      accs.emplace_back(rest.take_front(piece.columns / 2));
      rest = rest.drop_front(piece.columns / 2);
      if (piece.hasSums)
        accs.back().append(noSums);
    }
    for (int64_t k = 0; k < depth; k += instruction.depth) {
      for (auto [piece, acc] : llvm::zip_equal(pieces, accs)) {
        bool adds = k > 0 || (op.getAcc() && piece.columns);
        Value right = piece.rhs.getDescriptor(b, piece.firstColumn,
                                              piece.columns ? k : 0);
        acc = lhs ? piece.instruction.emit(
                        b, acc, adds, lhs->getDescriptor(b, slabRow, k), right)
                  : piece.instruction.emit(b, acc, adds,
                                           lhsBlocks.take_front(4), right);
      }
      lhsBlocks = lhsBlocks.drop_front(lhs ? 0 : 4);
    }
    for (auto [piece, acc] : llvm::zip_equal(pieces, accs)) {
      result.append(acc.begin(), acc.begin() + piece.columns / 2);
      resultSums.append(acc.begin() + piece.columns / 2, acc.end());
    }
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
  return success();
}

LogicalResult Products::lower(ThreadBuilder &b, AwaitOp op) {
  NVVM::WgmmaWaitGroupSyncOp::create(b, op.getPending());
  auto &[result, sums] = accumulators.at(op.getFuture());
  if (!sums.empty()) {
    // Each of a thread's rows has its sum twice.
    Values twice = pin(b, sums), once;
    if (carriesSums(op.getFuture().getDefiningOp<ProductOp>()))
      memref::StoreOp::create(
          b, b.fromElements(ArrayRef(twice).take_front(kSumColumns / 2)),
          lastSums);
    for (size_t i = 0; i < twice.size(); i += 2)
      once.push_back(twice[i]);
    for (LhsSumsOp user :
         getSumUsers(op.getFuture().getDefiningOp<ProductOp>()))
      user.replaceAllUsesWith(b.fromElements(once));
  }
  op.replaceAllUsesWith(b.fromElements(pin(b, result)));
  return success();
}
