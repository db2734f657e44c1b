//===- Passes.td - From attention to tile programs ---------*- tablegen -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_PASSES_TD
#define ATTN_CONVERSION_ATTNTOTILE_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertAttnToTilePass : Pass<"convert-attn-to-tile", "ModuleOp"> {
  let summary = "Makes a program of tile kernels for each attention op";
  let description = [{
    Each op becomes a `tile.run` of a new `tile.program`. The program first
    checks that the sizes of its arguments agree, and serves every batch size,
    length and head count. The target decides tile sizes and nothing else of the
    algorithm; the module's `tile.schedules`, a dictionary from kernel names to
    schedules, overrides its defaults.
  }];
  let options = [
    Option<"target", "target", "std::string", [{"cpu"}], "The target's name">
  ];
  let dependentDialects = [
    "::mlir::attn::tile::TileDialect", "::mlir::tensor::TensorDialect"
  ];
}

#endif // ATTN_CONVERSION_ATTNTOTILE_PASSES_TD
