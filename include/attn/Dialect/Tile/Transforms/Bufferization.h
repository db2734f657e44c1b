//===- Bufferization.h - Bufferizes tile.run --------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_BUFFERIZATION_H
#define ATTN_DIALECT_TILE_TRANSFORMS_BUFFERIZATION_H

namespace mlir {
class DialectRegistry;
} // namespace mlir

namespace mlir::attn::tile {

void registerBufferizableOpInterfaceExternalModels(DialectRegistry &registry);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_BUFFERIZATION_H
