// RUN: attn-opt %s --tile-place-barriers --tile-infer-layouts --tile-distribute --tile-expand-channels \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

!x = memref<?x16xf16, strided<[?, 1]>>
!tile = vector<16x16xf16>
!tiles = !tile.channel<2, !tile>
!sums = vector<16x16xf32>

// CHECK-LABEL: tile.program @product
// CHECK:       tile.launch {{.*}} shared{{.*}} 1024
// CHECK:       tile.copy_run {{.*}} memref<8xf16, #gpu.address_space<workgroup>>
// CHECK-NEXT:  tile.await_copies
// CHECK-NEXT:  gpu.barrier
// CHECK:       tile.load_matrix %{{.*}} -> vector<8xf16>
// CHECK:       tile.load_matrix transposed %{{.*}} -> vector<8xf16>
// CHECK-COUNT-2: tile.mma [16, 8, 16] {{.*}} : vector<8xf16>, vector<4xf16> -> vector<4xf32>
// CHECK-NOT:   tile.
tile.program @product(%x: !x) attributes {target = "sm_80"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 16, columns = 16, synchronous = true> {
  ^bb0(%i: i32):
    %c0 = arith.constant 0 : i32
    %tiles = tile.channel : !tiles
    tile.fetch %x[%i, %c0] box [16, 16] into %tiles : !x, !tiles
    %a = tile.receive %tiles : !tiles
    %p = tile.product %a, %a from !tile.slot<!tile>, !tile.slot<!tile> -> <!sums>
    %sums = tile.await %p pending 0 : <!sums>
    tile.release %a : <!tile>
  }
}

// -----

tile.program @too_large() attributes {target = "sm_80"} {
  %n = tile.processor_count
  // expected-error @below {{needs 270336 bytes of shared memory, but sm_80 has 166912}}
  tile.launch "k" items %n schedule <rows = 16, columns = 16, synchronous = true> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tile.channel<2, vector<256x256xf16>>
  }
}
