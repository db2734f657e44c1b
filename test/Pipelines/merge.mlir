// RUN: attn-run %s --function=known_values --target=cpu --check \
// RUN:   | FileCheck %s --check-prefix=VALUES

// Without the constants, every function can be differentiated.
// RUN: sed '/^func.func @known_values/,/^}/d' %s | attn-opt --attn-derive-backward > %t
// RUN: attn-run %t --function=parts_bwd --target=cpu --check | FileCheck %s --check-prefix=PARTS
// RUN: attn-run %t --function=halves_bwd --target=cpu --check | FileCheck %s --check-prefix=HALVES
// RUN: sed '/^func.func @\(known_values\|halves\)/,/^}/d' %s | attn-opt --attn-derive-backward > %t
// RUN: attn-compile %t --target=sm_90a -o %t.kernel

!out = tensor<1x4x1x1xf32>
!lse = tensor<1x1x4xf32>

// The rows: weights of 1 to 3, one empty part, two, and scores too large for
// log(2) to change them.
// VALUES: = [7, 5, 0, 3]
// VALUES: = [1.38629, 2, -inf, 1e+30]
// VALUES: = [0.25, 0, 0, {{.*}}]
// VALUES: = [-0.25, 0, 0, {{.*}}]
func.func @known_values() -> (!out, !lse, !out, !lse) {
  %a = arith.constant dense<[[[[4.0]], [[0.0]], [[0.0]], [[2.0]]]]> : !out
  %b = arith.constant dense<[[[[8.0]], [[5.0]], [[0.0]], [[4.0]]]]> : !out
  %la = arith.constant dense<[[[0.0, 0xFF800000, 0xFF800000, 1.0e30]]]> : !lse
  %lb = arith.constant dense<[[[1.09861229, 2.0, 0xFF800000, 1.0e30]]]> : !lse
  %out, %lse = attn.merge (%a, %la), (%b, %lb) : !out, !lse

  %dout = arith.constant dense<1.0> : !out
  %dlse = arith.constant dense<2.0> : !lse
  %da, %dla = attn.merge_bwd (%a, %la), (%out, %lse), (%dout, %dlse) : !out, !lse
  return %out, %lse, %da, %dla : !out, !lse, !out, !lse
}

!t = tensor<?x?x?x24xbf16>
!r = tensor<?x?x?xf32>

// PARTS-COUNT-4: check {{.*}}: ok
func.func @parts(%a: !t, %la: !r, %b: !t, %lb: !r) -> (!t, !r) {
  %out, %lse = attn.merge (%a, %la), (%b, %lb) : !t, !r
  return %out, %lse : !t, !r
}

!q = tensor<1x70x2x8xf32>
!k = tensor<1x30x1x8xf32>
!rows = tensor<1x2x70xf32>

// The first 40 rows are empty in the first part.
// HALVES-COUNT-5: check {{.*}}: ok
func.func @halves(%q: !q, %k0: !k, %v0: !k, %k1: !k, %v1: !k) -> !q {
  %causal = attn.mask.causal from bottom_right
  %0:2 = attn.fwd %q, %k0, %v0 mask(%causal) : !q, !k, !k -> !q, !rows
  %1:2 = attn.fwd %q, %k1, %v1 : !q, !k, !k -> !q, !rows
  %out, %lse = attn.merge (%0#0, %0#1), (%1#0, %1#1) : !q, !rows
  return %out : !q
}
