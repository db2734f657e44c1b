//===- Tools.h - The command-line tools -------------------------*- C++ -*-===//
//
// Private. The tools live in the library so that the wheel's launchers can
// share its one copy of the compiler.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_TOOLS_TOOLS_H
#define ATTN_TOOLS_TOOLS_H

namespace mlir::attn {

// Each is a `main`: call one, once in a process.

int optMain(int argc, char **argv);
int compileMain(int argc, char **argv);
int runMain(int argc, char **argv);

} // namespace mlir::attn

#endif // ATTN_TOOLS_TOOLS_H
