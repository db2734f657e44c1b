// RUN: attn-opt %s --split-input-file --verify-diagnostics --verify-roundtrip | FileCheck %s

!wide = tensor<?x?x?x64xbf16>
!fp8 = tensor<?x?x?x64xf8E4M3FN>
!scales = tensor<?x?x3x?xf32>
!documents = tensor<?x?x?xi32>

// CHECK-LABEL: @both_directions
// CHECK: %rounded_q, %rounded_k, %rounded_v, %scales, %documents = attn.quantize {{.*}} mask({{.*}}) positions(
// CHECK: %rounded_dout, %all_scales = attn.quantize_dout {{.*}}, %scales, %documents scale(5.000000e-01)
func.func @both_directions(%x: !wide, %amaxes: tensor<?x?x?xf32>, %at: index) {
  %causal = attn.mask.causal
  %r:5 = attn.quantize %x, %x, %x mask(%causal) positions(%at, %at)
      : !wide, !wide, !wide -> !fp8, !fp8, !fp8, !scales, !documents
  %d:2 = attn.quantize_dout %r#0, %r#1, %r#2, %x, %amaxes, %r#3, %r#4 scale(0.5)
      : !fp8, !fp8, !fp8, !wide, tensor<?x?x?xf32>, !scales, !documents
      -> !fp8, tensor<?x?x6x?xf32>
  return
}

// -----

!wide = tensor<?x?x?x64xf32>
!fp8 = tensor<?x?x?x64xf8E4M3FN>

func.func @wide_operands(%x: !wide) {
  // expected-error @+1 {{q has elements of 'f32', but must have f16 or bf16}}
  %r:5 = attn.quantize %x, %x, %x : !wide, !wide, !wide
      -> !fp8, !fp8, !fp8, tensor<?x?x3x?xf32>, tensor<?x?x?xi32>
  return
}

// -----

!wide = tensor<?x?x?x64xf16>
!fp8 = tensor<?x?x?x64xf8E5M2>

func.func @other_format(%x: !wide) {
  // expected-error @+1 {{rounded_q has elements of 'f8E5M2', but must have E4M3}}
  %r:5 = attn.quantize %x, %x, %x : !wide, !wide, !wide
      -> !fp8, !fp8, !fp8, tensor<?x?x3x?xf32>, tensor<?x?x?xi32>
  return
}

// -----

!wide = tensor<1x8x2x64xf16>
!fp8 = tensor<1x8x2x64xf8E4M3FN>

func.func @short_table(%x: !wide) {
  // expected-error @+1 {{documents has length 8, but q and k have 8 + 8 tokens}}
  %r:5 = attn.quantize %x, %x, %x : !wide, !wide, !wide
      -> !fp8, !fp8, !fp8, tensor<1x2x3x16xf32>, tensor<1x2x8xi32>
  return
}

// -----

!wide = tensor<?x?x?x64xbf16>
!fp8 = tensor<?x?x?x64xf8E4M3FN>
!rows = tensor<?x?x?xf32>
!scales = tensor<?x?x3x?xf32>

func.func @few_fields(%x: !fp8, %dout: !wide, %amaxes: !rows, %scales: !scales,
                      %documents: tensor<?x?x?xi32>) {
  // expected-error @+1 {{needs 6 scales for each token, but has 'tensor<?x?x3x?xf32>'}}
  %d:2 = attn.quantize_dout %x, %x, %x, %dout, %amaxes, %scales, %documents
      : !fp8, !fp8, !fp8, !wide, !rows, !scales, tensor<?x?x?xi32> -> !fp8, !scales
  return
}
