//===- Components.h - The tokens that visible pairs link --------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_ATTNTOTILE_COMPONENTS_H
#define ATTN_LIB_CONVERSION_ATTNTOTILE_COMPONENTS_H

#include "TileBuilder.h"

namespace mlir::attn {

struct Problem;

/// Fills `documents`, as `attn.quantize` defines them.
void labelDocuments(TileBuilder &b, const Problem &problem, Value documents);

} // namespace mlir::attn

#endif // ATTN_LIB_CONVERSION_ATTNTOTILE_COMPONENTS_H
