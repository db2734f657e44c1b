//===- SharedMemory.cpp - Tiles in shared memory --------------------------===//

#include "SharedMemory.h"

#include "Float8.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::attn;
using namespace mlir::attn::tile;

int64_t tile::getPanelRowBytes(VectorType tile) {
  if (tile.getRank() == 1)
    return 0;
  if (!isFloat8(tile) &&
      tile.getDimSize(1) * tile.getElementTypeBitWidth() == kChunkBytes * 8)
    return kChunkBytes;
  constexpr int64_t kHalf = kPanelRowBytes / 2;
  return isFloat8(tile) && tile.getDimSize(1) <= kHalf ? kHalf : kPanelRowBytes;
}

int64_t tile::getSharedBytes(Type payload) {
  if (auto scalars = dyn_cast<TupleType>(payload))
    return static_cast<int64_t>(scalars.size() * sizeof(int32_t));
  auto tile = cast<VectorType>(payload);
  if (tile.getRank() == 1)
    return tile.getNumElements() * tile.getElementTypeBitWidth() / 8;
  int64_t rowBytes = getPanelRowBytes(tile);
  return llvm::divideCeilSigned(
             tile.getDimSize(1) * tile.getElementTypeBitWidth() / 8, rowBytes) *
         tile.getDimSize(0) * rowBytes;
}

int64_t SharedMemory::allocate(int64_t bytes, int64_t alignment) {
  int64_t offset = llvm::divideCeilSigned(used, alignment) * alignment;
  used = offset + bytes;
  return offset;
}

static MemRefType getSharedType(ArrayRef<int64_t> shape, Type element) {
  return MemRefType::get(
      shape, element, AffineMap(),
      gpu::AddressSpaceAttr::get(element.getContext(),
                                 gpu::AddressSpace::Workgroup));
}

static Value getMemory(ThreadBuilder &b) {
  return SharedMemoryOp::create(b, getSharedType({0}, b.getI8Type()));
}

Value SharedMemory::view(ThreadBuilder &b, Value offset,
                         ArrayRef<int64_t> shape, Type element) {
  Value shift = b(offset).toIndex();
  return memref::ViewOp::create(b, getSharedType(shape, element), getMemory(b),
                                shift, ValueRange());
}

Expr SharedMemory::getAddress(ThreadBuilder &b, Value offset) {
  Value base = memref::ExtractAlignedPointerAsIndexOp::create(b, getMemory(b));
  return b(base).toI32() + offset;
}

std::pair<Value, Value> tile::getCopyOperands(ThreadBuilder &b, LaunchOp launch,
                                              Value buffer,
                                              ArrayRef<int64_t> box,
                                              int64_t rowBytes, Value offset) {
  SmallVector<int64_t> shape(box);
  if (rowBytes)
    shape.back() =
        rowBytes * 8 / getElementTypeOrSelf(buffer).getIntOrFloatBitWidth();
  OpBuilder host(launch);
  int64_t swizzle = rowBytes > kChunkBytes ? rowBytes : 0;
  Value map = TensorMapOp::create(host, b.getLoc(), b.getType<TensorMapType>(),
                                  buffer, shape, swizzle);

  Value panel =
      SharedMemory::view(b, offset, shape, getElementTypeOrSelf(buffer));
  using namespace nvgpu;
  Type type = b.getType<TensorMapDescriptorType>(
      cast<MemRefType>(panel.getType()),
      swizzle == kPanelRowBytes ? TensorMapSwizzleKind::SWIZZLE_128B
      : swizzle                 ? TensorMapSwizzleKind::SWIZZLE_64B
                                : TensorMapSwizzleKind::SWIZZLE_NONE,
      TensorMapL2PromoKind::L2PROMO_128B, TensorMapOOBKind::OOB_ZERO,
      TensorMapInterleaveKind::INTERLEAVE_NONE);
  return {UnrealizedConversionCastOp::create(b, type, map).getResult(0), panel};
}

Values tile::getCopyCoordinates(ThreadBuilder &b, ValueRange indices,
                                int64_t column) {
  Values coordinates = {(b(indices.back()) + column).toIndex()};
  for (Value index : llvm::reverse(indices.drop_back()))
    coordinates.push_back(b(index).toIndex());
  return coordinates;
}

Value SharedMemory::toPointer(ThreadBuilder &b, Value address) {
  auto type = b.getType<LLVM::LLVMPointerType>(
      static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
  return LLVM::IntToPtrOp::create(b, type, address);
}

Value tile::getBlockPointer(ThreadBuilder &b, Expr offset, int64_t rows,
                            Expr row, Expr column) {
  Expr lane = b.getLane();
  // With the column's chunk applied last, all blocks share one register.
  Expr first = SharedMemory::getAddress(b, offset) +
               ((row + lane % kBlockSize) * kPanelRowBytes +
                ((lane / kBlockSize) ^ (lane % 8)) * 16);
  Expr address = (first ^ (column % kPanelColumns * 2)) +
                 column / kPanelColumns * (rows * kPanelRowBytes);
  return SharedMemory::toPointer(b, address);
}

static NVVM::LdStMatrixShapeAttr getMatrixShape(ThreadBuilder &b) {
  return b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8);
}

