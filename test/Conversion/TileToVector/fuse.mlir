// RUN: attn-opt %s --tile-fuse | FileCheck %s

!buffer = memref<16x32xf32>
!tile = vector<16x32xf32>
!row = vector<32xf32>

// What uses a reduction must wait for its nest to end; its siblings need not.

// CHECK-LABEL: tile.program @around_a_reduction
// CHECK:      %[[FIRST:.*]]:2 = scf.execute_region
// CHECK-NEXT:   math.exp2
// CHECK-NEXT:   vector.multi_reduction
// CHECK-NEXT:   math.absf
// CHECK-NEXT:   scf.yield
// CHECK:      scf.execute_region
// CHECK-NEXT:   tile.broadcast %[[FIRST]]#0
// CHECK-NEXT:   arith.divf %[[FIRST]]#1
// CHECK-NEXT:   scf.yield
tile.program @around_a_reduction(%x: !buffer) attributes {target = "cpu"} {
  %n = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !row
  tile.launch "k" items %n schedule <rows = 16, columns = 32> {
  ^bb0(%i: i32):
    %a = tile.load %x[%i, %i] box [16, 32] : !buffer -> !tile
    %b = math.exp2 %a : !tile
    %sum = vector.multi_reduction <add>, %b, %zero [0] : !tile to !row
    %spread = tile.broadcast %sum along 0 : !row -> !tile
    %c = math.absf %b : !tile
    %d = arith.divf %c, %spread : !tile
    tile.store %d, %x[%i, %i] box [16, 32] : !tile, !buffer
  }
}

// One nest for both would have to come before the store and after the load.

// CHECK-LABEL: tile.program @through_memory
// CHECK: scf.execute_region
// CHECK:   math.exp2
// CHECK: tile.store
// CHECK: tile.load
// CHECK: scf.execute_region
// CHECK:   arith.addf
tile.program @through_memory(%x: !buffer) attributes {target = "cpu"} {
  %n = arith.constant 1 : i32
  tile.launch "k" items %n schedule <rows = 16, columns = 32> {
  ^bb0(%i: i32):
    %a = tile.load %x[%i, %i] box [16, 32] : !buffer -> !tile
    %b = math.exp2 %a : !tile
    tile.store %b, %x[%i, %i] box [16, 32] : !tile, !buffer
    %c = tile.load %x[%n, %i] box [16, 32] : !buffer -> !tile
    %d = arith.addf %b, %c : !tile
    tile.store %d, %x[%i, %i] box [16, 32] : !tile, !buffer
  }
}
