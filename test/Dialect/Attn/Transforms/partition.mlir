// RUN: attn-opt %s --attn-partition --split-input-file --verify-diagnostics | FileCheck %s

shard.grid @grid(shape = 2x2)
!q = tensor<4x64x8x16xf16>
!k = tensor<4x64x2x16xf16>
!r = tensor<4x8x64xf32>

// One annotation reaches every tensor, and nothing is communicated.
// CHECK-LABEL: @batch_and_heads(
// CHECK-SAME: tensor<2x64x4x16xf16>, %arg1: tensor<2x64x1x16xf16>, %arg2: tensor<2x64x1x16xf16>
// CHECK-SAME: %arg3: tensor<2x64xi32>, %arg4: tensor<2x64x4x16xf16>)
// CHECK-SAME: -> (tensor<2x4x64xf32>, tensor<2x64x4x16xf16>, tensor<2x64x1x16xf16>)
// CHECK-NOT: shard.
// CHECK: return
func.func @batch_and_heads(%whole: !q, %k: !k, %v: !k, %ids: tensor<4x64xi32>, %dout: !q)
    -> (!r, !q, !k) {
  %split = shard.sharding @grid split_axes = [[0], [], [1]] : !shard.sharding
  %q = shard.shard %whole to %split : !q
  %mask = attn.mask.segments %ids : tensor<4x64xi32>
  %out, %lse = attn.fwd %q, %k, %v mask(%mask) : !q, !k, !k -> !q, !r
  %dq, %dk = attn.bwd %q, %k, %v, %out, %lse, %dout mask(%mask)
      : !q, !k, !k, !q, !r, !q -> dq(!q) dk(!k)
  return %lse, %dq, %dk : !r, !q, !k
}

// CHECK-LABEL: @queries(
// CHECK-SAME: %arg3: tensor<4x64xi32>
// CHECK-DAG: %[[IDS:.*]] = shard.all_slice %arg3 on @grid grid_axes = [1] slice_axis = 1
// CHECK-DAG: attn.mask.segments %[[IDS]], %arg3
// CHECK-DAG: attn.mask.causal from top_left
// CHECK-DAG: shard.process_multi_index on @grid axes = [1]
// CHECK: attn.fwd {{.*}} positions(
// CHECK: %dq, %dk = attn.bwd {{.*}} positions(
// CHECK: %[[DK:.*]] = shard.all_reduce %dk on @grid grid_axes = [1]
// CHECK: return %dq, %[[DK]]
func.func @queries(%whole: !q, %k: !k, %v: !k, %ids: tensor<4x64xi32>, %dout: !q) -> (!q, !k) {
  %split = shard.sharding @grid split_axes = [[], [1]] : !shard.sharding
  %q = shard.shard %whole to %split : !q
  %causal = attn.mask.causal
  %documents = attn.mask.segments %ids : tensor<4x64xi32>
  %mask = attn.mask.and %causal, %documents
  %out, %lse = attn.fwd %q, %k, %v mask(%mask) : !q, !k, !k -> !q, !r
  %dq, %dk = attn.bwd %q, %k, %v, %out, %lse, %dout mask(%mask)
      : !q, !k, !k, !q, !r, !q -> dq(!q) dk(!k)
  return %dq, %dk : !q, !k
}

// CHECK-LABEL: @keys(
// CHECK-SAME: %arg2: tensor<4x32x2x16xf16>)
// CHECK: %out, %lse = attn.fwd
// CHECK: shard.all_gather %out on @grid grid_axes = [0]
// CHECK: shard.all_gather %lse on @grid grid_axes = [0]
// CHECK: attn.merge (%{{.*}}, %{{.*}}), (%{{.*}}, %{{.*}}) :
func.func @keys(%q: !q, %whole: !k, %v: !k) -> !q {
  %split = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %k = shard.shard %whole to %split : !k
  %out, %lse = attn.fwd %q, %k, %v : !q, !k, !k -> !q, !r
  return %out : !q
}

