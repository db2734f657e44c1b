// RUN: attn-opt %s --attn-prune-gradients | FileCheck %s
// RUN: attn-opt %s --canonicalize | FileCheck %s

!t = tensor<1x4x2x8xf16>
!r = tensor<1x2x4xf32>

// CHECK-LABEL: @only_dv
// CHECK: %dv = attn.bwd {{.*}} dlse({{.*}}) deterministic {{.*}} -> dv(
// CHECK-NEXT: return %dv
func.func @only_dv(%x: !t, %lse: !r) -> !t {
  %dq, %dk, %dv = attn.bwd %x, %x, %x, %x, %lse, %x dlse(%lse : !r)
      deterministic : !t, !t, !t, !t, !r, !t -> dq(!t) dk(!t) dv(!t)
  return %dv : !t
}

// CHECK-LABEL: @zero_dlse
// CHECK: %dk = attn.bwd
// CHECK-NOT: dlse
// CHECK-SAME: -> dk(tensor<1x4x2x8xf16>){{$}}
func.func @zero_dlse(%x: !t, %lse: !r) -> !t {
  %zero = arith.constant dense<0.0> : !r
  %dk, %dv = attn.bwd %x, %x, %x, %x, %lse, %x dlse(%zero : !r)
      : !t, !t, !t, !t, !r, !t -> dk(!t) dv(!t)
  return %dk : !t
}
