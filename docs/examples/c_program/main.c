// Runs a kernel file with the runtime alone, which has no LLVM in it.
//
//   attn-compile attention.mlir | run-kernel

#include "attn-c/Runtime.h"

#include <stdio.h>

static AttnArgument tokens(float *data, int64_t count) {
  AttnArgument argument = {
      (int64_t)data, ATTN_F32, 4, {1, count, 1, 1}, {count, 1, 1, 1}};
  return argument;
}

int main(void) {
  static char file[1 << 22];
  AttnKernel *kernel = NULL;
  attnExitOnError(
      attnKernelLoad(file, fread(file, 1, sizeof(file), stdin), &kernel));

  // The scores are 0 and log 3, so the weights are 1/4 and 3/4.
  float q[] = {1.0986123F}, k[] = {0, 1}, v[] = {4, 8}, out = 0, lse = 0;
  AttnArgument arguments[] = {tokens(q, 1),
                              tokens(k, 2),
                              tokens(v, 2),
                              tokens(&out, 1),
                              {(int64_t)&lse, ATTN_F32, 3, {1, 1, 1}, {0}}};
  attnExitOnError(attnKernelRunAndWait(kernel, 0, arguments, 5, NULL));
  printf("%s on %s: out %.4f, lse %.4f\n", attnKernelGetProgramName(kernel, 0),
         attnKernelGetTarget(kernel), out, lse);
  attnKernelDestroy(kernel);
  return 0;
}
