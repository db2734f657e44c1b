// RUN: attn-opt %s --tile-prefetch --split-input-file | FileCheck %s

!x = memref<?x64xf16>
!tile = vector<64x64xf16>
!tiles = !tile.channel<2, !tile>

// CHECK-LABEL: tile.program @spare_stage
// CHECK:       ^bb0(%[[FIRST:.*]]: i32)
// CHECK:       scf.if
// CHECK-NEXT:    tile.fetch %{{.*}}[%[[FIRST]],
// CHECK:       scf.for %[[STEP:.*]] = %[[FIRST]] to %[[END:.*]] step
// CHECK-NEXT:    tile.receive
// CHECK-NEXT:    %[[NEXT:.*]] = arith.addi %[[STEP]],
// CHECK-NEXT:    %[[MORE:.*]] = arith.cmpi slt, %[[NEXT]], %[[END]]
// CHECK-NEXT:    scf.if %[[MORE]]
// CHECK-NEXT:      tile.fetch %{{.*}}[%[[NEXT]],
// CHECK-NEXT:    }
// CHECK-NEXT:    tile.product
tile.program @spare_stage(%x: !x) attributes {target = "sm_80"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, synchronous = true> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    scf.for %j = %i to %n step %n : i32 {
      tile.fetch %x[%j, %i] box [64, 64] into %tiles : !x, !tiles
      %a = tile.receive %tiles : !tiles
      %p = tile.product %a, %a from !tile.slot<!tile>, !tile.slot<!tile> -> <vector<64x64xf32>>
      tile.release %a : <!tile>
    }
  }
}

// -----

!x = memref<?x64xf16>
!tile = vector<64x64xf16>
!tiles = !tile.channel<1, !tile>

// With one stage each, two tiles take turns: one arrives while the other is used.

// CHECK-LABEL: tile.program @one_stage
// CHECK:       %[[FIRST:.*]] = tile.channel
// CHECK-NEXT:  %[[SECOND:.*]] = tile.channel
// CHECK:       tile.fetch {{.*}} into %[[FIRST]]
// CHECK:       scf.for
// CHECK-NEXT:    tile.receive %[[FIRST]]
// CHECK-NEXT:    tile.fetch {{.*}} into %[[SECOND]]
// CHECK-NEXT:    tile.product
// CHECK:         tile.receive %[[SECOND]]
// CHECK:         scf.if
// CHECK-NEXT:      tile.fetch {{.*}} into %[[FIRST]]
// CHECK-NEXT:    }
// CHECK-NEXT:    tile.product
tile.program @one_stage(%x: !x) attributes {target = "sm_80"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, synchronous = true> {
  ^bb0(%i: i32):
    %first = tile.channel : !tiles
    %second = tile.channel : !tiles
    scf.for %j = %i to %n step %n : i32 {
      tile.fetch %x[%j, %i] box [64, 64] into %first : !x, !tiles
      %a = tile.receive %first : !tiles
      %p = tile.product %a, %a from !tile.slot<!tile>, !tile.slot<!tile> -> <vector<64x64xf32>>
      tile.release %a : <!tile>
      tile.fetch %x[%i, %j] box [64, 64] into %second : !x, !tiles
      %b = tile.receive %second : !tiles
      %q = tile.product %b, %b from !tile.slot<!tile>, !tile.slot<!tile> -> <vector<64x64xf32>>
      tile.release %b : <!tile>
    }
  }
}
