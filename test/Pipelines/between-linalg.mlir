// Attention in someone else's function.

// RUN: attn-run %s --target=cpu --check | FileCheck %s --check-prefix=RESULT
// RESULT: check result0: {{.*}}: ok

// The pipeline leaves the other ops alone.
// RUN: attn-opt %s --attn-pipeline=target=cpu | FileCheck %s --implicit-check-not=tile.
// CHECK-LABEL: func.func @layer
// CHECK: linalg.matmul {{.*}} -> tensor<150x96xf32>
// CHECK: tensor.extract_slice
// CHECK: call @attn_fwd(
// CHECK: bufferization.to_tensor
// CHECK: linalg.matmul {{.*}} -> tensor<150x8xf32>
// CHECK: llvm.mlir.global private constant @attn_fwd_file
// CHECK: func.func private @attn_fwd(
// CHECK: %[[STATUS:.*]] = llvm.call @attnRunEmbedded(
// CHECK: llvm.call @attnExitOnError(%[[STATUS]])

// A run bufferizes with the rest, and reads views in place.
// RUN: attn-opt %s --attn-algorithm-pipeline=target=cpu --one-shot-bufferize \
// RUN:   | FileCheck %s --check-prefix=BUFFERS --implicit-check-not=memref.copy
// BUFFERS: %[[Q:.*]] = memref.subview
// BUFFERS: tile.run @attn_fwd(%[[Q]], {{.*}} outs({{.*}} : memref<1x150x2x16xf32>, memref<1x2x150xf32>){{$}}

!qkv = tensor<1x150x6x16xf32>
!heads = tensor<1x150x2x16xf32>

func.func @layer(%x: tensor<150x4xf32>, %w_in: tensor<4x96xf32>,
                 %w_out: tensor<32x8xf32>) -> tensor<150x8xf32> {
  %zero = arith.constant 0.0 : f32
  %0 = tensor.empty() : tensor<150x96xf32>
  %1 = linalg.fill ins(%zero : f32) outs(%0 : tensor<150x96xf32>) -> tensor<150x96xf32>
  %2 = linalg.matmul ins(%x, %w_in : tensor<150x4xf32>, tensor<4x96xf32>)
      outs(%1 : tensor<150x96xf32>) -> tensor<150x96xf32>
  %qkv = tensor.expand_shape %2 [[0, 1], [2, 3]] output_shape [1, 150, 6, 16]
      : tensor<150x96xf32> into !qkv
  %q = tensor.extract_slice %qkv[0, 0, 0, 0] [1, 150, 2, 16] [1, 1, 1, 1] : !qkv to !heads
  %k = tensor.extract_slice %qkv[0, 0, 2, 0] [1, 150, 2, 16] [1, 1, 1, 1] : !qkv to !heads
  %v = tensor.extract_slice %qkv[0, 0, 4, 0] [1, 150, 2, 16] [1, 1, 1, 1] : !qkv to !heads

  %mask = attn.mask.causal
  %out, %lse = attn.fwd %q, %k, %v mask(%mask)
      : !heads, !heads, !heads -> !heads, tensor<1x2x150xf32>

  %3 = tensor.collapse_shape %out [[0, 1], [2, 3]] : !heads into tensor<150x32xf32>
  %4 = tensor.empty() : tensor<150x8xf32>
  %5 = linalg.fill ins(%zero : f32) outs(%4 : tensor<150x8xf32>) -> tensor<150x8xf32>
  %y = linalg.matmul ins(%3, %w_out : tensor<150x32xf32>, tensor<32x8xf32>)
      outs(%5 : tensor<150x8xf32>) -> tensor<150x8xf32>
  return %y : tensor<150x8xf32>
}
