//===- SharedTiles.cpp - Tiles that warps read and write on chip ----------===//

#include "SharedTiles.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include <numeric>

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

/// One word of each bank.
static constexpr int64_t kLineBytes = 128;

int64_t tile::countBuffers(Value channel, const Target &target) {
  int64_t stages = cast<ChannelType>(channel.getType()).getStages();
  bool countsRegisters =
      stages > 1 && !target.getWarpInstructions().hasAsyncCopies &&
      llvm::any_of(channel.getUsers(), llvm::IsaPred<FetchOp>);
  return stages - countsRegisters;
}

Layout tile::transpose(const Layout &layout) {
  return Layout({Layout::Digits(layout.getDigits(1)),
                 Layout::Digits(layout.getDigits(0))});
}

static int64_t getElementBytes(const SharedTile &tile) {
  return llvm::divideCeilSigned(tile.type.getElementTypeBitWidth(), 8);
}

int64_t SharedTile::getBytes() const {
  int64_t gaps = padded ? type.getDimSize(transposed) * kRunBytes : 0;
  return llvm::divideCeilSigned(type.getNumElements() * getElementBytes(*this) +
                                    gaps,
                                kLineBytes) *
         kLineBytes;
}

/// `layout` in terms of the rows and columns of memory.
static Layout orient(const SharedTile &tile, const Layout &layout) {
  if (layout.getRank() == 1)
    return Layout({Layout::Digits(), Layout::Digits(layout.getDigits(0))});
  return tile.transposed ? transpose(layout) : layout;
}

/// The byte at `place` plus what register `reg` adds, in an oriented layout. As
/// much of that as can be stays a constant, so that few addresses are live.
static Expr locate(const SharedTile &tile, const Layout &layout,
                   std::array<Expr, 2> place, int64_t reg) {
  int64_t bytes = getElementBytes(tile);
  int64_t rowBytes = layout.getShape()[1] * bytes;
  int64_t down = layout.getOffset(0, Unit::Register, reg);
  int64_t across = layout.getOffset(1, Unit::Register, reg) * bytes;
  if (tile.padded) {
    int64_t pitch = rowBytes + kRunBytes;
    return place[0] * pitch + place[1] * bytes + tile.offset +
           (down * pitch + across);
  }

  constexpr int64_t kPeriod = kLineBytes / kRunBytes;
  int64_t width = std::gcd(rowBytes, kLineBytes);
  int64_t panelBytes = layout.getShape()[0] * width;
  // The rows after which the permutation repeats.
  int64_t period =
      tile.transposed ? kPeriod * kPeriod * kLineBytes / width : kPeriod;
  Expr rowStart = (place[0] + down % period) * width;
  Expr column = place[1] * bytes + across % width;
  Expr line = rowStart / kLineBytes;
  Expr inPanel =
      tile.transposed
          ? (rowStart + column % width) ^
                ((line ^ line / kPeriod) % kPeriod * kRunBytes)
          : ((column % width) ^
             (line % std::max<int64_t>(width / kRunBytes, 1) * kRunBytes)) +
                rowStart;
  return column / width * panelBytes + inPanel + tile.offset +
         (across / width * panelBytes + (down - down % period) * width);
}

static Value viewRun(ThreadBuilder &b, const SharedTile &tile,
                     const Layout &layout, std::array<Expr, 2> place,
                     int64_t reg, int64_t length) {
  auto getType = [&](int64_t size, Type element) {
    return MemRefType::get(
        size, element, AffineMap(),
        b.getAttr<gpu::AddressSpaceAttr>(gpu::AddressSpace::Workgroup));
  };
  Value shift = locate(tile, layout, place, reg).toIndex();
  Value memory = SharedMemoryOp::create(b, getType(0, b.getI8Type()));
  return memref::ViewOp::create(b, getType(length, tile.type.getElementType()),
                                memory, shift, ValueRange());
}

Value SharedTile::getRun(ThreadBuilder &b, const Layout &given, int64_t reg,
                         int64_t length) const {
  Layout layout = orient(*this, given);
  return viewRun(b, *this, layout,
                 {b.getOrigin(layout, 0), b.getOrigin(layout, 1)}, reg, length);
}

/// The registers that hold the longest run of memory around `reg`, in order.
static SmallVector<int64_t> findRun(const SharedTile &tile,
                                    const Layout &layout, int64_t reg) {
  Layout oriented = orient(tile, layout);
  ArrayRef<Digit> digits = oriented.getDigits(1);
  if (digits.empty() || digits.back().unit != Unit::Register)
    return {reg};
  auto [size, unit, stride] = digits.back();
  int64_t length = std::gcd(size, kRunBytes / getElementBytes(tile));
  int64_t first = reg - reg / stride % length * stride;
  return llvm::map_to_vector(llvm::seq(length),
                             [&](int64_t i) { return first + i * stride; });
}

