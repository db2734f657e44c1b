//===- attn-opt.cpp - Runs passes on MLIR ---------------------------------===//

#include "attn/Tools/Tools.h"

int main(int argc, char **argv) { return mlir::attn::optMain(argc, argv); }
