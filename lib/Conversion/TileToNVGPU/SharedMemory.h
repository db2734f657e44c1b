//===- SharedMemory.h - Tiles in shared memory ------------------*- C++ -*-===//
//
// A 2-D tile is cut into panels whose rows are 128 bytes long. Within a panel,
// the 16-byte chunk c of row r lies at `128 r + 16 (c ^ r % 8)`. The copy
// engine, the matrix unit and ldmatrix all read that without bank conflicts,
// along either dimension. A 1-D tile lies in order.
//
// Narrow tiles of FP8 have rows of 64 bytes, swizzled by `r / 2 % 4`.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_SHAREDMEMORY_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_SHAREDMEMORY_H

#include "attn/Dialect/Tile/Transforms/ThreadCode.h"
#include "mlir/Dialect/NVGPU/IR/NVGPUDialect.h"

namespace mlir::attn::tile {

constexpr int64_t kPanelRowBytes = 128;
/// What a swizzle keeps together, and one copy or access moves at most.
constexpr int64_t kChunkBytes = 16;
/// Of 16-bit elements.
constexpr int64_t kPanelColumns = 64;
/// A matrix instruction's depth, and the side of the block that one ldmatrix
/// or stmatrix moves for a warp.
constexpr int64_t kBlockSize = 16;

/// The length of the rows of a tile's panels; 0 for a 1-D tile.
int64_t getPanelRowBytes(VectorType tile);

/// The bytes that a tile, or a tuple of i32 scalars, takes up.
int64_t getSharedBytes(Type payload);

/// Hands out a block's shared memory.
class SharedMemory {
public:
  /// Returns an offset.
  int64_t allocate(int64_t bytes, int64_t alignment);
  int64_t size() const { return used; }

  /// The memory from `offset` on, seen as `shape`.
  static Value view(ThreadBuilder &b, Value offset, ArrayRef<int64_t> shape,
                    Type element);
  /// The address of `offset`, as an i32.
  static Expr getAddress(ThreadBuilder &b, Value offset);
  static Value toPointer(ThreadBuilder &b, Value address);

private:
  int64_t used = 0;
};

/// The descriptor through which the copy engine moves one panel of `box`, and
/// that panel at `offset`. The tensor map is made before `launch`.
std::pair<Value, Value> getCopyOperands(ThreadBuilder &b, LaunchOp launch,
                                        Value buffer, ArrayRef<int64_t> box,
                                        int64_t rowBytes, Value offset);

/// A copy's coordinates, which go innermost first, from `column` of the box.
Values getCopyCoordinates(ThreadBuilder &b, ValueRange indices, int64_t column);

/// The address that this lane gives to ldmatrix or stmatrix for the block at
/// (`row`, `column`) of the tile of `rows` rows at `offset`.
Value getBlockPointer(ThreadBuilder &b, Expr offset, int64_t rows, Expr row,
                      Expr column);

/// A warp's block is eight consecutive elements of each thread's share of a
/// product, and four registers.
Values loadBlock(ThreadBuilder &b, Value pointer);
void storeBlock(ThreadBuilder &b, Value pointer, ValueRange registers);

/// Stores one thread's `value`, at an `offset` that is aligned to its size.
void storeAt(ThreadBuilder &b, Expr offset, Value value);

/// Stores the block from `column` of a warp's 16 narrow rows of FP8 at
/// `offset`. A thread holds it as four `pairs`.
void storeNarrowBlock(ThreadBuilder &b, Expr offset, int64_t column,
                      ValueRange pairs);

/// Stores a warp's share of a product's result, of FP8, as columns of `tile`.
void storeTransposed(ThreadBuilder &b, Value share, const Layout &layout,
                     VectorType tile, Expr offset);

/// Stores a warp's share of a product's result, of FP8, as rows of `tile`.
void storeRows(ThreadBuilder &b, Value share, const Layout &layout,
               VectorType tile, Expr offset);

/// The integers that each hold two of a vector's elements.
Values packRegisters(ThreadBuilder &b, Value vector);

void synchronizeWarp(ThreadBuilder &b);
/// Makes this warp's stores visible to the copy engine and the matrix unit.
void publishStores(ThreadBuilder &b);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_SHAREDMEMORY_H