void SharedTile::write(ThreadBuilder &b, const Layout &layout,
                       ValueRange elements) const {
  for (int64_t reg = 0; reg < std::ssize(elements); ++reg) {
    SmallVector<int64_t> run = findRun(*this, layout, reg);
    if (run.front() != reg)
      continue;
    Value values = b.fromElements(
        llvm::map_to_vector(run, [&](int64_t i) { return elements[i]; }));
    Value memory = getRun(b, layout, reg, std::ssize(run));
    vector::StoreOp::create(b, values, memory, Expr::index(b, 0),
                            /*nontemporal=*/false,
                            llvm::Align(run.size() * getElementBytes(*this)));
  }
}

/// Whether `load` can fill each batch of registers of an oriented layout: what
/// it takes from one run must be neighbours in memory, and aligned.
static bool canServe(const MatrixLoad &load, const Layout &layout) {
  const Layout &runs = load.runs;
  int64_t batch = runs.count(Unit::Register), length = runs.getShape()[1];
  auto follows = [&](Unit unit, int64_t number) {
    int64_t position = runs.getOffset(1, unit, number), first = number;
    for (const Digit &digit : runs.getDigits(1))
      if (digit.unit == unit)
        first -= number / digit.stride % digit.size * digit.stride;
    auto get = [&](int64_t dim, int64_t n) {
      return layout.getOffset(dim, unit, n);
    };
    return get(0, number) == get(0, first) && get(1, first) % length == 0 &&
           get(1, number) == get(1, first) + position;
  };
  // All batches must have the same shape, too.
  auto repeats = [&](int64_t dim, int64_t reg) {
    auto get = [&](int64_t n) {
      return layout.getOffset(dim, Unit::Register, n);
    };
    return get(reg) == get(reg - reg % batch) + get(reg % batch);
  };
  return layout.count(Unit::Register) % batch == 0 &&
         llvm::all_of(
             llvm::seq(runs.count(Unit::Lane)),
             [&](int64_t lane) { return follows(Unit::Lane, lane); }) &&
         llvm::all_of(llvm::seq(layout.count(Unit::Register)),
                      [&](int64_t reg) {
                        return follows(Unit::Register, reg) &&
                               repeats(0, reg) && repeats(1, reg);
                      });
}

ShareReader::ShareReader(ThreadBuilder &b, const SharedTile &tile,
                         const Layout &layout)
    : b(b), tile(tile), layout(layout), elements(layout.count(Unit::Register)) {
  for (const MatrixLoad &load : b.target.getWarpInstructions().loads)
    if (!matrixLoad && load.bits == tile.type.getElementTypeBitWidth() &&
        canServe(load, orient(tile, layout)))
      matrixLoad = &load;
}

Value ShareReader::operator[](int64_t reg) {
  if (!elements[reg])
    matrixLoad ? loadMatrix(reg) : loadRun(reg);
  return elements[reg];
}

void ShareReader::loadRun(int64_t reg) {
  SmallVector<int64_t> run = findRun(tile, layout, reg);
  Value memory = tile.getRun(b, layout, run.front(), std::ssize(run));
  Value values = vector::LoadOp::create(
      b, VectorType::get(std::ssize(run), tile.type.getElementType()), memory,
      Expr::index(b, 0), /*nontemporal=*/false,
      llvm::Align(run.size() * getElementBytes(tile)));
  for (auto [i, value] : llvm::zip_equal(run, b.toElements(values)))
    elements[i] = value;
}

void ShareReader::loadMatrix(int64_t reg) {
  const Layout &runs = matrixLoad->runs;
  Layout oriented = orient(tile, layout);
  // The lane or register that gets the first element of this lane's run.
  auto getReceiver = [&](Unit unit) {
    Expr number = b.i32(0), rest = b.getLane();
    for (const Digit &digit : llvm::reverse(runs.getDigits(0))) {
      if (digit.unit == unit)
        number = rest % digit.size * digit.stride + number;
      rest = rest / digit.size;
    }
    return number;
  };
  auto getPlace = [&](int64_t dim) {
    Expr place = b.getOffset(oriented, dim, Unit::Warp, b.getWarp());
    for (Unit unit : {Unit::Lane, Unit::Register})
      place = place + b.getOffset(oriented, dim, unit, getReceiver(unit));
    return place;
  };
  int64_t batch = runs.count(Unit::Register), first = reg - reg % batch;
  Value run = viewRun(b, tile, oriented, {getPlace(0), getPlace(1)}, first,
                      runs.getShape()[1]);
  Value values = LoadMatrixOp::create(
      b, VectorType::get(batch, tile.type.getElementType()), run,
      matrixLoad->transposed);
  llvm::copy(b.toElements(values), elements.begin() + first);
}
