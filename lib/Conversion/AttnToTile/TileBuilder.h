//===- TileBuilder.h - Shorthands for tile IR -------------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_TILEBUILDER_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_TILEBUILDER_H

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::attn {

/// Which operand of a product is transposed.
enum class Transposed : uint8_t { None, Lhs, Rhs };

/// The rows of a tile: `tokens` tokens of each of `heads` heads, head by head.
struct Rows {
  Expr batch, head, token;
  int64_t heads, tokens;
  /// If not null, the tokens from this one on are another tile's, or beyond the
  /// axis. They may be loaded, but meet nothing and are not stored.
  Expr end = {};

  int64_t size() const { return heads * tokens; }
};

/// When launches take effect. Each part may be null.
struct Condition {
  /// An i1 of the program.
  Expr onHost;
  /// A `guard` of `tile.launch`.
  Value onDevice;
};

class TileBuilder : public ImplicitLocOpBuilder {
public:
  explicit TileBuilder(const ImplicitLocOpBuilder &b)
      : ImplicitLocOpBuilder(b) {}

  Expr operator()(Value value) { return {*this, value}; }
  Expr i32(int64_t n) { return Expr::i32(*this, n); }
  /// An f32 tile filled with `x`.
  Expr filled(ArrayRef<int64_t> shape, double x);

  // In a program.

  /// A size of a buffer, as an `index`.
  Expr dim(Value buffer, int64_t dim);
  /// The blocks that run at one time, as an i32.
  Expr countBlocks(int64_t perProcessor = 1);
  /// Views [batch, token, head, depth] as [batch, head, token, depth]. Null
  /// stays null.
  Value headsFirst(Value buffer);
  /// Sizes are `index` values; constant ones become part of the type.
  Value workspace(Type element, ValueRange sizes, bool zeroed = false);
  /// For the tokens and heads of `buffer`, with the elements and the depth of
  /// `type`. Its rows start at multiples of `alignment` bytes.
  Value workspaceLike(Value buffer, ShapedType type, int64_t alignment);
  void launch(StringRef kernel, Expr items, tile::ScheduleAttr schedule,
              function_ref<void(Expr)> body);
  /// The same for brief items. If a guard may end them at once, they take turns
  /// in a few blocks, since even an idle block takes its time.
  void launchBrief(StringRef kernel, Expr items, tile::ScheduleAttr schedule,
                   function_ref<void(Expr)> body);
  /// Launches `body` on each tile of a heads-first buffer.
  void launchOnTiles(StringRef kernel, tile::ScheduleAttr schedule,
                     Value buffer, int64_t heads, int64_t tokens,
                     function_ref<void(const Rows &)> body);
  /// The same, from the tiles that the last kernel may have left in the cache.
  void launchOnTilesInReverse(StringRef kernel, tile::ScheduleAttr schedule,
                              Value buffer, int64_t heads, int64_t tokens,
                              function_ref<void(const Rows &)> body);
  /// Makes the launches that `build` adds depend on a condition.
  void launchIf(Condition holds, function_ref<void()> build);
  /// Lets the launches that `build` adds run at the same time.
  void launchAsTeam(function_ref<void()> build);
  /// The one that is being built.
  tile::LaunchOp getLaunch();

  // In a kernel: scalars, at i32 indices.

  Expr read(Value buffer, ValueRange indices);
  void write(Value value, Value buffer, ValueRange indices);
  /// Writes `fields` along the last dimension, which `indices` leave out.
  void writeRecord(ValueRange fields, Value buffer, ValueRange indices);
  /// Returns the old value.
  Expr update(arith::AtomicRMWKind kind, Value value, Value buffer,
              ValueRange indices);
  /// Writes `value` if the element is zero, and returns what it then holds.
  Expr claim(Value value, Value buffer, ValueRange indices);

  // In a kernel: tiles.

  /// Rows of a heads-first buffer, padded to `depth` columns from `column`.
  Expr load(Value buffer, const Rows &rows, int64_t depth, int64_t column = 0);
  /// One element for each row, from [batch, head, token] or [batch, token].
  Expr load(Value buffer, const Rows &rows);
  /// The inverse of either load; converts to the buffer's element type.
  void store(Expr tile, Value buffer, const Rows &rows, int64_t column = 0);

  /// A heads-first buffer, without its heads and tokens from these on.
  /// `headEnd` may be null.
  Value clip(Value buffer, Expr headEnd, Expr tokenEnd);

  /// One element for each row, in f32, from a buffer that has one for each
  /// head.
  Expr readForHeads(Value buffer, const Rows &rows);

  Expr iota(int64_t size);
  /// The token of each row.
  Expr getTokens(const Rows &rows);
  /// The head of each row: a scalar if there is only one.
  Expr getHeads(const Rows &rows);

  /// `acc + lhs * rhs` in f32; a null `acc` is zero.
  Expr product(Value lhs, Value rhs, Transposed transposed, Value acc = {});
  /// Combines each row of `tile` into the matching element of `acc`.
  Expr reduceRows(vector::CombiningKind kind, Value tile, Value acc);
  /// Gives `source` the shape of `like`, repeating it along dimension `along`.
  Expr broadcast(Value source, int64_t along, Value like);
  /// Adds each row of `tile` to the matching element of `acc`, in f32.
  Expr addRows(Expr tile, Value acc);
  /// The sum of each column, in f32.
  Expr addColumns(Expr tile);
  /// The largest magnitude in each row; NaN if it has one.
  Expr getRowSizes(Expr tile);
  /// `x` times `factors`, which are like `x` or one for each of its rows.
  Expr scaleRows(Expr x, Expr factors);
  Expr any(Value rows);
  /// What `body` gives if `condition` holds, or else `otherwise`.
  Expr applyIf(Value condition, Value otherwise, function_ref<Expr()> body);

  // Elementwise.

  Expr abs(Value x);
  /// `1 / x`, to within a few roundings.
  Expr invert(Expr x);
  /// An integer within 2^22 of zero, as f32.
  Expr toFloat(Expr x);
  /// The i32 nearest to `x * factor`, which must lie within 2^22 of zero.
  Expr toInteger(Expr x, Expr::Operand factor = 1);
  Expr exp2(Value x);
  Expr exp(Expr x);
  Expr log(Value x);
  /// `x * factor + addend`, rounded once.
  Expr fma(Expr x, Expr::Operand factor, Value addend);

private:
  Values toIndices(ValueRange indices);

  Condition condition;
  std::optional<uint64_t> team;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_TILEBUILDER_H
