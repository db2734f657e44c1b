//===- attn-plugin.cpp - The dialects and passes, for mlir-opt ------------===//

#include "attn-c/Runtime.h"
#include "attn/Pipelines/Registration.h"
#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"

using namespace mlir;

extern "C" DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Attn", attnGetVersion(),
          [](DialectRegistry *registry) { attn::registerDialects(*registry); }};
}

extern "C" PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Attn", attnGetVersion(),
          attn::registerPasses};
}
