// attn-run executes every shard, and checks against the unsharded reference.
// RUN: attn-run %S/../../../../docs/examples/sharded.mlir --target=cpu --check \
// RUN:   | FileCheck %s --check-prefix=EXAMPLE
// RUN: attn-run %s --target=cpu --check | FileCheck %s
// RUN: attn-opt %s --attn-serialize-shards | FileCheck %s --check-prefix=IR

// EXAMPLE: @sharded on cpu, shard by shard
// EXAMPLE-COUNT-5: check {{.*}}: ok

// IR-NOT: shard.
// IR-LABEL: @keys_and_batch(%arg0: tensor<2x20x4x8xf32>
// IR-COUNT-6: call @shard(
// IR-NOT: shard.

shard.grid @grid(shape = 2x3)
shard.grid @line(shape = 2)

!q = tensor<2x20x4x8xf32>
!k = tensor<2x60x2x8xf32>
!r = tensor<2x4x20xf32>

// The window hides the first shard of keys from every query.
// CHECK-LABEL: @keys_and_batch on cpu, shard by shard
// CHECK-COUNT-5: check {{.*}}: ok
func.func @keys_and_batch(%q: !q, %whole_k: !k, %v: !k, %dout: !q, %dlse: !r)
    -> (!q, !r, !q, !k, !k) {
  %split = shard.sharding @grid split_axes = [[0], [1]] : !shard.sharding
  %k = shard.shard %whole_k to %split : !k
  %mask = attn.mask.window left(15) right(2) from bottom_right
  %out, %lse = attn.fwd %q, %k, %v mask(%mask) : !q, !k, !k -> !q, !r
  %dq, %dk, %dv = attn.bwd %q, %k, %v, %out, %lse, %dout dlse(%dlse : !r) mask(%mask)
      : !q, !k, !k, !q, !r, !q -> dq(!q) dk(!k) dv(!k)
  return %out, %lse, %dq, %dk, %dv : !q, !r, !q, !k, !k
}

!x = tensor<?x48x?x8xf32>
!rows = tensor<?x?x48xf32>
!ids = tensor<?x48xi32>

// Queries and keys are split along different axes of the grid, and the ids
// that serve both along neither of those ways.
// CHECK-LABEL: @queries_and_keys
// CHECK-COUNT-4: check {{.*}}: ok
func.func @queries_and_keys(%whole_q: !x, %whole_k: !x, %v: !x, %whole_ids: !ids, %dout: !x)
    -> (!x, !rows, !x, !x) {
  %rows = shard.sharding @grid split_axes = [[], [1]] : !shard.sharding
  %columns = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %both = shard.sharding @grid split_axes = [[], [1, 0]] : !shard.sharding
  %q = shard.shard %whole_q to %rows : !x
  %k = shard.shard %whole_k to %columns : !x
  %ids = shard.shard %whole_ids to %both : !ids
  %causal = attn.mask.causal
  %documents = attn.mask.segments %ids : !ids
  %mask = attn.mask.and %causal, %documents
  %out, %lse = attn.fwd %q, %k, %v mask(%mask) : !x, !x, !x -> !x, !rows
  %dq, %dv = attn.bwd %q, %k, %v, %out, %lse, %dout mask(%mask)
      : !x, !x, !x, !x, !rows, !x -> dq(!x) dv(!x)
  return %out, %lse, %dq, %dv : !x, !rows, !x, !x
}

!one = tensor<2x20x1x8xf32>

// CHECK-LABEL: @one_kv_head
// CHECK-COUNT-2: check {{.*}}: ok
func.func @one_kv_head(%whole_q: !q, %k: !one, %v: !one, %offsets: tensor<4xi32>, %dout: !q)
    -> (!q, !one) {
  %split = shard.sharding @line split_axes = [[], [], [0]] : !shard.sharding
  %q = shard.shard %whole_q to %split : !q
  %mask = attn.mask.offsets %offsets : tensor<4xi32>
  %out, %lse = attn.fwd %q, %k, %v mask(%mask) group_size(4) : !q, !one, !one -> !q, !r
  %dk = attn.bwd %q, %k, %v, %out, %lse, %dout mask(%mask) group_size(4)
      : !q, !one, !one, !q, !r, !q -> dk(!one)
  return %out, %dk : !q, !one
}

// One tensor is q, k and v, between ops of another dialect, and the result is
// wanted in another split.
// CHECK-LABEL: @among_other_ops
// CHECK: check {{.*}}: ok
func.func @among_other_ops(%whole: !q, %scratch: !q) -> !q {
  %tokens = shard.sharding @line split_axes = [[], [0]] : !shard.sharding
  %heads = shard.sharding @line split_axes = [[], [], [0]] : !shard.sharding
  %x = shard.shard %whole to %tokens : !q
  %y = linalg.negf ins(%x : !q) outs(%scratch : !q) -> !q
  %split_y = shard.shard %y to %tokens : !q
  %i = arith.constant 3 : index
  %j = arith.constant 5 : index
  %causal = attn.mask.causal
  %out, %lse = attn.fwd %split_y, %split_y, %split_y mask(%causal) positions(%i, %j)
      : !q, !q, !q -> !q, !r
  %by_tokens = shard.shard %out to %tokens : !q
  %by_heads = shard.shard %by_tokens to %heads annotate_for_users : !q
  return %by_heads : !q
}
