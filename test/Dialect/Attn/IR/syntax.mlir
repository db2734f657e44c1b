// RUN: attn-opt %s --verify-roundtrip | FileCheck %s

// CHECK-LABEL: @masks
func.func @masks(%ids: tensor<?x?xi32>, %kv_ids: tensor<2x?xui8>,
                 %offsets: tensor<?xi64>) -> !attn.mask {
  // CHECK-NEXT: attn.mask.causal{{$}}
  %0 = attn.mask.causal
  // CHECK-NEXT: attn.mask.causal from bottom_right
  %1 = attn.mask.causal from bottom_right
  // CHECK-NEXT: attn.mask.window left(7) right(0) from top_left
  %2 = attn.mask.window left(7) right(0) from top_left
  // CHECK-NEXT: attn.mask.window right(3){{$}}
  %3 = attn.mask.window right(3)
  // CHECK-NEXT: attn.mask.segments %arg0 : tensor<?x?xi32>
  %4 = attn.mask.segments %ids : tensor<?x?xi32>
  // CHECK-NEXT: attn.mask.segments %arg0, %arg1 : tensor<?x?xi32>, tensor<2x?xui8>
  %5 = attn.mask.segments %ids, %kv_ids : tensor<?x?xi32>, tensor<2x?xui8>
  // CHECK-NEXT: attn.mask.offsets %arg2 : tensor<?xi64>
  %6 = attn.mask.offsets %offsets : tensor<?xi64>
  // CHECK-NEXT: attn.mask.and %0, %2, %6
  %7 = attn.mask.and %0, %2, %6
  return %7 : !attn.mask
}

!q = tensor<?x?x8x64xf16>
!k = tensor<?x?x?x64xf16>
!v = tensor<1x?x2x32xf16>
!out = tensor<?x5x8x32xf16>
!lse = tensor<?x?x?xf32>

// CHECK-LABEL: @attention
func.func @attention(%q: !q, %k: !k, %v: !v, %mask: !attn.mask, %i: index) {
  // CHECK-NEXT: %out, %lse = attn.fwd %arg0, %arg1, %arg2 : tensor
  %out, %lse = attn.fwd %q, %k, %v : !q, !k, !v -> !out, !lse
  // CHECK-NEXT: mask(%arg3) positions(%arg4, %arg4) scale(2.500000e-01) group_size(2) :
  %1:2 = attn.fwd %q, %k, %v group_size(2) scale(0.25) positions(%i, %i)
      mask(%mask) : !q, !k, !v -> !out, !lse
  // CHECK-NEXT: %dq, %dv = attn.bwd
  // CHECK-SAME: dlse(%lse : tensor<?x?x?xf32>) mask(%arg3) deterministic :
  // CHECK-SAME: -> dq(tensor<?x?x8x64xf16>) dv(tensor<1x?x2x32xf16>)
  %dq, %dv = attn.bwd %q, %k, %v, %out, %lse, %out deterministic mask(%mask)
      dlse(%lse : !lse) : !q, !k, !v, !out, !lse, !out -> dq(!q) dv(!v)
  return
}
