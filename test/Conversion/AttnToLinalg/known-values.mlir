// Results that can be worked out by hand, from the kernels and, through
// --check, from the reference. With keys of zero, a row is the mean of the
// values that it sees.
// RUN: attn-run %s --target=cpu --check | FileCheck %s

!q = tensor<1x3x1x1xf32>
!kv = tensor<1x4x1x1xf32>
!rows = tensor<1x1x3xf32>

func.func private @operands() -> (!q, !kv, !kv) {
  %q = arith.constant dense<1.0> : !q
  %k = arith.constant dense<0.0> : !kv
  %v = arith.constant dense<[[[[1.0]], [[3.0]], [[8.0]], [[20.0]]]]> : !kv
  return %q, %k, %v : !q, !kv, !kv
}

// CHECK-LABEL: @corners
// CHECK-NEXT: = [1, 2, 4]
// CHECK-NEXT: = [2, 4, 8]
// CHECK-NEXT: = [0, 0.693147, 1.09861]
func.func @corners() -> (!q, !q, !rows) {
  %q, %k, %v = call @operands() : () -> (!q, !kv, !kv)
  %top = attn.mask.causal from top_left
  %bottom = attn.mask.causal from bottom_right
  %0:2 = attn.fwd %q, %k, %v mask(%top) : !q, !kv, !kv -> !q, !rows
  %1:2 = attn.fwd %q, %k, %v mask(%bottom) : !q, !kv, !kv -> !q, !rows
  return %0#0, %1#0, %0#1 : !q, !q, !rows
}

// The diagonals are -1, 0 and 1.
// CHECK-LABEL: @positions
// CHECK-NEXT: = [1, 2, 5.5]
func.func @positions() -> !q {
  %q, %k, %v = call @operands() : () -> (!q, !kv, !kv)
  %i = arith.constant 100 : index
  %j = arith.constant 101 : index
  %mask = attn.mask.window left(0) right(1) from top_left
  %0:2 = attn.fwd %q, %k, %v mask(%mask) positions(%i, %j)
      : !q, !kv, !kv -> !q, !rows
  return %0#0 : !q
}

// CHECK-LABEL: @padding
// CHECK-NEXT: = [3, 0, 4.5]
// CHECK-NEXT: = [0, -inf, 0.693147]
// CHECK-NEXT: = [0.5, 1, 0.5, 0]
// CHECK-NEXT: = [-1.75, 0, 1.75, 0]
func.func @padding() -> (!q, !rows, !kv, !kv) {
  %q, %k, %v = call @operands() : () -> (!q, !kv, !kv)
  %ids = arith.constant dense<[[2, -1, 7]]> : tensor<1x3xi8>
  %kv_ids = arith.constant dense<[[7, 2, 7, -1]]> : tensor<1x4xi64>
  %mask = attn.mask.segments %ids, %kv_ids : tensor<1x3xi8>, tensor<1x4xi64>
  %out, %lse = attn.fwd %q, %k, %v mask(%mask) : !q, !kv, !kv -> !q, !rows
  %dk, %dv = attn.bwd %q, %k, %v, %out, %lse, %q mask(%mask)
      : !q, !kv, !kv, !q, !rows, !q -> dk(!kv) dv(!kv)
  return %out, %lse, %dv, %dk : !q, !rows, !kv, !kv
}

// No unsigned id is padding, whatever its top bit.
// CHECK-LABEL: @unsigned
// CHECK-NEXT: = [2, 8, 0]
// CHECK-NEXT: = [2, 8, 0]
// CHECK-NEXT: = [2, 14, 2]
func.func @unsigned() -> (!q, !q, !q) {
  %q, %k, %v = call @operands() : () -> (!q, !kv, !kv)
  %a = arith.constant dense<[[200, 0, 255]]> : tensor<1x3xui8>
  %b = arith.constant dense<[[200, 200, 0, -1]]> : tensor<1x4xsi16>
  %bytes = attn.mask.segments %a, %b : tensor<1x3xui8>, tensor<1x4xsi16>
  %0:2 = attn.fwd %q, %k, %v mask(%bytes) : !q, !kv, !kv -> !q, !rows

  %c = arith.constant dense<[[0xFFFFFFFFFFFFFFFF, 0, 5]]> : tensor<1x3xui64>
  %d = arith.constant dense<[[0xFFFFFFFFFFFFFFFF, 0xFFFFFFFFFFFFFFFF, 0,
                              0x7FFFFFFFFFFFFFFF]]> : tensor<1x4xui64>
  %words = attn.mask.segments %c, %d : tensor<1x3xui64>, tensor<1x4xui64>
  %1:2 = attn.fwd %q, %k, %v mask(%words) : !q, !kv, !kv -> !q, !rows

  %e = arith.constant dense<[[true, false, true]]> : tensor<1x3xi1>
  %f = arith.constant dense<[[true, true, false, false]]> : tensor<1x4xi1>
  %bits = attn.mask.segments %e, %f : tensor<1x3xi1>, tensor<1x4xi1>
  %2:2 = attn.fwd %q, %k, %v mask(%bits) : !q, !kv, !kv -> !q, !rows
  return %0#0, %1#0, %2#0 : !q, !q, !q
}

// The last offsets are clamped, and each segment has its own corner.
// CHECK-LABEL: @offsets
// CHECK-NEXT: = [2, 8, 14]
func.func @offsets() -> !q {
  %q, %k, %v = call @operands() : () -> (!q, !kv, !kv)
  %a = arith.constant dense<[0, 1, 99]> : tensor<3xi32>
  %b = arith.constant dense<[0, 2, 0xFFFFFFFFFFFFFFFF]> : tensor<3xui64>
  %segments = attn.mask.offsets %a, %b : tensor<3xi32>, tensor<3xui64>
  %causal = attn.mask.causal from bottom_right
  %mask = attn.mask.and %segments, %causal
  %0:2 = attn.fwd %q, %k, %v mask(%mask) : !q, !kv, !kv -> !q, !rows
  return %0#0 : !q
}
