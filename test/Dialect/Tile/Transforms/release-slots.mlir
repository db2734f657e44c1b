// RUN: attn-opt %s --tile-release-slots | FileCheck %s
// RUN: attn-opt %s --tile-release-slots --tile-release-slots | FileCheck %s

!tile = vector<64x64xf16>
!sums = vector<64x64xf32>
!slot = !tile.slot<!tile>
!tiles = !tile.channel<2, !tile>

// A slot is free after a read into registers, after the await of its product,
// or after the loop that uses it.

// CHECK-LABEL: tile.program @slots
// CHECK:       %[[COPIED:.*]] = tile.receive
// CHECK-NEXT:  tile.read held %[[COPIED]]
// CHECK-NEXT:  tile.release %[[COPIED]]
// CHECK-NEXT:  %[[RESIDENT:.*]] = tile.receive
// CHECK-NEXT:  scf.for
// CHECK-NEXT:    %[[STREAMED:.*]] = tile.receive
// CHECK-NEXT:    tile.product
// CHECK-NEXT:    math.exp2
// CHECK-NEXT:    tile.await
// CHECK-NEXT:    tile.release %[[STREAMED]]
// CHECK-NEXT:    math.exp2
// CHECK-NEXT:  }
// CHECK-NEXT:  tile.release %[[RESIDENT]]
// CHECK-NOT:   tile.release
tile.program @slots() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %copied = tile.receive %tiles : !tiles
    %x = tile.read held %copied : <!tile> -> !tile
    %resident = tile.receive %tiles : !tiles
    scf.for %j = %i to %n step %n : i32 {
      %streamed = tile.receive %tiles : !tiles
      %future = tile.product %resident, %streamed from !slot, !slot -> <!sums>
      %meanwhile = math.exp2 %x : !tile
      %p = tile.await %future pending 0 : <!sums>
      %e = math.exp2 %p : !sums
    }
  }
}
