// RUN: attn-opt %s --tile-distribute --convert-tile-to-nvgpu --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

#rows = #tile.layout<[4 warp 1, 2 reg 2, 8 lane 4], [8 reg 4, 4 lane 1, 2 reg 1]>
!table = memref<?x?xbf16, strided<[?, 1]>>

// Each warp keeps 16 rows of 128 + 16 bytes. The first step's copy starts before
// the loop, and each later one after the reads of the step before. Both sides of
// the branch read the same copy.

// CHECK-LABEL: tile.program @ahead
// CHECK:       tile.launch {{.*}} shared 9216
// CHECK-COUNT-5: nvvm.cp.async.shared.global
// CHECK-NOT:     nvvm.cp.async.shared.global
// CHECK:         scf.for
// CHECK-NOT:       nvvm.cp.async.shared.global
// CHECK:           nvvm.cp.async.wait.group 0
// CHECK-COUNT-32:  llvm.load {{.*}} -> bf16
// CHECK:           nvvm.cp.async.wait.group 0
// CHECK-COUNT-32:  llvm.load {{.*}} -> bf16
// CHECK-COUNT-5:   nvvm.cp.async.shared.global
// CHECK-NOT:       nvvm.cp.async.shared.global
// CHECK-LABEL: tile.program @no_room
tile.program @ahead(%table: !table) attributes {target = "sm_80"} {
  %n = tile.processor_count
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  tile.launch "k" items %n schedule <rows = 64, columns = 64, synchronous = true, groups = 4> {
  ^bb0(%i: i32):
    scf.for %j = %c0 to %n step %c64 : i32 {
      %below = arith.cmpi slt, %j, %i : i32
      scf.if %below {
        %x = tile.load_clamped %table[%i, %j] box [64, 64] {tile.layouts = [#rows]}
            : !table -> vector<64x64xbf16>
      } else {
        %x = tile.load_clamped %table[%i, %j] box [64, 64] {tile.layouts = [#rows]}
            : !table -> vector<64x64xbf16>
      }
    }
  }
}

// CHECK-NOT:      nvvm.cp.async
// CHECK-COUNT-16: vector.load {{.*}} vector<2xbf16>
// CHECK-COUNT-32: vector.load {{.*}} vector<1xbf16>
tile.program @no_room(%table: !table) attributes {target = "sm_80"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, synchronous = true, groups = 4> shared 100000 {
  ^bb0(%i: i32):
    %x = tile.load_clamped %table[%i, %n] box [64, 64] {tile.layouts = [#rows]}
        : !table -> vector<64x64xbf16>
  }
}

// -----

func.func @rows(%table: memref<?x?xf32>, %i: i32) {
  // expected-error @+1 {{has a box whose rows do not divide those of 'vector<64x16xf32>'}}
  %x = tile.load_clamped transposed %table[%i, %i] box [32, 64]
      : memref<?x?xf32> -> vector<64x16xf32>
  return
}

// -----

func.func @stride(%table: memref<?x?xf32, strided<[1, ?]>>, %i: i32) {
  // expected-error @+1 {{needs a 2-D tile, and a buffer whose last stride is 1}}
  %x = tile.load_clamped %table[%i, %i] box [16, 16]
      : memref<?x?xf32, strided<[1, ?]>> -> vector<16x16xf32>
  return
}