// CHECK-LABEL: @planned(
// CHECK-SAME: %arg1: tensor<2x64xi32>
// CHECK-NOT: plan
// CHECK: attn.fwd
func.func @planned(%whole: !q, %ids: tensor<4x64xi32>, %b: index, %n: index) -> !q {
  %split = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  %x = shard.shard %whole to %split : !q
  %mask = attn.mask.segments %ids : tensor<4x64xi32>
  %tables:2 = attn.plan %mask sizes(%b, %n, %n) : tensor<4x3x64xi32>, tensor<4x3x64xi32>
  %planned = attn.mask.planned %mask, %tables#0, %tables#1 : tensor<4x3x64xi32>, tensor<4x3x64xi32>
  %out, %lse = attn.fwd %x, %x, %x mask(%planned) : !q, !q, !q -> !q, !r
  return %out : !q
}

// CHECK-LABEL: @merge(
// CHECK: attn.merge {{.*}} : tensor<4x16x8x16xf16>, tensor<4x8x16xf32>
func.func @merge(%whole: !q, %la: !r, %b: !q, %lb: !r, %unused: !r) -> !q {
  %split = shard.sharding @grid split_axes = [[], [0, 1]] : !shard.sharding
  %a = shard.shard %whole to %split : !q
  %out, %lse = attn.merge (%a, %la), (%b, %lb) : !q, !r
  return %out : !q
}

// -----

shard.grid @grid(shape = 4)
!x = tensor<1x64x8x16xf16>
!k = tensor<1x64x2x16xf16>
!r = tensor<1x8x64xf32>

func.func @head_size(%whole: !x) -> !x {
  %split = shard.sharding @grid split_axes = [[], [], [], [0]] : !shard.sharding
  %x = shard.shard %whole to %split : !x
  // expected-error @below {{a head size is split, but a row needs its whole head}}
  %out, %lse = attn.fwd %x, %x, %x : !x, !x, !x -> !x, !r
  return %out : !x
}

func.func @groups(%whole: !x, %k: !k) -> !x {
  %split = shard.sharding @grid split_axes = [[], [], [0]] : !shard.sharding
  %q = shard.shard %whole to %split : !x
  // expected-error @below {{k has head count 2, which does not divide into 4 equal shards}}
  %out, %lse = attn.fwd %q, %k, %k : !x, !k, !k -> !x, !r
  return %out : !x
}

func.func @offsets(%whole: !x, %offsets: tensor<5xi32>) -> !x {
  %split = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %x = shard.shard %whole to %split : !x
  %mask = attn.mask.offsets %offsets : tensor<5xi32>
  // expected-error @below {{a length is split, but offsets count in the whole sequence}}
  %out, %lse = attn.fwd %x, %x, %x mask(%mask) : !x, !x, !x -> !x, !r
  return %out : !x
}

func.func @uneven(%whole: !x) -> !x {
  %split = shard.sharding @grid split_axes = [[0]] : !shard.sharding
  // expected-error @below {{splits dimension 0 of size 1, which does not divide into 4 equal shards}}
  %x = shard.shard %whole to %split : !x
  return %x : !x
}

func.func @halo(%whole: !x) -> !x {
  %split = shard.sharding @grid split_axes = [[], [0]] halo_sizes = [1, 1] : !shard.sharding
  // expected-error @below {{has halos or uneven shards}}
  %x = shard.shard %whole to %split : !x
  return %x : !x
}

func.func @constant(%whole: !x) -> (!x, tensor<2xi32>) {
  %split = shard.sharding @grid split_axes = [[], [0]] : !shard.sharding
  %x = shard.shard %whole to %split : !x
  // expected-error @below {{cannot be partitioned, since its elements differ}}
  %table = arith.constant dense<[0, 1]> : tensor<2xi32>
  return %x, %table : !x, tensor<2xi32>
}
