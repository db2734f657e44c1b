// RUN: attn-opt %s --attn-derive-backward --split-input-file --verify-diagnostics | FileCheck %s

!t = tensor<?x?x2x8xf16>
!r = tensor<?x2x?xf32>

// CHECK-LABEL: @causal_bwd(
// CHECK: %[[MASK:.*]] = attn.mask.causal
// CHECK: attn.bwd %arg0, %arg1, %arg2, %out, %lse, %arg3 dlse(%arg4 : {{.*}}) mask(%[[MASK]]) scale(5.000000e-01)
// CHECK: return %dq, %dk, %dv
func.func @causal(%q: !t, %k: !t, %v: !t) -> (!t, !r) {
  %mask = attn.mask.causal
  %out, %lse = attn.fwd %q, %k, %v mask(%mask) scale(0.5) : !t, !t, !t -> !t, !r
  return %out, %lse : !t, !r
}

// CHECK-LABEL: @shared_bwd(
// CHECK: %[[ZERO:.*]] = tensor.splat
// CHECK: attn.bwd %arg1, %arg0, %arg0, %out, %lse, %[[ZERO]] dlse(%arg2
// CHECK: %[[SUM:.*]] = arith.addf %dk, %dv
// CHECK: return %[[SUM]], %dq
func.func @shared(%kv: !t, %q: !t) -> !r {
  %out, %lse = attn.fwd %q, %kv, %kv : !t, !t, !t -> !t, !r
  return %lse : !r
}

// -----

!t = tensor<?x?x2x8xf16>
func.func @other_op(%x: !t) -> !t {
  %k = arith.negf %x : !t
  // expected-error @below {{cannot be differentiated: k is not an argument of the function}}
  %out, %lse = attn.fwd %x, %k, %x : !t, !t, !t -> !t, tensor<?x2x?xf32>
  return %out : !t
}
