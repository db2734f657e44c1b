// Causal attention over documents that are packed into rows, and its gradients.
//
//   attn-run docs/examples/packed_causal.mlir --check

!tokens = tensor<?x?x?x128xbf16> // [batch, length, heads, head size]
!rows = tensor<?x?x?xf32>        // [batch, heads, length]
!ids = tensor<?x?xi32>           // [batch, length]; a negative id is padding

func.func @packed_causal(%q: !tokens, %k: !tokens, %v: !tokens,
                         %segment_ids: !ids, %dout: !tokens)
    -> (!tokens, !tokens, !tokens, !tokens) {
  %causal = attn.mask.causal
  %documents = attn.mask.segments %segment_ids : !ids
  %mask = attn.mask.and %causal, %documents

  %out, %lse = attn.fwd %q, %k, %v mask(%mask)
      : !tokens, !tokens, !tokens -> !tokens, !rows

  %dq, %dk, %dv = attn.bwd %q, %k, %v, %out, %lse, %dout mask(%mask)
      : !tokens, !tokens, !tokens, !tokens, !rows, !tokens
      -> dq(!tokens) dk(!tokens) dv(!tokens)

  return %out, %dq, %dk, %dv : !tokens, !tokens, !tokens, !tokens
}
