//===- Registration.cpp - Dialects and passes, for tools ------------------===//

#include "attn/Pipelines/Registration.h"

#include "attn/Dialect/Attn/IR/AttnDialect.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Dialect/Tile/IR/TileDialect.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

void mlir::attn::registerDialects(DialectRegistry &registry) {
  registry.insert<func::FuncDialect>();
  registry.insert<AttnDialect, tile::TileDialect>();
}

void mlir::attn::registerPasses() {
  registerCanonicalizerPass();
  registerCSEPass();
  registerAttnPasses();
}
