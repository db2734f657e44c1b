// The smallest example.

!tokens = tensor<?x?x?x64xf16> // [batch, length, heads, head size]

func.func @causal(%q: !tokens, %k: !tokens, %v: !tokens) -> !tokens {
  %mask = attn.mask.causal
  %out, %lse = attn.fwd %q, %k, %v mask(%mask)
      : !tokens, !tokens, !tokens -> !tokens, tensor<?x?x?xf32>
  return %out : !tokens
}
