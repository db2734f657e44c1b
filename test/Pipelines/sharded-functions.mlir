// Each function and the dropout mask depend on all four indices, so a shard
// that saw its own would miss the unsharded reference.
// RUN: attn-run %s --target=cpu --check | FileCheck %s
// RUN: sed 's/\[\[0\], \[\], \[1\]\]/[[], [0]]/; s/\[\[0\]\]/[[], [1]]/' %s \
// RUN:   | attn-run - --target=cpu --check | FileCheck %s

// CHECK: shard by shard
// CHECK-COUNT-6: check {{.*}}: ok

shard.grid @grid(shape = 2x2)
!q = tensor<2x24x4x8xf32>
!k = tensor<2x16x2x8xf32>
!r = tensor<2x4x24xf32>
!sinks = tensor<4xf32>
!table = tensor<2x4x24x16xf32>

// The first run splits the batch and the heads, and the second the queries and
// the keys. The first eight rows see only their sink.
func.func @functions(%whole_q: !q, %whole_k: !k, %v: !k, %sinks: !sinks, %table: !table, %dout: !q)
    -> (!q, !r, !q, !k, !sinks, !table) {
  %rows = shard.sharding @grid split_axes = [[0], [], [1]] : !shard.sharding
  %columns = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %q = shard.shard %whole_q to %rows : !q
  %k = shard.shard %whole_k to %columns : !k

  %five = arith.constant 5 : i32
  %score = attn.score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %bias = attn.read %table[%b, %h, %i, %j] : !table
    %sum = arith.addf %s, %bias : f32
    attn.yield %sum : f32
  }
  %stripes = attn.mask.function {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %0 = arith.addi %b, %h : i32
    %1 = arith.addi %0, %i : i32
    %2 = arith.remsi %1, %five : i32
    %3 = arith.remsi %j, %five : i32
    %visible = arith.cmpi ne, %2, %3 : i32
    attn.yield %visible : i1
  }
  %keep = attn.mask.function {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %0 = arith.xori %b, %i : i32
    %1 = arith.xori %h, %j : i32
    %2 = arith.addi %0, %1 : i32
    %3 = arith.remsi %2, %five : i32
    %zero = arith.constant 0 : i32
    %kept = arith.cmpi ne, %3, %zero : i32
    attn.yield %kept : i1
  }
  %causal = attn.mask.causal from bottom_right
  %mask = attn.mask.and %causal, %stripes

  %out, %lse = attn.fwd %q, %k, %v mask(%mask) score(%score) sinks(%sinks : !sinks)
      dropout(%keep, 0.2) : !q, !k, !k -> !q, !r
  %dq, %dv, %grads:2 = attn.bwd %q, %k, %v, %out, %lse, %dout mask(%mask) score(%score)
      sinks(%sinks : !sinks) dropout(%keep, 0.2) wrt(%sinks, %table : !sinks, !table)
      : !q, !k, !k, !q, !r, !q -> dq(!q) dv(!k) grads(!sinks, !table)
  return %out, %lse, %dq, %dv, %grads#0, %grads#1 : !q, !r, !q, !k, !sinks, !table
}
