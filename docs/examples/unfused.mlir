// Causal attention in linalg, which --raise-linalg-to-attn recognizes.

!tokens = tensor<8x256x64xf16> // [heads, length, head size]
!scores = tensor<8x256x256xf32>
#each = affine_map<(h, i, j) -> (h, i, j)>

func.func @unfused(%q: !tokens, %k: !tokens, %v: !tokens) -> tensor<8x256x64xf32> {
  %scale = arith.constant 0.125 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %zeros = arith.constant dense<0.0> : !scores
  %dots = linalg.contract indexing_maps = [affine_map<(h, i, j, d) -> (h, i, d)>,
                                           affine_map<(h, i, j, d) -> (h, j, d)>,
                                           affine_map<(h, i, j, d) -> (h, i, j)>]
      ins(%q, %k : !tokens, !tokens) outs(%zeros : !scores) -> !scores

  %scores = linalg.generic {indexing_maps = [#each],
                            iterator_types = ["parallel", "parallel", "parallel"]}
      outs(%dots : !scores) {
  ^bb0(%dot: f32):
    %i = linalg.index 1 : index
    %j = linalg.index 2 : index
    %visible = arith.cmpi sle, %j, %i : index
    %scaled = arith.mulf %dot, %scale : f32
    %score = arith.select %visible, %scaled, %hidden : f32
    linalg.yield %score : f32
  } -> !scores

  %weights = linalg.softmax dimension(2) ins(%scores : !scores) outs(%zeros : !scores) -> !scores
  %init = arith.constant dense<0.0> : tensor<8x256x64xf32>
  %out = linalg.batch_matmul ins(%weights, %v : !scores, !tokens)
      outs(%init : tensor<8x256x64xf32>) -> tensor<8x256x64xf32>
  return %out : tensor<8x256x64xf32>
}
