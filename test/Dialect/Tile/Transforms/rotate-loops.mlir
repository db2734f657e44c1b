// RUN: attn-opt %s --tile-rotate-loops --split-input-file --verify-diagnostics | FileCheck %s

#plain = {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]}
!tile = vector<64x64xf16>
!tiles = !tile.channel<2, !tile>

// The second product, with its fetch and receive, moves into the next step. The
// loop then also carries that product's other input.

// CHECK-LABEL: tile.program @chain
// CHECK:       %[[TILES:.*]] = tile.channel
// CHECK:       %[[X:.*]] = arith.constant
// CHECK:       %[[RUNS:.*]] = arith.cmpi slt
// CHECK:       scf.if %[[RUNS]]
// CHECK-NEXT:    %[[P0:.*]] = vector.contract {{.*}} %[[X]], %[[X]], %[[X]]
// CHECK-NEXT:    %[[E0:.*]] = math.exp2 %[[P0]]
// CHECK:         %[[LOOP:.*]]:{{[0-9]}} = scf.for %[[J:[^ ]*]] = {{.*}} iter_args(
// CHECK-NEXT:      %[[P:.*]] = vector.contract {{.*}} %[[X]], %[[X]], %[[X]]
// CHECK-NEXT:      tile.fetch
// CHECK-NOT:       %[[J]]
// CHECK-SAME:      into %[[TILES]]
// CHECK-NEXT:      tile.receive %[[TILES]]
// CHECK-NEXT:      %[[Y:.*]] = tile.read
// CHECK-NEXT:      %[[SUM:.*]] = vector.contract {{.*}} %arg{{[0-9]+}}, %[[Y]],
// CHECK-NEXT:      %[[E:.*]] = math.exp2 %[[P]]
// CHECK:         tile.fetch
// CHECK-NEXT:    tile.receive
// CHECK-NEXT:    %[[LAST_Y:.*]] = tile.read
// CHECK-NEXT:    %[[LAST:.*]] = vector.contract {{.*}} %[[LOOP]]#{{[0-9]}}, %[[LAST_Y]],
// CHECK-NEXT:    scf.yield %[[LAST]]
// CHECK-NEXT:  else
// CHECK-NEXT:    scf.yield %[[X]]
tile.program @chain(%a: memref<?x?xf16>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, rotate = 1> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %x = arith.constant dense<1.0> : !tile
    %sum = scf.for %j = %i to %n step %n iter_args(%old = %x) -> !tile : i32 {
      tile.fetch %a[%j, %i] box [64, 64] into %tiles : memref<?x?xf16>, !tiles
      %p = vector.contract #plain %x, %x, %x : !tile, !tile into !tile
      %e = math.exp2 %p : !tile
      %scaled = arith.mulf %old, %p : !tile
      %slot = tile.receive %tiles : !tiles
      %y = tile.read %slot : <!tile> -> !tile
      %new = vector.contract #plain %e, %y, %scaled : !tile, !tile into !tile
      scf.yield %new : !tile
    }
  }
}

// CHECK-LABEL: tile.program @not_asked
// CHECK-NOT:     scf.if
// CHECK-COUNT-2: vector.contract
// CHECK-NOT:     vector.contract
tile.program @not_asked() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %x = arith.constant dense<1.0> : !tile
    scf.for %j = %i to %n step %n : i32 {
      %p = vector.contract #plain %x, %x, %x : !tile, !tile into !tile
      %q = vector.contract #plain %p, %x, %x : !tile, !tile into !tile
    }
  }
}

// -----

#plain = {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]}
!tile = vector<64x64xf16>

tile.program @recurrence() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, rotate = 1> {
  ^bb0(%i: i32):
    %x = arith.constant dense<1.0> : !tile
    // expected-error @+1 {{cannot be rotated: a step needs its last product's result too early}}
    %sum = scf.for %j = %i to %n step %n iter_args(%old = %x) -> !tile : i32 {
      %p = vector.contract #plain %old, %x, %x : !tile, !tile into !tile
      %new = vector.contract #plain %p, %x, %x : !tile, !tile into !tile
      scf.yield %new : !tile
    }
  }
}
