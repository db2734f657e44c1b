// RUN: attn-run %s --target=cpu --check | FileCheck %s
// RUN: %if emulated-cuda %{ rm -rf %t && mkdir %t %}
// RUN: %if emulated-cuda %{ %{emulate} attn-run %s --target=sm_90a --check | FileCheck %s %}

// CHECK-COUNT-11: check {{.*}}: ok

!q = tensor<?x?x?x48xbf16>
!v = tensor<?x?x?x16xbf16>
!q8 = tensor<?x?x?x48xf8E4M3FN>
!v8 = tensor<?x?x?x16xf8E4M3FN>
!rows = tensor<?x?x?xf32>
!scales = tensor<?x?x3x?xf32>
!all = tensor<?x?x6x?xf32>
!documents = tensor<?x?x?xi32>

func.func @quantize(%q: !q, %k: !q, %v: !v, %dout: !v, %weights: !rows,
                    %ids: tensor<?x?xi32>, %offsets: tensor<?xi32>)
    -> (!q8, !q8, !v8, !scales, !documents, !v8, !all, !scales, !documents,
        !scales, !documents) {
  %causal = attn.mask.causal
  %segments = attn.mask.segments %ids : tensor<?x?xi32>
  %packed = attn.mask.and %causal, %segments
  %q8, %k8, %v8, %scales, %documents = attn.quantize %q, %k, %v mask(%packed)
      : !q, !q, !v -> !q8, !q8, !v8, !scales, !documents
  %dout8, %all = attn.quantize_dout %q8, %k8, %v8, %dout, %weights, %scales,
      %documents scale(-0.5) : !q8, !q8, !v8, !v, !rows, !scales, !documents
      -> !v8, !all

  %bounds = attn.mask.offsets %offsets : tensor<?xi32>
  %by_offsets:5 = attn.quantize %q, %k, %v mask(%bounds)
      : !q, !q, !v -> !q8, !q8, !v8, !scales, !documents

  // Within each segment, the first KV head's tokens form three interleaved
  // documents, and the second's one.
  %strided = attn.mask.function {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %c0 = arith.constant 0 : i32
    %c2 = arith.constant 2 : i32
    %c3 = arith.constant 3 : i32
    %distance = arith.subi %i, %j : i32
    %rest = arith.remsi %distance, %c3 : i32
    %aligned = arith.cmpi eq, %rest, %c0 : i32
    %sees_all = arith.cmpi sgt, %h, %c2 : i32
    %visible = arith.ori %aligned, %sees_all : i1
    attn.yield %visible : i1
  }
  %both = attn.mask.and %packed, %strided
  %by_pairs:5 = attn.quantize %q, %k, %v mask(%both)
      : !q, !q, !v -> !q8, !q8, !v8, !scales, !documents
  return %q8, %k8, %v8, %scales, %documents, %dout8, %all, %by_offsets#3,
      %by_offsets#4, %by_pairs#3, %by_pairs#4
      : !q8, !q8, !v8, !scales, !documents, !v8, !all, !scales, !documents,
        !scales, !documents
}
