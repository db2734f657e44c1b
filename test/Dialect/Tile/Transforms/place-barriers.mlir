// RUN: attn-opt %s --tile-place-barriers --split-input-file --verify-diagnostics | FileCheck %s

!x = memref<?x64xf16>
!tile = vector<64x64xf16>
!tiles = !tile.channel<1, !tile>

// One barrier serves both receives, and one keeps the next step's fetches from
// this step's readers.

// CHECK-LABEL: tile.program @fetches
// CHECK:       scf.for
// CHECK-NEXT:    gpu.barrier
// CHECK-NEXT:    tile.fetch {{.*}} into %[[FIRST:[^ ]*]]
// CHECK-NEXT:    tile.fetch {{.*}} into %[[SECOND:[^ ]*]]
// CHECK-NEXT:    tile.complete %[[FIRST]], %[[SECOND]]
// CHECK-NEXT:    gpu.barrier
// CHECK-NOT:     gpu.barrier
tile.program @fetches(%x: !x) attributes {target = "sm_80"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, synchronous = true> {
  ^bb0(%i: i32):
    %first = tile.channel : !tiles
    %second = tile.channel : !tiles
    scf.for %j = %i to %n step %n : i32 {
      tile.fetch %x[%j, %i] box [64, 64] into %first : !x, !tiles
      tile.fetch %x[%i, %j] box [64, 64] into %second : !x, !tiles
      %a = tile.receive %first : !tiles
      %b = tile.receive %second : !tiles
      tile.release %a : <!tile>
      tile.release %b : <!tile>
    }
  }
}

// -----

!tile = vector<64x64xf16>
!tiles = !tile.channel<2, !tile>

tile.program @two_under_way() attributes {target = "sm_80"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, synchronous = true> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %zero = arith.constant dense<0.0> : !tile
    tile.send %zero into %tiles : !tile, !tiles
    // expected-error @below {{may write a channel whose last payload has not been received}}
    tile.send %zero into %tiles : !tile, !tiles
  }
}

// -----

tile.program @asynchronous() attributes {target = "sm_80"} {
  %n = tile.processor_count
  // expected-error @below {{needs a synchronous schedule on sm_80}}
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
  }
}

// -----

!x = memref<?x64xf16>
!tile = vector<64x64xf16>
!tiles = !tile.channel<2, !tile>

// A fetch to registers need not wait for the last step's readers. Its write to
// the chip must.

// CHECK-LABEL: tile.program @through_registers
// CHECK:       scf.for
// CHECK-NEXT:    tile.fetch
// CHECK-NEXT:    gpu.barrier
// CHECK-NEXT:    tile.complete
// CHECK-NEXT:    gpu.barrier
// CHECK-NEXT:    tile.receive
tile.program @through_registers(%x: !x) attributes {target = "gfx942"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, synchronous = true> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    scf.for %j = %i to %n step %n : i32 {
      tile.fetch %x[%j, %i] box [64, 64] into %tiles : !x, !tiles
      %a = tile.receive %tiles : !tiles
      tile.release %a : <!tile>
    }
  }
}
