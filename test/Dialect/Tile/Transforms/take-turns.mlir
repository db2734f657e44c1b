// RUN: attn-opt %s --tile-take-turns | FileCheck %s
// RUN: sed 's/turns = true/turns = false/' %s | attn-opt --tile-take-turns | not grep _turn
// RUN: sed 's/groups = 2/groups = 1/' %s | attn-opt --tile-take-turns | not grep _turn

!tile = vector<64x64xf16>
!sums = vector<64x64xf32>
!slot = !tile.slot<!tile>
!tiles = !tile.channel<2, !tile>

// Within a loop, one turn covers each run of products. A receive or a tile of
// constants does not end a run, but an await does.

// CHECK-LABEL: tile.program @runs
// CHECK-NOT:   _turn
// CHECK:       scf.for
// CHECK-NEXT:    tile.take_turn
// CHECK-NEXT:    tile.product
// CHECK-NEXT:    tile.receive
// CHECK-NEXT:    arith.constant
// CHECK-NEXT:    arith.truncf
// CHECK-NEXT:    tile.product
// CHECK-NEXT:    tile.pass_turn
// CHECK-NEXT:    tile.await
// CHECK-NEXT:    tile.take_turn
// CHECK-NEXT:    tile.product
// CHECK-NEXT:    tile.pass_turn
// CHECK-NEXT:  }
tile.program @runs() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, groups = 2, turns = true> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %x = tile.receive %tiles : !tiles
    %0 = tile.product %x, %x from !slot, !slot -> <!sums>
    scf.for %j = %i to %n step %n : i32 {
      %1 = tile.product %x, %x from !slot, !slot -> <!sums>
      %y = tile.receive %tiles : !tiles
      %wide = arith.constant dense<1.0> : !sums
      %ones = arith.truncf %wide : !sums to !tile
      %2 = tile.product %ones, %y from !tile, !slot -> <!sums>
      %p = tile.await %1 pending 1 : <!sums>
      %3 = tile.product %y, %y from !slot, !slot -> <!sums>
    }
  }
}

// With FP8 products, the turn is for the exponentials instead.

// CHECK-LABEL: tile.program @float8
// CHECK-NOT:   _turn
// CHECK:         tile.await
// CHECK-NEXT:    tile.take_turn
// CHECK-NEXT:    math.exp2
// CHECK-NEXT:    arith.truncf
// CHECK-NEXT:    tile.pass_turn
// CHECK-NEXT:    tile.product
// CHECK-NEXT:  }
!narrow = vector<64x64xf8E4M3FN>
tile.program @float8() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, groups = 2, turns = true> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tile.channel<2, !narrow>
    %x = tile.receive %tiles : !tile.channel<2, !narrow>
    scf.for %j = %i to %n step %n : i32 {
      %0 = tile.product %x, %x from !tile.slot<!narrow>, !tile.slot<!narrow> -> <!sums>
      %s = tile.await %0 pending 0 : <!sums>
      %e = math.exp2 %s : !sums
      %p = arith.truncf %e : !sums to !narrow
      %1 = tile.product %p, %x from !narrow, !tile.slot<!narrow> -> <!sums>
    }
  }
}
