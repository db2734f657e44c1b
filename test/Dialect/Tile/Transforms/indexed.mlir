// RUN: attn-opt %s --attn-distribution-pipeline=target=sm_90a | FileCheck %s

// A thread holds 64 x 16 / 128 = 8 elements, in two rows that are 8 apart. Two
// pairs of them lie on one diagonal, and so share an index and an addition.
// CHECK-LABEL: @diagonals
// CHECK-COUNT-6: memref.load %{{.*}} : memref<?xf32>
// CHECK-NOT: memref.load
// CHECK: gpu.shuffle xor
// CHECK: tile.atomic_add
tile.program @diagonals(%table: memref<?xf32>, %sums: memref<?xf32>, %all: memref<1x64x16xf32>)
    attributes {target = "sm_90a"} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.launch "k" items %c1 schedule <rows = 64, columns = 16> {
  ^bb0(%item: i32):
    %i = tile.iota : vector<64xi32>
    %j = tile.iota : vector<16xi32>
    %rows = tile.broadcast %i along 1 : vector<64xi32> -> vector<64x16xi32>
    %columns = tile.broadcast %j along 0 : vector<16xi32> -> vector<64x16xi32>
    %difference = arith.subi %rows, %columns : vector<64x16xi32>
    %distance = math.absi %difference : vector<64x16xi32>
    %t = tile.gather %table[%distance : vector<64x16xi32>] : memref<?xf32> -> vector<64x16xf32>
    tile.scatter_add %t, %sums[%distance : vector<64x16xi32>] : vector<64x16xf32>, memref<?xf32>
    tile.accumulate %t, %all[%c0] : vector<64x16xf32>, memref<1x64x16xf32>
  }
}
