// RUN: attn-opt %s --tile-infer-layouts --split-input-file --verify-diagnostics | FileCheck %s

!slot = !tile.slot<vector<64x64xf16>>
!tiles = !tile.channel<1, vector<64x64xf16>>
!sums = vector<64x64xf32>

// A product's layout spreads through loops and elementwise ops. A reduction
// drops one of its dimensions, and a broadcast brings it back.

// CHECK-LABEL: tile.program @spreads
// CHECK:       arith.constant {tile.layouts = [#tile.layout<[[ROWS:\[4 warp 1, 2 reg 2, 8 lane 4\]]], [[COLUMNS:\[8 reg 4, 4 lane 1, 2 reg 1\]]]>]}
// CHECK:       scf.for
// CHECK:         tile.product {{.*}} [#tile.layout<[[ROWS]], [[COLUMNS]]>]
// CHECK:         tile.await {{.*}} [#tile.layout<[[ROWS]], [[COLUMNS]]>]
// CHECK:       } {tile.layouts = [#tile.layout<[[ROWS]], [[COLUMNS]]>]}
// CHECK:       vector.multi_reduction {{.*}} [#tile.layout<[4 warp 1, 2 reg 1, 8 lane 4]>]
// CHECK:       tile.broadcast {{.*}} [#tile.layout<[[ROWS]], [[COLUMNS]]>]
// CHECK:       arith.subf {{.*}} [#tile.layout<[[ROWS]], [[COLUMNS]]>]
tile.program @spreads() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %x = tile.receive %tiles : !tiles
    %zero = arith.constant dense<0.0> : !sums
    %sum = scf.for %j = %i to %n step %n iter_args(%old = %zero) -> !sums : i32 {
      %future = tile.product %x, %x plus %old : !sums from !slot, !slot -> <!sums>
      %new = tile.await %future pending 0 : <!sums>
      scf.yield %new : !sums
    }
    %none = arith.constant dense<0.0> : vector<64xf32>
    %totals = vector.multi_reduction <add>, %sum, %none [1] : !sums to vector<64xf32>
    %wide = tile.broadcast %totals along 1 : vector<64xf32> -> !sums
    %rest = arith.subf %sum, %wide : !sums
  }
}

// Two groups share the rows if there are enough, and else the columns.

// CHECK-LABEL: tile.program @groups
// CHECK:       #tile.layout<[8 warp 1, 2 reg 2, 8 lane 4], [8 reg 4, 4 lane 1, 2 reg 1]>
// CHECK:       #tile.layout<[4 warp 1, 2 reg 2, 8 lane 4], [2 warp 4, 4 reg 4, 4 lane 1, 2 reg 1]>
tile.program @groups(%tall: memref<128x64xf32>, %short: memref<64x64xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, groups = 2> {
  ^bb0(%i: i32):
    %0 = tile.collect %tall[] : memref<128x64xf32> -> vector<128x64xf32>
    %1 = tile.collect %short[] : memref<64x64xf32> -> !sums
  }
}

// A cheap tile is made again for each layout.

// CHECK-LABEL: tile.program @cheap
// CHECK-DAG:   %[[DOWN:.*]] = tile.iota {tile.layouts = [#tile.layout<[4 warp 1, 2 reg 1, 8 lane 4]>]}
// CHECK-DAG:   %[[ACROSS:.*]] = tile.iota {tile.layouts = [#tile.layout<[8 reg 2, 4 lane 1, 2 reg 1]>]}
// CHECK-DAG:   tile.broadcast %[[DOWN]] along 1
// CHECK-DAG:   tile.broadcast %[[ACROSS]] along 0
tile.program @cheap(%sums: memref<64x64xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %count = tile.iota : vector<64xi32>
    %rows = tile.broadcast %count along 1 : vector<64xi32> -> vector<64x64xi32>
    %columns = tile.broadcast %count along 0 : vector<64xi32> -> vector<64x64xi32>
    %distance = arith.subi %rows, %columns : vector<64x64xi32>
    %x = arith.sitofp %distance : vector<64x64xi32> to !sums
    tile.accumulate %x, %sums[] : !sums, memref<64x64xf32>
  }
}

// Far from any product, a thread takes runs of neighbours.

// CHECK-LABEL: tile.program @coalesced
// CHECK:       tile.load {{.*}} [#tile.layout<[2 reg 8, 4 warp 1, 4 lane 8], [8 lane 1, 8 reg 1]>]
tile.program @coalesced(%a: memref<?x?xf16>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 32, columns = 64> {
  ^bb0(%i: i32):
    %x = tile.load %a[%i, %i] box [32, 64] : memref<?x?xf16> -> vector<32x64xf16>
  }
}

// -----

!sums = vector<64x64xf32>

tile.program @conflict(%sums: memref<64x64xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %x = tile.collect %sums[] : memref<64x64xf32> -> !sums
    %zero = arith.constant dense<0.0> : vector<64xf32>
    // expected-error @+1 {{this tile is needed in two layouts}}
    %totals = vector.multi_reduction <add>, %x, %zero [1] : !sums to vector<64xf32>
    %turned = tile.broadcast %totals along 0 : vector<64xf32> -> !sums
    tile.accumulate %turned, %sums[] : !sums, memref<64x64xf32>
  }
}

// -----

tile.program @too_small(%sums: memref<16x16xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 16, columns = 16, groups = 2> {
  ^bb0(%i: i32):
    // expected-error @+1 {{2 groups of warps cannot share a product of 'vector<16x16xf32>'}}
    %x = tile.collect %sums[] : memref<16x16xf32> -> vector<16x16xf32>
  }
}

// -----

tile.program @no_rule(%sums: memref<64x64xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %x = tile.collect %sums[] : memref<64x64xf32> -> vector<64x64xf32>
    // expected-error @+1 {{has no rule for the layouts of its tiles}}
    %y = vector.shape_cast %x : vector<64x64xf32> to vector<32x128xf32>
  }
}
