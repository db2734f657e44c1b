// RUN: attn-opt %s --tile-infer-layouts --tile-distribute --split-input-file --verify-diagnostics | FileCheck %s

// Four lanes share each of a thread's two rows. Only the total joins them.

// CHECK-LABEL:   tile.program @parts
// CHECK-NOT:     gpu.shuffle
// CHECK:         arith.mulf
// CHECK-COUNT-4: gpu.shuffle xor
// CHECK-NOT:     gpu.shuffle
tile.program @parts(%x: memref<64x16xf32>, %y: memref<64xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16> {
  ^bb0(%i: i32):
    %tile = tile.collect %x[] : memref<64x16xf32> -> vector<64x16xf32>
    %parts = tile.part_sums %tile : vector<64x16xf32>
    %two = arith.constant dense<2.0> : vector<64xf32>
    %doubled = arith.mulf %parts, %two : vector<64xf32>
    %sums = tile.total %doubled : vector<64xf32>
    tile.store %sums, %y[%i] box [64] : vector<64xf32>, memref<64xf32>
  }
}

// -----

tile.program @across_warps(%x: memref<64x16xf32>, %y: memref<64xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16, groups = 2> {
  ^bb0(%i: i32):
    %tile = tile.collect %x[] : memref<64x16xf32> -> vector<64x16xf32>
    // expected-error @below {{has parts in several warps, which no total can join}}
    %parts = tile.part_sums %tile : vector<64x16xf32>
    %sums = tile.total %parts : vector<64xf32>
    tile.store %sums, %y[%i] box [64] : vector<64xf32>, memref<64xf32>
  }
}
