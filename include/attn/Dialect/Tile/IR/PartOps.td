//===- PartOps.td - Sums that lanes keep in parts ----------*- tablegen -*-===//

#ifndef ATTN_DIALECT_TILE_IR_PARTOPS_TD
#define ATTN_DIALECT_TILE_IR_PARTOPS_TD

include "attn/Dialect/Tile/IR/TileBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_PartSumsOp : Tile_Op<"part_sums", [
    Pure,
    TypesMatchWith<"there is one sum for each row", "tile", "parts",
                   "::mlir::VectorType::Builder("
                   "::llvm::cast<::mlir::VectorType>($_self)).dropDim(1)"
                   ".operator ::mlir::VectorType()">]> {
  let summary = "The sum of each row, in parts";
  let description = [{
    Each of the lanes that share a row sums only its own columns, so none waits
    for another. Such parts may be added to each other and scaled, until
    `tile.total` joins them. A test of them in `tile.any` sees single parts.
  }];
  let arguments = (ins FixedVectorOfRankAndType<[2], [F32]>:$tile);
  let results = (outs FixedVectorOfRankAndType<[1], [F32]>:$parts);
  let assemblyFormat = "$tile attr-dict `:` type($tile)";
}

def Tile_TotalOp : Tile_Op<"total", [Pure, SameOperandsAndResultType]> {
  let summary = "Joins the parts of `tile.part_sums`";
  let arguments = (ins FixedVectorOfRankAndType<[1], [F32]>:$parts);
  let results = (outs FixedVectorOfRankAndType<[1], [F32]>:$sums);
  let assemblyFormat = "$parts attr-dict `:` type($parts)";
}

#endif // ATTN_DIALECT_TILE_IR_PARTOPS_TD
