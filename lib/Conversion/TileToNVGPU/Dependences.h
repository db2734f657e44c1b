//===- Dependences.h - What launches share ----------------------*- C++ -*-===//

#ifndef ATTN_LIB_CONVERSION_TILETONVGPU_DEPENDENCES_H
#define ATTN_LIB_CONVERSION_TILETONVGPU_DEPENDENCES_H

#include "attn/Dialect/Tile/IR/TileDialect.h"

namespace mlir::attn::tile {

/// The buffers that a launch uses, and whether it may write each.
DenseMap<Value, bool> findBuffers(LaunchOp launch);

} // namespace mlir::attn::tile

#endif // ATTN_LIB_CONVERSION_TILETONVGPU_DEPENDENCES_H
