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

// A product that another continues reads its slots until that one is awaited.

// CHECK-LABEL: tile.program @continued
// CHECK:       %[[FIRST:.*]] = tile.receive
// CHECK-NOT:   tile.release
// CHECK:       tile.await
// CHECK:       tile.release %[[FIRST]]
tile.program @continued() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %first = tile.receive %tiles : !tiles
    %second = tile.receive %tiles : !tiles
    %part = tile.product %first, %first from !slot, !slot -> <!sums>
    %whole = tile.product %second, %second plus %part : !tile.future<!sums> from !slot, !slot -> <!sums>
    %p = tile.await %whole pending 0 : <!sums>
  }
}

// Beside FP8 products, the first fetched slot outlasts the others.

// CHECK-LABEL: tile.program @enclosed
// CHECK:       %[[FIRST:.*]] = tile.receive
// CHECK:       %[[SECOND:.*]] = tile.receive
// CHECK:       tile.release %[[SECOND]]
// CHECK-NEXT:  tile.release %[[FIRST]]
!fp8 = vector<64x64xf8E4M3FN>
!deep = !tile.channel<3, !fp8>
tile.program @enclosed(%x: memref<?x64xf8E4M3FN>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %a = tile.channel : !deep
    %b = tile.channel : !deep
    tile.fetch %x[%i, %i] box [64, 64] into %a : memref<?x64xf8E4M3FN>, !deep
    tile.fetch %x[%i, %i] box [64, 64] into %b : memref<?x64xf8E4M3FN>, !deep
    %first = tile.receive %a : !deep
    %early = tile.product %first, %first from !tile.slot<!fp8>, !tile.slot<!fp8> -> <!sums>
    %p = tile.await %early pending 0 : <!sums>
    %second = tile.receive %b : !deep
    %late = tile.product %second, %second from !tile.slot<!fp8>, !tile.slot<!fp8> -> <!sums>
    %q = tile.await %late pending 0 : <!sums>
  }
}
