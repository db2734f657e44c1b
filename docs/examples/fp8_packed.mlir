// FP8 attention over packed documents, and its gradients. Activations are E4M3, and gradients E5M2.
//
//   attn-run docs/examples/fp8_packed.mlir --check

!tokens = tensor<?x?x?x128xf8E4M3FN> // [batch, length, heads, head size]
!grads = tensor<?x?x?x128xf8E5M2>
!rows = tensor<?x?x?xf32>            // [batch, heads, length]
!ids = tensor<?x?xi32>               // [batch, length]; a negative id is padding

// descale_q, descale_k, descale_v, descale_s, scale_s, scale_o, and for the backward
// descale_o, descale_dO, descale_dP, scale_dQ, scale_dK, scale_dV, scale_dP.
!scales = tensor<13xf32>
!amaxes = tensor<2xf32>              // S, O
!grad_amaxes = tensor<4xf32>         // dQ, dK, dV, dP

func.func @fp8_packed(%q: !tokens, %k: !tokens, %v: !tokens,
                      %segment_ids: !ids, %dout: !grads, %scales: !scales)
    -> (!tokens, !amaxes, !grads, !grads, !grads, !grad_amaxes) {
  %causal = attn.mask.causal
  %documents = attn.mask.segments %segment_ids : !ids
  %mask = attn.mask.and %causal, %documents

  %out, %lse, %amaxes = attn.fwd %q, %k, %v mask(%mask) scales(%scales : !scales)
      : !tokens, !tokens, !tokens -> !tokens, !rows amaxes(!amaxes)

  %dq, %dk, %dv, %grad_amaxes = attn.bwd %q, %k, %v, %out, %lse, %dout
      mask(%mask) scales(%scales : !scales)
      : !tokens, !tokens, !tokens, !tokens, !rows, !grads
      -> dq(!grads) dk(!grads) dv(!grads) amaxes(!grad_amaxes)

  return %out, %amaxes, %dq, %dk, %dv, %grad_amaxes
      : !tokens, !amaxes, !grads, !grads, !grads, !grad_amaxes
}
