//===- Passes.td - Scheduled kernels on a CPU --------------*- tablegen -*-===//

#ifndef ATTN_CONVERSION_TILETOSIMULATOR_PASSES_TD
#define ATTN_CONVERSION_TILETOSIMULATOR_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertTileToSimulatorPass
    : Pass<"convert-tile-to-simulator", "::mlir::attn::tile::ProgramOp"> {
  let summary = "Makes a scheduled program one for the CPU, with roles as threads";
  let description = [{
    Each group of each role becomes a thread, and each wait a `tile.hook` into
    the runtime's simulator, which reports deadlocks and misuse. Stages are
    workspace. A product reads its slots when it is awaited, the last moment at
    which hardware might. Every group computes whole tiles, and the first one
    writes them.
  }];
  let options = [
    Option<"processors", "processors", "int32_t", "2",
           "The value of `tile.processor_count`; with few, a persistent block "
           "takes many items">
  ];
}

#endif // ATTN_CONVERSION_TILETOSIMULATOR_PASSES_TD
