// RUN: attn-opt %s --tile-orient | FileCheck %s

#product = {
  indexing_maps = [affine_map<(m, n, k) -> (m, k)>,
                   affine_map<(m, n, k) -> (n, k)>,
                   affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
!buffer = memref<?x?xf32>

// One operand must be transposed. Choosing the one from outside the loop
// transposes the product, and all that is computed from it.

// CHECK: #[[NM:.*]] = affine_map<(d0, d1, d2) -> (d1, d0)>
// CHECK-LABEL: tile.program @resident_lhs
// CHECK: scf.for {{.*}} -> (vector<32x16xf32>)
// CHECK-NOT: vector.transpose
// CHECK:   vector.contract {indexing_maps = [#{{.*}}, #{{.*}}, #[[NM]]]
// CHECK:   %[[ROWS:.*]] = vector.multi_reduction <add>, %{{.*}} [0] : vector<32x16xf32>
// CHECK:   tile.broadcast %[[ROWS]] along 0 : vector<16xf32> -> vector<32x16xf32>
// CHECK:   scf.yield
// CHECK: %[[BACK:.*]] = vector.transpose %{{.*}} to vector<16x32xf32>
// CHECK: tile.store %[[BACK]]
tile.program @resident_lhs(%x: !buffer) attributes {target = "cpu"} {
  %n = arith.constant 4 : i32
  %zero = arith.constant dense<0.0> : vector<16x32xf32>
  %none = arith.constant dense<0.0> : vector<16xf32>
  tile.launch "k" items %n schedule <rows = 16, columns = 32> {
  ^bb0(%i: i32):
    %a = tile.load %x[%i, %i] box [16, 8] : !buffer -> vector<16x8xf32>
    %r = scf.for %j = %i to %n step %n iter_args(%old = %zero) -> vector<16x32xf32> : i32 {
      %b = tile.load %x[%j, %i] box [32, 8] : !buffer -> vector<32x8xf32>
      %c = vector.contract #product %a, %b, %old : vector<16x8xf32>, vector<32x8xf32> into vector<16x32xf32>
      %rows = vector.multi_reduction <add>, %c, %none [1] : vector<16x32xf32> to vector<16xf32>
      %spread = tile.broadcast %rows along 1 : vector<16xf32> -> vector<16x32xf32>
      %new = arith.subf %c, %spread : vector<16x32xf32>
      scf.yield %new : vector<16x32xf32>
    }
    tile.store %r, %x[%i, %i] box [16, 32] : vector<16x32xf32>, !buffer
  }
}

// CHECK-LABEL: tile.program @resident_rhs
// CHECK: scf.for {{.*}} -> (vector<16x32xf32>)
// CHECK-NOT: vector.transpose
tile.program @resident_rhs(%x: !buffer) attributes {target = "cpu"} {
  %n = arith.constant 4 : i32
  %zero = arith.constant dense<0.0> : vector<16x32xf32>
  tile.launch "k" items %n schedule <rows = 16, columns = 32> {
  ^bb0(%i: i32):
    %b = tile.load %x[%i, %i] box [32, 8] : !buffer -> vector<32x8xf32>
    %r = scf.for %j = %i to %n step %n iter_args(%old = %zero) -> vector<16x32xf32> : i32 {
      %a = tile.load %x[%j, %i] box [16, 8] : !buffer -> vector<16x8xf32>
      %c = vector.contract #product %a, %b, %old : vector<16x8xf32>, vector<32x8xf32> into vector<16x32xf32>
      scf.yield %c : vector<16x32xf32>
    }
    tile.store %r, %x[%i, %i] box [16, 32] : vector<16x32xf32>, !buffer
  }
}
