// RUN: attn-opt %s --verify-roundtrip | FileCheck %s

!in = memref<?x?xf16>
!tile = vector<64x16xf16>
!sums = vector<64x64xf32>

// CHECK-LABEL: tile.program @host(%arg0: memref<?x?xf16> {tile.name = "a"}, %arg1: memref<?x?xf16> {tile.written})
tile.program @host(%a: !in {tile.name = "a"}, %b: !in {tile.written}) attributes {target = "sm_90a"} {
  %c0 = arith.constant 0 : index
  %rows = memref.dim %a, %c0 : !in
  %fits = arith.cmpi sgt, %rows, %c0 : index
  // CHECK: tile.require %{{.*}}, "a has {} rows"(%dim)
  tile.require %fits, "a has {} rows" (%rows)
  // CHECK: tile.workspace zeroed(%dim) : memref<?x4xf32>
  %own = tile.workspace zeroed (%rows) : memref<?x4xf32>
  // CHECK: tile.tensor_map %arg0 box [8, 64] swizzle 128 : memref<?x?xf16>
  %map = tile.tensor_map %a box [8, 64] swizzle 128 : !in
  %n = tile.processor_count
  // CHECK: tile.call "k" items %{{.*}} threads 128 shared 1024 (%{{.*}}) : !tile.tensor_map
  tile.call "k" items %n threads 128 shared 1024 (%map) : !tile.tensor_map
}

// CHECK-LABEL: func.func @caller
func.func @caller(%a: tensor<8x8xf16>) -> tensor<8x8xf16> {
  // CHECK: tile.run @host(%arg0 : tensor<8x8xf16>) outs(%arg0 : tensor<8x8xf16>) -> tensor<8x8xf16>
  %b = tile.run @host(%a : tensor<8x8xf16>) outs(%a : tensor<8x8xf16>) -> tensor<8x8xf16>
  return %b : tensor<8x8xf16>
}

// CHECK-LABEL: tile.program @tiles
tile.program @tiles(%a: !in, %sums: memref<?x64x64xf32>) attributes {target = "cpu"} {
  %n = tile.processor_count
  // Fields with their default values are left out.
  // CHECK: schedule <rows = 64, columns = 16, turns = true> {
  tile.launch "k" items %n schedule <columns = 16, rows = 64, groups = 1, turns = true> {
  ^bb0(%i: i32):
    // CHECK: tile.load %arg0[%arg2, %arg2] box [64, 16] : memref<?x?xf16> -> vector<64x16xf16>
    %x = tile.load %a[%i, %i] box [64, 16] : !in -> !tile
    // CHECK: tile.store %{{.*}}, %arg0[%arg2, %arg2] box [64, 16] : vector<64x16xf16>, memref<?x?xf16>
    tile.store %x, %a[%i, %i] box [64, 16] : !tile, !in
    // CHECK: tile.collect %arg1[%arg2] : memref<?x64x64xf32> -> vector<64x64xf32>
    %sum = tile.collect %sums[%i] : memref<?x64x64xf32> -> !sums
    // CHECK: tile.accumulate %{{.*}}, %arg1[%arg2] : vector<64x64xf32>, memref<?x64x64xf32>
    tile.accumulate %sum, %sums[%i] : !sums, memref<?x64x64xf32>
    %count = tile.iota : vector<64xi32>
    // CHECK: tile.broadcast %{{.*}} along 1 : vector<64xi32> -> vector<64x16xi32>
    %wide = tile.broadcast %count along 1 : vector<64xi32> -> vector<64x16xi32>
    // CHECK: tile.in_range %{{.*}}, %{{.*}} period 8 : vector<64xi32> -> vector<64x16xi1>
    %mask = tile.in_range %count, %count period 8 : vector<64xi32> -> vector<64x16xi1>
    %odd = arith.trunci %count : vector<64xi32> to vector<64xi1>
    // CHECK: tile.any %{{.*}} : vector<64xi1>
    %any = tile.any %odd : vector<64xi1>
  }
}

// CHECK-LABEL: tile.program @scheduled
tile.program @scheduled(%a: !in) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n {
  ^bb0(%i: i32):
    // CHECK: %[[TILES:.*]] = tile.channel : <2, vector<64x16xf16>>
    // CHECK: %[[MAIL:.*]] = tile.channel : <1, tuple<i32, i32>>
    %tiles = tile.channel : <2, !tile>
    %mail = tile.channel : <1, tuple<i32, i32>>
    // CHECK:      tile.role "load" groups 0 {
    // CHECK-NEXT:   tile.post %{{.*}}, %{{.*}} into %[[MAIL]]
    // CHECK-NEXT:   tile.fetch %arg0[%arg1, %arg1] box [64, 16] into %[[TILES]]
    tile.role "load" groups 0 {
      tile.post %i, %n into %mail : <1, tuple<i32, i32>>
      tile.fetch %a[%i, %i] box [64, 16] into %tiles : !in, <2, !tile>
    }
    // CHECK:      tile.role "compute" groups 2 {
    // CHECK-NEXT:   tile.take %[[MAIL]] : <1, tuple<i32, i32>> -> i32, i32
    // CHECK-NEXT:   %[[SLOT:.*]] = tile.receive %[[TILES]]
    // CHECK-NEXT:   %[[X:.*]] = tile.read held %[[SLOT]]
    // CHECK-NEXT:   tile.take_turn
    // CHECK-NEXT:   %[[FUTURE:.*]] = tile.product %[[X]], %[[SLOT]] transposed from
    // CHECK-NEXT:   tile.pass_turn
    // CHECK-NEXT:   tile.await %[[FUTURE]] pending 0
    // CHECK-NEXT:   tile.release %[[SLOT]]
    // CHECK-NEXT:   tile.send %[[X]] into %[[TILES]]
    tile.role "compute" groups 2 {
      %taken:2 = tile.take %mail : <1, tuple<i32, i32>> -> i32, i32
      %slot = tile.receive %tiles : <2, !tile>
      %x = tile.read held %slot : <!tile> -> !tile
      tile.take_turn
      %future = tile.product %x, %slot transposed from !tile, !tile.slot<!tile> -> <!sums>
      tile.pass_turn
      %sum = tile.await %future pending 0 : <!sums>
      tile.release %slot : <!tile>
      tile.send %x into %tiles : !tile, <2, !tile>
    }
  }
}

// Digits of size 1 are dropped, and neighbours that count on are joined.
// CHECK: layout = #tile.layout<[8 warp 1, 8 lane 4], [4 lane 1, 2 reg 1]>
func.func private @layout() attributes {
  layout = #tile.layout<[2 warp 4, 4 warp 1, 1 reg 2, 8 lane 4], [4 lane 1, 2 reg 1]>
}
