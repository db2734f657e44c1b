//===- ElementaryMath.h - Math that every target has ------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_ELEMENTARYMATH_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_ELEMENTARYMATH_H

#include "attn/Dialect/Tile/IR/TileDialect.h"

namespace mlir::attn {

/// Rewrites the program's transcendental ops in terms of `exp2` and `log2`, and
/// its rounding divisions in terms of plain ones, so no kernel needs a library.
LogicalResult reduceToElementaryMath(tile::ProgramOp program);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_ELEMENTARYMATH_H
