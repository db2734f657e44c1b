!tokens = tensor<?x?x1x1xf32>

func.func @attention(%q: !tokens, %k: !tokens, %v: !tokens) -> !tokens {
  %out, %lse = attn.fwd %q, %k, %v : !tokens, !tokens, !tokens -> !tokens, tensor<?x1x?xf32>
  return %out : !tokens
}
