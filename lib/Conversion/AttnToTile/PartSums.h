//===- PartSums.h - Adding up the parts of split items ----------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_PARTSUMS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_PARTSUMS_H

#include "Pairs.h"

namespace mlir::attn {

/// Holds the f32 results of the parts that Splits.h makes.
class PartSums {
public:
  /// For so many slots, an i32, with tiles of up to `rows` rows. There is a
  /// buffer for each of the `results` that is not null. `mayBeCut` is for tiles
  /// that follow documents.
  PartSums(TileBuilder &b, Expr slots, int64_t rows, bool mayBeCut,
           ArrayRef<Value> results);

  /// In a kernel: notes which rows the item has, if it is a part.
  void announce(const Item &item) const;
  /// In a kernel: where a part stores its share of one of the results.
  Value getBuffer(Value result) const { return buffers.lookup(result); }
  Rows getPlace(const Item &item) const;

  /// Launches `finish` on the sums of each result, in the order of the parts.
  void
  join(tile::ScheduleAttr schedule,
       function_ref<void(Value result, Expr sum, const Rows &)> finish) const;

private:
  /// The fields of a slot's record. Only a first part has one.
  enum Field : uint8_t { Batch, Head, Token, Tokens, Parts, NumFields };

  TileBuilder &b;
  Expr slots;
  int64_t rows;
  bool mayBeCut;
  Value records;
  /// [slot, 1, row, column].
  llvm::MapVector<Value, Value> buffers;
};

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_PARTSUMS_H
