// A projection, causal attention, and another projection.

!x = tensor<3x2xf32>
!tokens = tensor<1x3x1x2xf32>

func.func @layer(%x: !x) -> !x attributes {llvm.emit_c_interface} {
  %zeros = arith.constant dense<0.0> : !x
  %w_in = arith.constant dense<[[1.0, 0.5], [-0.5, 1.0]]> : tensor<2x2xf32>
  %w_out = arith.constant dense<[[2.0, 0.0], [1.0, -1.0]]> : tensor<2x2xf32>

  %0 = linalg.matmul ins(%x, %w_in : !x, tensor<2x2xf32>) outs(%zeros : !x) -> !x
  %h = tensor.expand_shape %0 [[0, 1], [2, 3]] output_shape [1, 3, 1, 2] : !x into !tokens
  %mask = attn.mask.causal
  %out, %lse = attn.fwd %h, %h, %h mask(%mask)
      : !tokens, !tokens, !tokens -> !tokens, tensor<1x1x3xf32>
  %1 = tensor.collapse_shape %out [[0, 1], [2, 3]] : !tokens into !x
  %y = linalg.matmul ins(%1, %w_out : !x, tensor<2x2xf32>) outs(%zeros : !x) -> !x
  return %y : !x
}
