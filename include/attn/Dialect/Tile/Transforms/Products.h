//===- Products.h - How groups of warps share a product ---------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_PRODUCTS_H
#define ATTN_DIALECT_TILE_TRANSFORMS_PRODUCTS_H

#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "attn/Target/Instructions.h"
#include "attn/Target/Target.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::attn::tile {

struct Transposition {
  bool lhs, rhs;
};

/// Reports a contraction that is not a plain matrix product.
FailureOr<Transposition> matchProduct(vector::ContractionOp op);

/// `operand`, or what it is widened from if that is FP8. A contraction has no
/// other way to take two formats, but a matrix instruction has.
OpOperand &getFactor(OpOperand &operand);

/// Whether the target's products can give their left operands' row sums too.
bool findsLhsSums(const Target &target);

/// The reduction that sums the rows of the product's left operand, before the
/// product and for users after it. Null if there is none.
vector::MultiDimReductionOp findLhsSums(vector::ContractionOp product);

/// Whether any `tile.product` of the launch takes FP8.
bool hasFloat8Products(LaunchOp launch);

/// Whether the groups divide a result of so many rows by rows. If not, they
/// divide its columns too, and several need the same rows of the left operand.
bool splitsByRows(const Target &target, int64_t groups, int64_t rows);

/// The layout of a product's result, which is also that of a left operand in
/// registers. Null if the groups cannot share this shape.
Layout getProductLayout(const Target &target, int64_t groups,
                        ArrayRef<int64_t> shape);

// In a synchronous launch, a warp repeats one instruction over its part of the
// result. Each layout numbers its registers one instruction's worth at a time.

/// The instructions that can serve a product of this depth, the best first.
SmallVector<const MatrixInstruction *>
findInstructions(const Target &target, Type element, int64_t depth);

/// Rows by depth, with the depth running fastest.
Layout getLhsLayout(const MatrixInstruction &instruction, const Layout &result,
                    int64_t depth);
/// Columns by depth, with the columns running fastest.
Layout getRhsLayout(const MatrixInstruction &instruction, const Layout &result,
                    int64_t depth);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_PRODUCTS_H
