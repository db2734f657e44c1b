// Hopper's final LLVM IR runs on the emulator, and is held to the reference.

// REQUIRES: emulated-cuda
// RUN: rm -rf %t && mkdir %t
// RUN: %{emulate} attn-run %s --target=sm_90a --check | FileCheck %s
// RUN: %{emulate} attn-run %S/../../docs/examples/packed_causal.mlir --target=sm_90a --check \
// RUN:   | FileCheck %s --check-prefix=PACKED

// CHECK: @dense on sm_90a
// CHECK-COUNT-4: check {{.*}}: ok
// PACKED-COUNT-4: check {{.*}}: ok

// Four steps, so that each ring of stages comes round again.
!queries = tensor<1x200x2x64xf16>
!keys = tensor<1x400x1x64xf16>
!rows = tensor<1x2x200xf32>

func.func @dense(%q: !queries, %k: !keys, %v: !keys, %dout: !queries)
    -> (!queries, !queries, !keys, !keys) {
  %out, %lse = attn.fwd %q, %k, %v : !queries, !keys, !keys -> !queries, !rows
  %dq, %dk, %dv = attn.bwd %q, %k, %v, %out, %lse, %dout
      : !queries, !keys, !keys, !queries, !rows, !queries
      -> dq(!queries) dk(!keys) dv(!keys)
  return %out, %dq, %dk, %dv : !queries, !queries, !keys, !keys
}
