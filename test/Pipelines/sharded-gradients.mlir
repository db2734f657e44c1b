// RUN: attn-opt %s --attn-derive-backward -o %t
// RUN: attn-opt %t --pass-pipeline='builtin.module(func.func(sharding-propagation,shard-partition))' \
// RUN:   | FileCheck %s
// RUN: attn-run %t --function=layer_bwd --target=cpu --check | FileCheck %s --check-prefix=VALUES

shard.grid @line(shape = 3)
!x = tensor<1x24x2x8xf32>
!r = tensor<1x2x24xf32>

// The annotation outlives differentiation, and upstream's passes alone follow it.
// CHECK-LABEL: @layer_bwd(
// CHECK-SAME: -> (tensor<1x8x2x8xf32>, tensor<1x24x2x8xf32>)
// CHECK-COUNT-2: shard.all_reduce
// VALUES-COUNT-2: check {{.*}}: ok
func.func @layer(%whole: !x, %kv: !x) -> !x {
  %split = shard.sharding @line split_axes = [[], [0]] : !shard.sharding
  %q = shard.shard %whole to %split : !x
  %causal = attn.mask.causal
  %out, %lse = attn.fwd %q, %kv, %kv mask(%causal) : !x, !x, !x -> !x, !r
  return %out : !x
}
