// RUN: attn-opt %s --tile-persist-items --split-input-file --verify-diagnostics | FileCheck %s

!tile = vector<64x64xf16>
!sums = vector<64x64xf32>
!slot = !tile.slot<!tile>
!tiles = !tile.channel<2, !tile>

// A block claims its items from a counter.
// The loader also posts the item past the end, so that the other role stops.

// CHECK-LABEL: tile.program @persistent
// CHECK:       %[[ITEMS:.*]] = arith.index_cast
// CHECK:       %[[PROCESSORS:.*]] = tile.processor_count
// CHECK:       %[[ROOM:.*]] = arith.muli %[[PROCESSORS]], %c3_i32
// CHECK:       %[[BLOCKS:.*]] = arith.minsi %[[ROOM]], %[[ITEMS]]
// CHECK:       %[[COUNTER:.*]] = tile.workspace zeroed{{.*}} : memref<1xi32>
// CHECK:       tile.launch "k" items %[[BLOCKS]]
// CHECK:       %[[MAIL:.*]] = tile.channel : <2, tuple<i32>>
// CHECK:       tile.role "load"
// CHECK-NEXT:    scf.while
// CHECK:           %[[NEXT:.*]] = memref.atomic_rmw addi %{{.*}}, %[[COUNTER]]
// CHECK-NEXT:      tile.post %[[NEXT]] into %[[MAIL]]
// CHECK-NEXT:      arith.cmpi slt, %[[NEXT]], %[[ITEMS]]
// CHECK:         ^bb0(%[[ITEM:.*]]: i32):
// CHECK-NEXT:      tile.fetch %{{.*}}[%[[ITEM]], %[[ITEM]]]
// CHECK:       tile.role "compute"
// CHECK-NEXT:    scf.while
// CHECK-NEXT:      %[[TAKEN:.*]] = tile.take %[[MAIL]]
// CHECK-NEXT:      arith.cmpi slt, %[[TAKEN]], %[[ITEMS]]
// CHECK:           tile.product
tile.program @persistent(%a: memref<?x?xf16>, %count: index) attributes {target = "sm_90a"} {
  %n = arith.index_cast %count : index to i32
  tile.launch "k" items %n schedule <rows = 64, columns = 64, blocks = 3> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    tile.role "load" groups 0 {
      tile.fetch %a[%i, %i] box [64, 64] into %tiles : memref<?x?xf16>, !tiles
    }
    tile.role "compute" groups 1 {
      %x = tile.receive %tiles : !tiles
      %future = tile.product %x, %x from !slot, !slot -> <!sums>
    }
  }
}

// -----

!tile = vector<64x64xf16>
!sums = vector<64x64xf32>
!slot = !tile.slot<!tile>
!tiles = !tile.channel<2, !tile>

// A planner claims its next item once the loader has three steps left, or at the
// start of an item that has no more than those.

// CHECK-LABEL: tile.program @paced
// CHECK:       %[[PACE:.*]] = tile.channel : <1, tuple<i32>>
// CHECK:       tile.role "plan"
// CHECK:         memref.atomic_rmw
// CHECK:         tile.take %[[PACE]]
// CHECK-NEXT:    scf.yield
// CHECK:       tile.role "load"
// CHECK:       ^bb0(%[[STEPS:.*]]: i32):
// CHECK:         %[[MOMENT:.*]] = arith.subi %[[STEPS]], %c4_i32
// CHECK-NEXT:    %[[IS_SHORT:.*]] = arith.cmpi slt, %[[MOMENT]], %c0_i32
// CHECK-NEXT:    scf.if %[[IS_SHORT]]
// CHECK:           tile.post %{{.*}} into %[[PACE]]
// CHECK:         scf.for %[[J:.*]] = %c0_i32 to %[[STEPS]]
// CHECK-NEXT:      tile.fetch
// CHECK-NEXT:      %[[IS_TIME:.*]] = arith.cmpi eq, %[[MOMENT]], %[[J]]
// CHECK-NEXT:      scf.if %[[IS_TIME]]
// CHECK:             tile.post %{{.*}} into %[[PACE]]
tile.program @paced(%a: memref<?x?xf16>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    tile.role "plan" groups 0 {
    }
    tile.role "load" groups 0 {
      scf.for %j = %c0 to %i step %c1 : i32 {
        tile.fetch %a[%j, %i] box [64, 64] into %tiles : memref<?x?xf16>, !tiles
      }
    }
    tile.role "compute" groups 1 {
      scf.for %j = %c0 to %i step %c1 : i32 {
        %x = tile.receive %tiles : !tiles
        %future = tile.product %x, %x from !slot, !slot -> <!sums>
      }
    }
  }
}

// -----

!tile = vector<64x64xf16>
!sums = vector<64x64xf32>
!slot = !tile.slot<!tile>
!tiles = !tile.channel<2, !tile>

tile.program @shared_item(%a: memref<?x?xf16>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    // expected-error @+1 {{uses the item outside the launch's roles}}
    %row = arith.muli %i, %n : i32
    tile.role "load" groups 0 {
      tile.fetch %a[%row, %row] box [64, 64] into %tiles : memref<?x?xf16>, !tiles
    }
    tile.role "compute" groups 1 {
      %x = tile.receive %tiles : !tiles
      %future = tile.product %x, %x from !slot, !slot -> <!sums>
    }
  }
}
