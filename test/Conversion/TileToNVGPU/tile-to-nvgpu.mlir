// RUN: attn-opt %s --convert-tile-to-nvgpu --cse --split-input-file --verify-diagnostics | FileCheck %s

#sums = #tile.layout<[4 warp 1, 2 reg 2, 8 lane 4], [2 reg 4, 4 lane 1, 2 reg 1]>
!tile = vector<64x16xf16>
!slot = !tile.slot<!tile>
!tiles = !tile.channel<2, !tile>
!buffer = memref<?x16xf16, strided<[?, 1], offset: ?>>
!small = !tile.channel<1, vector<16x16xf16>>

// Two stages of one 8 KiB panel each, and a third panel of 2 KiB. A stage is
// full after one arrival and its bytes, and empty after one from each warp. The
// barriers take 48 bytes.

// CHECK-LABEL: tile.program @product
// CHECK-DAG:   tile.tensor_map %arg0 box [64, 64] swizzle 128
// CHECK-DAG:   tile.tensor_map %arg0 box [16, 64] swizzle 128
// CHECK:       tile.launch {{.*}} threads 256 shared 18480
// CHECK:         %[[BARRIERS:.*]] = builtin.unrealized_conversion_cast {{.*}} num_barriers = 6
// CHECK-COUNT-2: nvgpu.mbarrier.init %[[BARRIERS]][%{{.*}}], %c1
// CHECK-COUNT-2: nvgpu.mbarrier.init %[[BARRIERS]][%{{.*}}], %c4
// CHECK:         nvvm.barrier
// CHECK:         scf.if
// CHECK-COUNT-2:   nvgpu.mbarrier.try_wait.parity
// CHECK:           nvvm.wgmma.fence.aligned
// CHECK:           nvvm.wgmma.mma_async {{.*}} <m = 64, n = 16, k = 16>
// CHECK:           nvvm.wgmma.commit.group.sync.aligned
// CHECK:           nvvm.ldmatrix
// CHECK:           nvvm.wgmma.fence.aligned
// CHECK:           llvm.inline_asm {{.*}}wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16
// CHECK:           nvvm.wgmma.commit.group.sync.aligned
// CHECK:           nvvm.wgmma.wait.group.sync.aligned 1
// CHECK:           nvvm.wgmma.wait.group.sync.aligned 0
// CHECK-COUNT-2:   mbarrier.arrive.shared
// CHECK:         } else {
// CHECK:           nvvm.elect.sync
// CHECK:           nvgpu.mbarrier.try_wait.parity
// CHECK:           nvgpu.mbarrier.arrive.expect_tx %[[BARRIERS]][%[[FULL:.*]]], %c8192
// CHECK:           nvgpu.tma.async.load {{.*}} %[[BARRIERS]][%[[FULL]]]
tile.program @product(%a: !buffer) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16> threads 256 {
  ^bb0(%i: i32):
    %left = tile.channel : !tiles
    %right = tile.channel : !small
    tile.role "load" groups 0 {
      tile.fetch %a[%i, %i] box [64, 16] into %left : !buffer, !tiles
      tile.fetch %a[%i, %i] box [16, 16] into %right : !buffer, !small
    }
    tile.role "compute" groups 1 {
      %x = tile.receive %left : !tiles
      %y = tile.receive %right : !small
      %first = tile.product %x, %y {layout = #sums}
          from !slot, !tile.slot<vector<16x16xf16>> -> <vector<8xf32>>
      %held = tile.read held %x {layout = #sums} : <!tile> -> vector<8xf16>
      %second = tile.product %held, %y {layout = #sums}
          from vector<8xf16>, !tile.slot<vector<16x16xf16>> -> <vector<8xf32>>
      %p = tile.await %first pending 1 : <vector<8xf32>>
      %q = tile.await %second pending 0 : <vector<8xf32>>
      tile.release %x : <!tile>
      tile.release %y : <vector<16x16xf16>>
    }
  }
}

// A slot that is held within another's life shares that one's barriers. A stage
// is then full after two arrivals, and each role waits once.

// CHECK-LABEL: tile.program @rider
// CHECK:         %[[BARRIERS:.*]] = builtin.unrealized_conversion_cast {{.*}} num_barriers = 4
// CHECK-COUNT-2: nvgpu.mbarrier.init %[[BARRIERS]][%{{.*}}], %c2
// CHECK:         nvgpu.mbarrier.try_wait.parity
// CHECK-NOT:     try_wait
// CHECK:         mbarrier.arrive.shared
// CHECK-NOT:     mbarrier.arrive.shared
// CHECK:         nvgpu.mbarrier.try_wait.parity
// CHECK:         nvgpu.mbarrier.arrive.expect_tx
// CHECK-NOT:     try_wait
// CHECK:         nvgpu.mbarrier.arrive.expect_tx
tile.program @rider(%a: !buffer) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16> threads 256 {
  ^bb0(%i: i32):
    %host = tile.channel : !tiles
    %rider = tile.channel : !tiles
    tile.role "load" groups 0 {
      tile.fetch %a[%i, %i] box [64, 16] into %host : !buffer, !tiles
      tile.fetch %a[%i, %i] box [64, 16] into %rider : !buffer, !tiles
    }
    tile.role "compute" groups 1 {
      %x = tile.receive %host : !tiles
      %y = tile.receive %rider : !tiles
      tile.release %y : <!tile>
      tile.release %x : <!tile>
    }
  }
}

// Each warp stores its 16 rows through a panel of its own.

// CHECK-LABEL: tile.program @store
// CHECK:       tile.tensor_map %arg0 box [16, 64] swizzle 128
// CHECK:       tile.launch {{.*}} shared 8192
// CHECK:         nvvm.cp.async.bulk.wait_group 0 {read}
// CHECK:         nvvm.stmatrix
// CHECK:         nvvm.fence.proxy
// CHECK:         nvgpu.tma.async.store
// CHECK-NEXT:    nvvm.cp.async.bulk.commit.group
// CHECK:         nvvm.cp.async.bulk.wait_group 0
tile.program @store(%c: !buffer) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16, store_panels = 1> threads 128 {
  ^bb0(%i: i32):
    %x = arith.constant dense<1.0> : vector<8xf16>
    tile.store %x, %c[%i, %i] box [64, 16] {layout = #sums} : vector<8xf16>, !buffer
  }
}

// No instruction stores a matrix of FP8, so each thread stores its pairs.

// CHECK-LABEL: tile.program @store_float8
// CHECK:       tile.tensor_map %arg0 box [16, 64] swizzle 64
// CHECK-COUNT-4: llvm.store {{.*}} : i16, !llvm.ptr<3>
// CHECK:         nvgpu.tma.async.store
tile.program @store_float8(%c: memref<?x16xf8E4M3FN>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16, store_panels = 1> threads 128 {
  ^bb0(%i: i32):
    %x = arith.constant dense<1.0> : vector<8xf8E4M3FN>
    tile.store %x, %c[%i, %i] box [64, 16] {layout = #sums} : vector<8xf8E4M3FN>, memref<?x16xf8E4M3FN>
  }
}

// A warp's share of a sum goes through its panels too, in one piece.

// CHECK-LABEL: tile.program @bulk_sum
// CHECK:       tile.launch {{.*}} shared 8192
// CHECK:         nvvm.cp.async.bulk.wait_group 0 {read}
// CHECK-COUNT-2: llvm.store {{.*}} : vector<4xf32>, !llvm.ptr<3>
// CHECK:         nvvm.fence.proxy
// CHECK:         nvvm.inline_ptx "cp.reduce.async.bulk{{.*}}, %c1024_i32
// CHECK-NEXT:    nvvm.cp.async.bulk.commit.group
tile.program @bulk_sum(%sums: memref<?x64x16xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16, store_panels = 1> threads 128 {
  ^bb0(%i: i32):
    %x = arith.constant dense<1.0> : vector<8xf32>
    tile.accumulate %x, %sums[%i] {layout = #sums} : vector<8xf32>, memref<?x64x16xf32>
  }
}

// The loader's group gives its registers to the others, which take turns on
// named barriers.

// CHECK-LABEL: tile.program @turns
// CHECK:       nvvm.setmaxregister increase 240
// CHECK:       scf.if
// CHECK:         nvvm.barrier.arrive
// CHECK:       nvvm.barrier id = %{{.*}} number_of_threads = %c256_i32
// CHECK:       nvvm.barrier.arrive id = %{{.*}} number_of_threads = %c256_i32
// CHECK:       nvvm.setmaxregister decrease 24
tile.program @turns() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 128, columns = 16, groups = 2> threads 384 {
  ^bb0(%i: i32):
    tile.role "load" groups 0 {
    ^bb0:
    }
    tile.role "compute" groups 2 {
      tile.take_turn
      tile.pass_turn
    }
  }
}

// -----

// Each role of one thread has a warp of the last group.

// CHECK-LABEL: tile.program @three_roles
// CHECK:       nvvm.maxnreg = 168
// CHECK:       nvvm.setmaxregister decrease 24
// CHECK:       arith.cmpi slt, %{{.*}}, %c9_i32
// CHECK:         nvvm.elect.sync
// CHECK:           nvgpu.mbarrier.arrive
// CHECK:       arith.cmpi slt, %{{.*}}, %c10_i32
// CHECK:         nvvm.elect.sync
// CHECK:           nvgpu.mbarrier.arrive
tile.program @three_roles() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 128, columns = 16, groups = 2> threads 384 {
  ^bb0(%i: i32):
    %mail = tile.channel : <2, tuple<i32>>
    tile.role "schedule" groups 0 {
      tile.post %i into %mail : <2, tuple<i32>>
    }
    tile.role "load" groups 0 {
      %item = tile.take %mail : <2, tuple<i32>> -> i32
    }
    tile.role "compute" groups 2 {
      %item = tile.take %mail : <2, tuple<i32>> -> i32
    }
  }
}

// -----

tile.program @too_large() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  // expected-error @+1 {{needs 262272 bytes of shared memory, but sm_90a has 232448}}
  tile.launch "k" items %n threads 128 {
  ^bb0(%i: i32):
    %tiles = tile.channel : <8, vector<128x128xf16>>
  }
}

// -----

tile.program @wide_elements() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n threads 128 {
  ^bb0(%i: i32):
    // expected-error @+1 {{must carry}}
    %tiles = tile.channel : <1, vector<64x64xf64>>
  }
}

// -----

tile.program @whole_tiles() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  // expected-error @+1 {{must be distributed first}}
  tile.launch "k" items %n {
  ^bb0(%i: i32):
  }
}
