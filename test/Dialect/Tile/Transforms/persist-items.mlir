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
// CHECK:       %[[BLOCKS:.*]] = arith.minsi %[[PROCESSORS]], %[[ITEMS]]
// CHECK:       %[[COUNTER:.*]] = tile.workspace zeroed{{.*}} : memref<1xi32>
// CHECK:       tile.launch "k" items %[[BLOCKS]]
// CHECK:       %[[MAIL:.*]] = tile.channel : <2, tuple<i32>>
// CHECK:       tile.role "load"
// CHECK:         %[[START:.*]] = memref.atomic_rmw addi %{{.*}}, %[[COUNTER]]
// CHECK-NEXT:    tile.post %[[START]] into %[[MAIL]]
// CHECK-NEXT:    scf.while (%[[CURRENT:.*]] = %[[START]])
// CHECK-NEXT:      arith.cmpi slt, %[[CURRENT]], %[[ITEMS]]
// CHECK:         ^bb0(%[[ITEM:.*]]: i32):
// CHECK-NEXT:      tile.fetch %{{.*}}[%[[ITEM]], %[[ITEM]]]
// CHECK:           %[[NEXT:.*]] = memref.atomic_rmw addi %{{.*}}, %[[COUNTER]]
// CHECK-NEXT:      tile.post %[[NEXT]] into %[[MAIL]]
// CHECK-NEXT:      scf.yield %[[NEXT]]
// CHECK:       tile.role "compute"
// CHECK-NEXT:    %[[FIRST:.*]] = tile.take %[[MAIL]]
// CHECK-NEXT:    scf.while (%{{.*}} = %[[FIRST]])
// CHECK:           tile.product
// CHECK-NEXT:      %[[TAKEN:.*]] = tile.take %[[MAIL]]
// CHECK-NEXT:      scf.yield %[[TAKEN]]
tile.program @persistent(%a: memref<?x?xf16>, %count: index) attributes {target = "sm_90a"} {
  %n = arith.index_cast %count : index to i32
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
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
