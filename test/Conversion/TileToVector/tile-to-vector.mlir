// RUN: attn-opt %s --tile-fuse --convert-tile-to-vector='lanes=8 registers=16' --canonicalize \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

#product = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                   affine_map<(m, n, k) -> (k, n)>,
                   affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
!buffer = memref<?x?xf32>

// The sums are updated in place, and twelve registers of them at a time.

// CHECK-LABEL: tile.program @matmul
// CHECK-COUNT-3: memref.alloca
// CHECK-NOT: memref.alloca
// CHECK: %{{.*}}:12 = scf.for
// CHECK-COUNT-12: vector.fma {{.*}} : vector<8xf32>
// CHECK-NOT: vector<24x
tile.program @matmul(%x: !buffer) attributes {target = "cpu"} {
  %one = arith.constant 1 : i32
  %n = arith.constant 4 : i32
  %zero = arith.constant dense<0.0> : vector<24x32xf32>
  tile.launch "k" items %n schedule <rows = 16, columns = 16> {
  ^bb0(%i: i32):
    %r = scf.for %j = %i to %n step %one iter_args(%old = %zero) -> vector<24x32xf32> : i32 {
      %a = tile.load %x[%i, %j] box [24, 16] : !buffer -> vector<24x16xf32>
      %b = tile.load %x[%j, %i] box [16, 32] : !buffer -> vector<16x32xf32>
      %c = vector.contract #product %a, %b, %old : vector<24x16xf32>, vector<16x32xf32> into vector<24x32xf32>
      scf.yield %c : vector<24x32xf32>
    }
    tile.store %r, %x[%i, %i] box [24, 32] : vector<24x32xf32>, !buffer
  }
}

// -----

// CHECK-LABEL: tile.program @shared_sum
// CHECK: %[[LOCKS:.*]] = tile.workspace zeroed
// CHECK: scf.while
// CHECK:   memref.atomic_rmw assign %c1_i32, %[[LOCKS]]
// CHECK: arith.addf
// CHECK: memref.atomic_rmw assign %c0_i32, %[[LOCKS]]
tile.program @shared_sum(%sums: memref<?x4x8xf32>) attributes {target = "cpu"} {
  %n = arith.constant 4 : i32
  tile.launch "k" items %n schedule <rows = 16, columns = 16> {
  ^bb0(%i: i32):
    %ones = arith.constant dense<1.0> : vector<4x8xf32>
    tile.accumulate %ones, %sums[%i] : vector<4x8xf32>, memref<?x4x8xf32>
  }
}

// -----

tile.program @unknown_op() attributes {target = "cpu"} {
  %n = arith.constant 4 : i32
  tile.launch "k" items %n schedule <rows = 16, columns = 16> {
  ^bb0(%i: i32):
    %a = tile.iota : vector<8xi32>
    // expected-error @+1 {{'vector.extract' op has no lowering for a CPU}}
    %b = vector.extract %a[0] : i32 from vector<8xi32>
  }
}

// -----

tile.program @unknown_reduction(%x: memref<8xf32>) attributes {target = "cpu"} {
  %n = arith.constant 4 : i32
  tile.launch "k" items %n schedule <rows = 16, columns = 16> {
  ^bb0(%i: i32):
    %a = tile.load %x[%i] box [8] : memref<8xf32> -> vector<8xf32>
    %b = tile.broadcast %a along 0 : vector<8xf32> -> vector<4x8xf32>
    // expected-error @+1 {{'vector.multi_reduction' op has no lowering for a CPU}}
    %c = vector.multi_reduction <mul>, %b, %a [0] : vector<4x8xf32> to vector<8xf32>
    tile.store %c, %x[%i] box [8] : vector<8xf32>, memref<8xf32>
  }
}
