//===- SharedTiles.h - Tiles that warps read and write on chip --*- C++ -*-===//

#ifndef ATTN_LIB_DIALECT_TILE_TRANSFORMS_SHAREDTILES_H
#define ATTN_LIB_DIALECT_TILE_TRANSFORMS_SHAREDTILES_H

#include "attn/Dialect/Tile/Transforms/ThreadCode.h"
#include "attn/Target/Instructions.h"

namespace mlir::attn::tile {

/// The widest access to memory.
constexpr int64_t kRunBytes = 16;

/// The stages of a synchronous launch's channel that lie on chip.
int64_t countBuffers(Value channel, const Target &target);

Layout transpose(const Layout &layout);

/// A tile in on-chip memory, by rows or `transposed`. A 1-D tile is one row.
///
/// Rows are cut into panels of up to 128 bytes. Within a panel, a row's runs of
/// 16 bytes are permuted by its number, so that the same run of eight rows
/// covers 32 banks. In a `transposed` tile so does that of every fourth or
/// eighth row, since neighbouring lanes write those. A `padded` tile has a gap
/// after each row instead. That costs memory, but a thread reaches all its runs
/// from one address.
struct SharedTile {
  VectorType type;
  bool transposed, padded;
  /// In bytes.
  Value offset;

  int64_t getBytes() const;

  /// The `length` elements that start with this thread's register `reg`.
  Value getRun(ThreadBuilder &b, const Layout &layout, int64_t reg,
               int64_t length) const;

  /// Stores a thread's share.
  void write(ThreadBuilder &b, const Layout &layout, ValueRange elements) const;
};

/// A thread's share of a SharedTile, loaded as its registers are asked for and
/// with the target's best instruction.
class ShareReader {
public:
  ShareReader(ThreadBuilder &b, const SharedTile &tile, const Layout &layout);

  Value operator[](int64_t reg);

private:
  void loadMatrix(int64_t reg);
  void loadRun(int64_t reg);

  ThreadBuilder &b;
  SharedTile tile;
  Layout layout;
  /// Null if lanes must load their own elements.
  const MatrixLoad *matrixLoad = nullptr;
  Values elements;
};

} // namespace mlir::attn::tile

#endif // ATTN_LIB_DIALECT_TILE_TRANSFORMS_SHAREDTILES_H
