//===- Layout.h - Which thread holds which element --------------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_IR_LAYOUT_H
#define ATTN_DIALECT_TILE_IR_LAYOUT_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>

namespace mlir::attn::tile {

/// The three numbers that locate an element in a block of threads.
enum class Unit : uint8_t { Register, Lane, Warp };

/// One digit of a tile coordinate. Its value is `number / stride % size`, where
/// `number` is that of the element's register, lane or warp.
struct Digit {
  int64_t size;
  Unit unit;
  int64_t stride;

  bool operator==(const Digit &) const = default;
};

/// Writes each coordinate of a tile as a mixed-radix number, the most
/// significant digit first. For example, with
///
///   rows    = {2, Register, 2}, {8, Lane, 4}
///   columns = {4, Lane, 1}, {2, Register, 1}
///
/// register 3 of lane 6 holds row 1 * 8 + 1 and column 2 * 2 + 1 of a 16x8
/// tile. Lanes and warps that no digit tells apart hold copies. Registers are
/// numbered without gaps.
class Layout {
public:
  using Digits = SmallVector<Digit, 4>;

  Layout() = default;
  /// Drops digits of size 1 and joins neighbours that count on, so that equal
  /// layouts compare equal.
  explicit Layout(ArrayRef<Digits> dimensions);

  bool operator==(const Layout &) const = default;
  explicit operator bool() const { return !dimensions.empty(); }

  int64_t getRank() const { return static_cast<int64_t>(dimensions.size()); }
  ArrayRef<Digit> getDigits(int64_t dim) const { return dimensions[dim]; }
  SmallVector<int64_t> getShape() const;

  /// The product of the sizes of `unit`'s digits; for registers, the number of
  /// elements that a thread holds.
  int64_t count(Unit unit) const;
  /// The same, within one dimension.
  int64_t count(Unit unit, int64_t dim) const;

  /// What a register, lane or warp adds to the coordinate along `dim`.
  int64_t getOffset(int64_t dim, Unit unit, int64_t number) const;

  /// Whether every register number below count(Register) names one element.
  bool hasDenseRegisters() const;

  /// The layout of a reduction over `dim`.
  Layout drop(int64_t dim) const;
  /// The register of drop(dim) that register `number` is reduced into.
  int64_t getDroppedRegister(int64_t dim, int64_t number) const;

  /// How many consecutive registers hold neighbours along the last dimension.
  int64_t getContiguity() const;

private:
  SmallVector<Digits, 2> dimensions;
};

// NOLINTNEXTLINE(readability-identifier-naming): llvm::hash_combine's hook.
llvm::hash_code hash_value(const Layout &layout);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_IR_LAYOUT_H
