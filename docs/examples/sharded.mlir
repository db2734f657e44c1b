// Packed causal attention and its gradients on a grid of 2 x 2 devices. Only q
// is annotated: the ids, k, v, lse and the gradients follow it.
//
//   attn-opt docs/examples/sharded.mlir --attn-partition   # one device's program
//   attn-run docs/examples/sharded.mlir --check            # all four, against one

!queries = tensor<2x128x8x64xbf16> // [batch, length, heads, head size]
!keys = tensor<2x128x2x64xbf16>
!rows = tensor<2x8x128xf32>
!ids = tensor<2x128xi32>

shard.grid @devices(shape = 2x2)

func.func @sharded(%q: !queries, %k: !keys, %v: !keys, %segment_ids: !ids,
                   %dout: !queries) -> (!queries, !rows, !queries, !keys, !keys) {
  // The grid's axis 0 divides the length, and its axis 1 the heads.
  %split = shard.sharding @devices split_axes = [[], [0], [1]] : !shard.sharding
  %split_q = shard.shard %q to %split : !queries

  %causal = attn.mask.causal
  %documents = attn.mask.segments %segment_ids : !ids
  %mask = attn.mask.and %causal, %documents

  %out, %lse = attn.fwd %split_q, %k, %v mask(%mask)
      : !queries, !keys, !keys -> !queries, !rows

  %dq, %dk, %dv = attn.bwd %split_q, %k, %v, %out, %lse, %dout mask(%mask)
      : !queries, !keys, !keys, !queries, !rows, !queries
      -> dq(!queries) dk(!keys) dv(!keys)

  return %out, %lse, %dq, %dk, %dv : !queries, !rows, !queries, !keys, !keys
}
