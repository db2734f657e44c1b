// Causal attention with a learned gain for each head and a soft cap of 30. The
// compiler differentiates the score function, for the gains too.
//
//   attn-run docs/examples/custom_score.mlir --check

!tokens = tensor<?x?x4x64xbf16> // [batch, length, heads, head size]
!rows = tensor<?x4x?xf32>       // [batch, heads, length]
!gains = tensor<4xf32>          // [heads]

func.func @custom_score(%q: !tokens, %k: !tokens, %v: !tokens, %gains: !gains,
                        %dout: !tokens)
    -> (!tokens, !tokens, !tokens, !tokens, !gains) {
  %capped = attn.score {
  ^bb0(%score: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %cap = arith.constant 30.0 : f32
    %gain = attn.read %gains[%h] : !gains
    %factor = arith.divf %gain, %cap : f32
    %scaled = arith.mulf %score, %factor : f32
    %bounded = math.tanh %scaled : f32
    %result = arith.mulf %bounded, %cap : f32
    attn.yield %result : f32
  }
  // This gives the same kernels as attn.mask.causal.
  %causal = attn.mask.function {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %visible = arith.cmpi sle, %j, %i : i32
    attn.yield %visible : i1
  }

  %out, %lse = attn.fwd %q, %k, %v mask(%causal) score(%capped)
      : !tokens, !tokens, !tokens -> !tokens, !rows

  %dq, %dk, %dv, %dgains = attn.bwd %q, %k, %v, %out, %lse, %dout
      mask(%causal) score(%capped) wrt(%gains : !gains)
      : !tokens, !tokens, !tokens, !tokens, !rows, !tokens
      -> dq(!tokens) dk(!tokens) dv(!tokens) grads(!gains)

  return %out, %dq, %dk, %dv, %dgains
      : !tokens, !tokens, !tokens, !tokens, !gains
}
