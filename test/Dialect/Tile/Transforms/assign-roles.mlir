// RUN: attn-opt %s --tile-assign-roles | FileCheck %s

!tile = vector<64x64xf16>
!sums = vector<64x64xf32>
!slot = !tile.slot<!tile>
!tiles = !tile.channel<2, !tile>

// The planner alone reads the item's description, and posts what the others need
// of it. Both of those get the loop.

// CHECK-LABEL: tile.program @roles
// CHECK:       ^bb0(%[[ITEM:.*]]: i32):
// CHECK-NEXT:  %[[TILES:.*]] = tile.channel : <2, vector<64x64xf16>>
// CHECK-NEXT:  %[[MAIL:.*]] = tile.channel : <2, tuple<i32, i32>>
// CHECK-NEXT:  tile.role "plan" groups 0 {
// CHECK-NEXT:    arith.index_cast %[[ITEM]]
// CHECK-NEXT:    %[[STEPS:.*]] = memref.load
// CHECK-NEXT:    tile.post %[[STEPS]], %[[ITEM]] into %[[MAIL]]
// CHECK-NEXT:  }
// CHECK-NEXT:  tile.role "load" groups 0 {
// CHECK-NEXT:    %[[GIVEN:.*]]:2 = tile.take %[[MAIL]]
// CHECK-NEXT:    scf.for %[[J:.*]] = %c0_i32 to %[[GIVEN]]#0 step %c1_i32 : i32 {
// CHECK-NEXT:      tile.fetch %{{.*}}[%[[J]], %[[GIVEN]]#1] {{.*}} into %[[TILES]]
// CHECK-NEXT:    }
// CHECK-NEXT:  }
// CHECK-NEXT:  tile.role "compute" groups 2 {
// CHECK-NEXT:    %[[TAKEN:.*]]:2 = tile.take %[[MAIL]]
// CHECK-NEXT:    arith.constant
// CHECK-NEXT:    %[[SUM:.*]] = scf.for %{{.*}} = %c0_i32 to %[[TAKEN]]#0 step %c1_i32 iter_args
// CHECK-NEXT:      tile.receive %[[TILES]]
// CHECK-NEXT:      tile.product
// CHECK-NEXT:      tile.await
// CHECK-NEXT:      tile.release
// CHECK:         tile.accumulate %[[SUM]]
tile.program @roles(%a: memref<?x?xf16>, %lengths: memref<?xi32>, %sums: memref<64x64xf32>)
    attributes {target = "sm_90a"} {
  %n = tile.processor_count
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.launch "k" items %n schedule <rows = 64, columns = 64, groups = 2> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %index = arith.index_cast %i : i32 to index
    %steps = memref.load %lengths[%index] : memref<?xi32>
    %zero = arith.constant dense<0.0> : !sums
    %sum = scf.for %j = %c0 to %steps step %c1 iter_args(%old = %zero) -> !sums : i32 {
      tile.fetch %a[%j, %i] box [64, 64] into %tiles : memref<?x?xf16>, !tiles
      %x = tile.receive %tiles : !tiles
      %future = tile.product %x, %x plus %old : !sums from !slot, !slot -> <!sums>
      %new = tile.await %future pending 0 : <!sums>
      tile.release %x : <!tile>
      scf.yield %new : !sums
    }
    tile.accumulate %sum, %sums[] : !sums, memref<64x64xf32>
  }
}

// CHECK-LABEL: tile.program @no_product
// CHECK-NOT:   tile.role
tile.program @no_product(%a: memref<?x?xf16>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %x = tile.load %a[%i, %i] box [64, 64] : memref<?x?xf16> -> !tile
    tile.store %x, %a[%n, %i] box [64, 64] : !tile, memref<?x?xf16>
  }
}