Values tile::loadBlock(ThreadBuilder &b, Value pointer) {
  SmallVector<Type> types(4, b.getI32Type());
  Value block = NVVM::LdMatrixOp::create(
      b, LLVM::LLVMStructType::getLiteral(b.getContext(), types), pointer,
      types.size(), NVVM::MMALayout::row, getMatrixShape(b),
      NVVM::LdStMatrixEltType::B16);
  Values registers;
  for (int64_t i : llvm::seq<int64_t>(4))
    registers.push_back(LLVM::ExtractValueOp::create(b, block, i));
  return registers;
}

void tile::storeBlock(ThreadBuilder &b, Value pointer, ValueRange registers) {
  NVVM::StMatrixOp::create(b, pointer, registers, NVVM::MMALayout::row,
                           getMatrixShape(b), NVVM::LdStMatrixEltType::B16);
}

void tile::storeAt(ThreadBuilder &b, Expr offset, Value value) {
  LLVM::StoreOp::create(
      b, value,
      SharedMemory::toPointer(b, SharedMemory::getAddress(b, offset)));
}

void tile::storeNarrowBlock(ThreadBuilder &b, Expr offset, int64_t column,
                            ValueRange pairs) {
  constexpr int64_t kRowBytes = kPanelRowBytes / 2;
  Expr lane = b.getLane(), row = lane / 4;
  Expr first = SharedMemory::getAddress(b, offset) +
               (row * kRowBytes + row / 2 * 16 + lane % 4 * 2);
  for (int64_t i = 0; i < std::ssize(pairs); ++i)
    LLVM::StoreOp::create(
        b, pairs[i],
        SharedMemory::toPointer(b, (first ^ column) +
                                       (i % 2 * 8 * kRowBytes + i / 2 * 8)));
}

/// Where an element of a tile of FP8 lies.
static Expr getByteAddress(ThreadBuilder &b, VectorType tile, Expr offset,
                           Expr row, Expr column) {
  int64_t rowBytes = getPanelRowBytes(tile);
  Expr place = row * rowBytes + column % rowBytes;
  return SharedMemory::getAddress(b, offset) +
         (place ^ ((place >> 3) & (rowBytes - 16))) +
         column / rowBytes * (tile.getDimSize(0) * rowBytes);
}

void tile::storeTransposed(ThreadBuilder &b, Value share, const Layout &layout,
                           VectorType tile, Expr offset) {
  int64_t rowBytes = getPanelRowBytes(tile);
  Expr row = b.getOffset(layout, 1, Unit::Warp, b.getWarp()) + b.getLane();
  Expr firstColumn = b.getOffset(layout, 0, Unit::Warp, b.getWarp());
  Values registers = packColumns(b, share);
  for (int64_t i = 0; i < std::ssize(registers); i += 4) {
    Expr column = firstColumn + layout.getOffset(0, Unit::Register, 4 * i);
    Expr address = getByteAddress(b, tile, offset, row, column) +
                   layout.getOffset(1, Unit::Register, 4 * i) * rowBytes;
    NVVM::StMatrixOp::create(
        b, SharedMemory::toPointer(b, address), ArrayRef(registers).slice(i, 4),
        NVVM::MMALayout::col, getMatrixShape(b), NVVM::LdStMatrixEltType::B16);
  }
}

void tile::storeRows(ThreadBuilder &b, Value share, const Layout &layout,
                     VectorType tile, Expr offset) {
  Expr lane = b.getLane();
  Expr row = b.getOrigin(layout, 0) + lane % 2 * 8;
  Expr column =
      b.getOffset(layout, 1, Unit::Warp, b.getWarp()) + lane / 2 % 2 * 4;
  for (auto [i, word] : llvm::enumerate(gatherWords(b, share))) {
    auto reg = static_cast<int64_t>(4 * i);
    Expr address = getByteAddress(
        b, tile, offset, row + layout.getOffset(0, Unit::Register, reg),
        column + layout.getOffset(1, Unit::Register, reg));
    LLVM::StoreOp::create(b, word, SharedMemory::toPointer(b, address));
  }
}

Values tile::packRegisters(ThreadBuilder &b, Value vector) {
  auto type = cast<VectorType>(vector.getType());
  Type pair = b.getIntegerType(2 * type.getElementTypeBitWidth());
  return b.toElements(b.createOrFold<vector::BitCastOp>(
      VectorType::get(type.getNumElements() / 2, pair), vector));
}

void tile::synchronizeWarp(ThreadBuilder &b) {
  NVVM::SyncWarpOp::create(b, b.i32(-1));
}

void tile::publishStores(ThreadBuilder &b) {
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      b.getAttr<NVVM::SharedSpaceAttr>(NVVM::SharedSpace::shared_cta));
  synchronizeWarp(b);
}
