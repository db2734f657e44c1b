//===- Products.h - How groups of warps share a product ---------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_PRODUCTS_H
#define ATTN_DIALECT_TILE_TRANSFORMS_PRODUCTS_H

#include "attn/Dialect/Tile/IR/Layout.h"
#include "attn/Target/Target.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::attn::tile {

struct Transposition {
  bool lhs, rhs;
};

/// Reports a contraction that is not a plain matrix product.
FailureOr<Transposition> matchProduct(vector::ContractionOp op);

/// Whether the groups divide a result of so many rows by rows. If not, they
/// divide it by columns, and each needs the whole of the left operand.
bool splitsByRows(const Target &target, int64_t groups, int64_t rows);

/// The layout of a product's result, which is also that of a left operand in
/// registers. Null if the groups cannot share this shape.
Layout getProductLayout(const Target &target, int64_t groups,
                        ArrayRef<int64_t> shape);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_PRODUCTS_H
