// Uses libattn from C.
//
// RUN: attn-capi-library %t.kernel > %t.first
// RUN: FileCheck %s < %t.first
//
// The build id is stable, and depends on the CPU that code is for.
// RUN: attn-capi-library %t.kernel | diff %t.first -
// RUN: env ATTN_CPU=haswell attn-capi-library %t.kernel | not diff %t.first -
//
// RUN: llvm-nm -D --defined-only %libattn | not grep -v ' T attn'
// RUN: llvm-readelf --needed-libs %libattn | not grep -E 'LLVM|MLIR|cuda|stdc'

#include "attn-c/Compiler.h"

#include <stdio.h>
#include <string.h>

static const char kSource[] =
    "!t = tensor<?x?x1x1xf32>\n"
    "func.func @f(%q: !t, %k: !t, %v: !t) -> !t {\n"
    "  %out, %lse = attn.fwd %q, %k, %v : !t, !t, !t -> !t, tensor<?x1x?xf32>\n"
    "  return %out : !t\n"
    "}\n";

int main(int argc, char **argv) {
  // CHECK: build {{[0-9.]+-[0-9a-f]{32}$}}
  printf("build %s\n", attnGetBuildId());

  // CHECK: target cpu
  // CHECK: target sm_90a
  for (int32_t i = 0; attnGetTargetName(i); ++i)
    printf("target %s\n", attnGetTargetName(i));

  // CHECK: support 0
  printf("support %d\n", attnCheckSupport(kSource, strlen(kSource), "cpu"));
  // CHECK: support 1 <source>:1:{{[0-9]+}}: error:
  AttnStatus status = attnCheckSupport(kSource, 10, "cpu");
  printf("support %d %s\n", status, attnGetLastError());

  AttnBytes file;
  attnExitOnError(
      attnCompile(kSource, strlen(kSource), "cpu", ATTN_OUTPUT_KERNEL, &file));
  FILE *output = argc == 2 ? fopen(argv[1], "wb") : NULL;
  if (!output)
    return 1;
  fwrite(file.data, 1, file.size, output);
  attnBytesFree(&file);
  return fclose(output);
}
