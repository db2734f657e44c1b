// RUN: attn-opt %s --resolve-ranked-shaped-type-result-dims | FileCheck %s

!t = tensor<?x?x?x8xf16>
!r = tensor<?x?x?xf32>

// CHECK-LABEL: @shapes
// CHECK-NOT: attn.
// CHECK-DAG: %[[HEADS:.*]] = tensor.dim %arg0, %c2
// CHECK-DAG: %[[KEYS:.*]] = tensor.dim %arg1, %c1
// CHECK: return %[[HEADS]], %[[KEYS]]
func.func @shapes(%q: !t, %k: !t, %v: !t) -> (index, index) {
  %c1 = arith.constant 1 : index
  %out, %lse = attn.fwd %q, %k, %v : !t, !t, !t -> !t, !r
  %dv = attn.bwd %q, %k, %v, %out, %lse, %out : !t, !t, !t, !t, !r, !t -> dv(!t)
  %heads = tensor.dim %lse, %c1 : !r
  %keys = tensor.dim %dv, %c1 : !t
  return %heads, %keys : index, index
}
