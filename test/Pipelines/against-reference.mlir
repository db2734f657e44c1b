// Seeded inputs of several tiles, through the pipeline and the reference.
// RUN: attn-run %S/../../docs/examples/packed_causal.mlir --target=cpu --check
// RUN: attn-opt %s --attn-derive-backward | attn-run - --target=cpu --check \
// RUN:   | FileCheck %s

!q = tensor<?x?x?x24xf16>
!k = tensor<?x150x?x24xf16>
!v = tensor<?x150x?x40xf16>
!out = tensor<?x?x?x40xf16>
!rows = tensor<?x?x?xf32>

// CHECK-LABEL: @window_bwd on cpu
// CHECK-COUNT-3: check d{{[qkv]}}: {{.*}}: ok
func.func @window(%q: tensor<?x170x?x24xf16>, %k: !k, %v: !v) -> (!out, !rows) {
  %mask = attn.mask.window left(70) right(3) from bottom_right
  %out, %lse = attn.fwd %q, %k, %v mask(%mask) scale(-0.3) group_size(3)
      : tensor<?x170x?x24xf16>, !k, !v -> !out, !rows
  return %out, %lse : !out, !rows
}

// CHECK-LABEL: @offsets_bwd on cpu
// CHECK-COUNT-3: check d{{[qkv]}}: {{.*}}: ok
func.func @offsets(%q: !q, %k: !k, %v: !v, %a: tensor<?xi32>, %b: tensor<?xui8>) -> !out {
  %segments = attn.mask.offsets %a, %b : tensor<?xi32>, tensor<?xui8>
  %causal = attn.mask.causal from top_left
  %mask = attn.mask.and %segments, %causal
  %out, %lse = attn.fwd %q, %k, %v mask(%mask) : !q, !k, !v -> !out, !rows
  return %out : !out
}

!x = tensor<?x?x?x16xf32>

// CHECK-LABEL: @shared_bwd on cpu
// CHECK: check result0: {{.*}}: ok
func.func @shared(%x: !x) -> !rows {
  %out, %lse = attn.fwd %x, %x, %x : !x, !x, !x -> !x, !rows
  return %lse : !rows
}
