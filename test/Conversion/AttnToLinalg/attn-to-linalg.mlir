// RUN: attn-opt %s --convert-attn-to-linalg | FileCheck %s -DWIDE=f64 --implicit-check-not=attn.
// RUN: attn-opt %s --convert-attn-to-linalg=unfused | FileCheck %s -DWIDE=f32 --implicit-check-not=f64

// The reference takes types and head sizes that no target does.
!t = tensor<1x?x2x300xf6E3M2FN>

// CHECK-LABEL: @forward
// CHECK: arith.extf {{.*}} : f6E3M2FN to [[WIDE]]
// CHECK: math.exp {{.*}} : [[WIDE]]
// CHECK: arith.truncf {{.*}} : [[WIDE]] to f6E3M2FN
// CHECK: tensor.cast {{.*}} to tensor<1x?x2x300xf6E3M2FN>
func.func @forward(%q: !t, %k: !t, %v: !t) -> !t {
  %mask = attn.mask.causal from top_left
  %out, %lse = attn.fwd %q, %k, %v mask(%mask)
      : !t, !t, !t -> !t, tensor<1x2x?xf32>
  return %out : !t
}
