//===- attn-compile.cpp - Compiles attention ops --------------------------===//

#include "attn/Tools/Tools.h"

int main(int argc, char **argv) { return mlir::attn::compileMain(argc, argv); }
