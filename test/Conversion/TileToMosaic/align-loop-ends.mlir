// RUN: attn-opt %s --pass-pipeline='builtin.module(tile.program(tile-align-loop-ends))' \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

!x = memref<4x8x128xf32>
!t = vector<8x128xf32>

// CHECK-LABEL: @triangle
// CHECK: %[[COUNT:.*]] = tile.workspace() : memref<1xi32>
// CHECK: tile.launch "sums_steps"
// CHECK:   %[[MOST:.*]] = scf.for
// CHECK:     arith.maxsi
// CHECK:   memref.store %[[MOST]], %[[COUNT]]
// CHECK: tile.launch "sums"
// CHECK: ^bb0(%[[ITEM:.*]]: i32):
// CHECK:   %[[END:.*]] = memref.load %[[COUNT]]
// CHECK:   %[[DELAY:.*]] = arith.subi %[[END]], %[[ITEM]]
// CHECK:   scf.for %[[STEP:.*]] = %[[DELAY]] to %[[END]]
// CHECK:     %[[I:.*]] = arith.subi %[[STEP]], %[[DELAY]]
// CHECK:     tile.load %{{.*}}[%[[I]],
tile.program @triangle(%x: !x) attributes {target = "tpu"} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  tile.launch "sums" items %c4 {
  ^bb0(%item: i32):
    scf.for %i = %c0 to %item step %c1 : i32 {
      %t = tile.load %x[%i, %c0, %c0] box [1, 8, 128] : !x -> !t
    }
  }
}

// -----

tile.program @nested(%x: memref<128xf32>, %n: index) attributes {target = "tpu"} {
  %c1 = arith.constant 1 : i32
  tile.launch "test" items %c1 {
  ^bb0(%item: i32):
    scf.for %i = %item to %c1 step %c1 : i32 {
      // expected-error @below {{loads tiles, which on this target only one outermost scf.for with}}
      scf.for %j = %item to %c1 step %c1 : i32 {
        %t = tile.load %x[%j] box [128] : memref<128xf32> -> vector<128xf32>
      }
    }
  }
}
