// RUN: attn-opt %s --split-input-file --verify-diagnostics --verify-roundtrip | FileCheck %s

!t = tensor<?x7x2x8xf16>
!r = tensor<?x2x7xf32>

// CHECK-LABEL: @syntax
// CHECK: %out, %lse = attn.merge (%arg0, %arg1), (%arg2, %arg3) : tensor<?x7x2x8xf16>, tensor<?x2x7xf32>
// CHECK: %dpart_out, %dpart_lse = attn.merge_bwd (%arg0, %arg1), (%out, %lse), (%arg2, %arg3) :
func.func @syntax(%a: !t, %b: !r, %c: !t, %d: !r) -> (!t, !r) {
  %0:2 = attn.merge (%a, %b), (%c, %d) : !t, !r
  %1:2 = attn.merge_bwd (%a, %b), (%0#0, %0#1), (%c, %d) : !t, !r
  return %1#0, %1#1 : !t, !r
}

// -----

func.func @sizes(%out: tensor<1x7x2x8xf16>, %lse: tensor<1x7x2xf32>) {
  // expected-error @below {{lse has head count 7, but out has 2}}
  %0:2 = attn.merge (%out, %lse) : tensor<1x7x2x8xf16>, tensor<1x7x2xf32>
  return
}

// -----

func.func @head_size(%out: tensor<1x7x2x?xf16>, %lse: tensor<1x2x7xf32>) {
  // expected-error @below {{must have a static, positive head size}}
  %0:2 = attn.merge (%out, %lse) : tensor<1x7x2x?xf16>, tensor<1x2x7xf32>
  return
}

// -----

func.func @no_parts() {
  // expected-error @below {{needs one or more pairs of out and lse}}
  %0:2 = "attn.merge"() : () -> (tensor<1x7x2x8xf16>, tensor<1x2x7xf32>)
  return
}
