//===- PartSums.cpp - Adding up the parts of split items ------------------===//

#include "PartSums.h"

#include "Kernels.h"

using namespace mlir;
using namespace mlir::attn;

PartSums::PartSums(TileBuilder &b, Expr slots, int64_t rows, bool mayBeCut,
                   ArrayRef<Value> results)
    : b(b), slots(slots), rows(rows), mayBeCut(mayBeCut),
      records(b.workspace(b.getI32Type(),
                          {slots.toIndex(), Expr::index(b, NumFields)},
                          /*zeroed=*/true)) {
  constexpr int64_t kColumnMultiple = 16;
  for (Value result : results)
    if (result)
      buffers[result] = b.workspace(
          b.getF32Type(),
          {slots.toIndex(), Expr::index(b, 1), Expr::index(b, rows),
           Expr::index(b, llvm::alignTo(getDepth(result), kColumnMultiple))});
}

void PartSums::announce(const Item &item) const {
  const Share &share = item.share;
  Expr parts = share.part.eq(0).select(share.parts, 0);
  buildWhen(b, parts > 1, [&] {
    const Rows &own = item.rows;
    Expr tokens = own.end ? own.end - own.token : b.i32(own.tokens);
    Value record[NumFields] = {own.batch, own.head, own.token, tokens, parts};
    b.writeRecord(record, records, share.slot);
  });
}

Rows PartSums::getPlace(const Item &item) const {
  return {item.share.slot, b.i32(0), b.i32(0), 1, item.rows.tokens};
}

void PartSums::join(
    tile::ScheduleAttr schedule,
    function_ref<void(Value, Expr, const Rows &)> finish) const {
  constexpr int64_t kStrip = 16;
  int64_t strips = rows / kStrip;
  b.launch("join", slots * strips, schedule, [&](Expr item) {
    Expr slot = item / strips, row = item % strips * kStrip;
    auto read = [&](Field field) {
      return b.read(records, {slot, b.i32(field)});
    };
    buildWhen(b, row < read(Tokens), [&] {
      Values zeros;
      for (Value result : buffers.keys())
        zeros.push_back(
            b.filled({kStrip, getPaddedDepth(result, schedule)}, 0));
      Values sums =
          buildFor(b, read(Parts), zeros, [&](Expr part, ValueRange old) {
            Rows place{slot + part, b.i32(0), row, 1, kStrip};
            Values next;
            for (auto [buffer, sum] : llvm::zip_equal(buffers.values(), old))
              next.push_back(b.load(buffer, place, getDepth(sum)) + sum);
            return next;
          });
      Rows own{read(Batch), read(Head), read(Token) + row, 1, kStrip};
      if (mayBeCut)
        own.end = read(Token) + read(Tokens);
      for (auto [result, sum] : llvm::zip_equal(buffers.keys(), sums))
        finish(result, b(sum), own);
    });
  });
}
