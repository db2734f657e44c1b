//===- WarpBoxes.h - A warp's part of a box, in shared memory ---*- C++ -*-===//
//
// The copy engine needs aligned rows. So each warp copies the aligned chunks of
// 16 bytes that its own part of a box touches, and each thread then picks its
// elements from them. That takes one path for any address, stride and length,
// and no barrier between warps.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_WARPBOXES_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_WARPBOXES_H

#include "SharedMemory.h"
#include "attn/Dialect/Tile/Transforms/UnalignedBoxes.h"

namespace mlir::attn::tile {

/// In each method, `home` is the address of the warp's own shared memory.
class WarpBox {
public:
  /// Of a distributed unaligned access. Null unless each of `warps` holds a
  /// rectangle of its own, which is large enough to gain.
  static std::optional<WarpBox> match(Operation *op, const Target &target,
                                      int64_t warps);

  int64_t getBytes() const { return rows * getPitch(); }

  /// Starts to copy what `op` would read from `origin`.
  void startCopy(ThreadBuilder &b, LoadClampedOp op, ValueRange origin,
                 Expr home) const;
  /// The thread's share, once it has waited for its copies.
  Value read(ThreadBuilder &b, LoadClampedOp op, Expr home) const;
  /// Lets neighbouring lanes store neighbouring elements.
  void store(ThreadBuilder &b, StoreOp op, Expr home) const;

private:
  class Source;

  /// One chunk more makes room for a row that starts within its first.
  int64_t getPitch() const { return columns * elementBytes + kChunkBytes; }
  /// The coordinate at which the warp's part starts.
  Expr getCorner(ThreadBuilder &b, int64_t dim) const;
  /// That of the thread's first register, counted from there.
  Expr getPlace(ThreadBuilder &b, int64_t dim) const;
  /// Deals out the rows to sets of `lanes` lanes. `visit` gets a row, and the
  /// lane's number within its set.
  void forEachRow(ThreadBuilder &b, int64_t lanes,
                  function_ref<void(Expr, Expr)> visit) const;
  /// Loads what follows each row's last whole chunk, and repeats its last
  /// element beyond its end.
  void completeRows(ThreadBuilder &b, const Source &source, Expr home) const;

  Layout layout;
  /// The dimension of the tile along which the buffer's rows run.
  int64_t along = 1;
  int64_t rows = 0, columns = 0, elementBytes = 0;
};

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_WARPBOXES_H
