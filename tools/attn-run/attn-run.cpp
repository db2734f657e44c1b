//===- attn-run.cpp - Runs and checks a function --------------------------===//

#include "attn/Tools/Tools.h"

int main(int argc, char **argv) { return mlir::attn::runMain(argc, argv); }
