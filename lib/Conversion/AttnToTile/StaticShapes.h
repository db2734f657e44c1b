//===- StaticShapes.h - Programs for one set of sizes -----------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_STATICSHAPES_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_STATICSHAPES_H

#include "attn/Dialect/Attn/IR/AttnDialect.h"
#include "attn/Dialect/Attn/Transforms/MaskSummary.h"
#include "attn/Dialect/Tile/IR/TileDialect.h"

namespace mlir::attn {

/// On a module: a dictionary of sizes, for axes that no type fixes.
constexpr StringLiteral kSizesAttr = "tile.sizes";

/// Gives static types to `buffers`, the arguments of `program` that stand for
/// the tensors of `op`. An axis whose size nothing states gets a default.
LogicalResult makeShapesStatic(tile::ProgramOp program,
                               ArrayRef<NamedTensor> buffers,
                               AttentionOpInterface op, const MaskSummary &mask,
                               int64_t groupSize);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_STATICSHAPES_H
