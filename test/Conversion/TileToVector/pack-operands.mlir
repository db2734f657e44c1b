// RUN: attn-opt %s --tile-pack-operands --split-input-file --verify-diagnostics | FileCheck %s --check-prefix=WIDE
// RUN: attn-opt %s --tile-pack-operands=bf16-dot --split-input-file --verify-diagnostics | FileCheck %s --check-prefix=DOT

#product = {
  indexing_maps = [affine_map<(m, n, k) -> (k, m)>,
                   affine_map<(m, n, k) -> (n, k)>,
                   affine_map<(m, n, k) -> (m, n)>],
  iterator_types = ["parallel", "parallel", "reduction"]
}
!buffer = memref<?x?xbf16>

// WIDE: arith.extf %{{.*}} to vector<32x8xf32>
// WIDE: %[[RHS:.*]] = vector.transpose %{{.*}} to vector<8x32xf32>
// WIDE: scf.for
// WIDE:   %[[LHS:.*]] = arith.extf %{{.*}} to vector<8x16xf32>
// WIDE:   vector.contract {{.*}} %[[LHS]], %[[RHS]],

// DOT: %[[RHS:.*]] = vector.transpose %{{.*}}, [1, 0, 2] {{.*}} to vector<4x32x2xbf16>
// DOT: scf.for
// DOT:   %[[LHS:.*]] = vector.transpose %{{.*}}, [0, 2, 1] {{.*}} to vector<4x16x2xbf16>
// DOT:   vector.contract {{.*}} %[[LHS]], %[[RHS]],
tile.program @p(%x: !buffer) attributes {target = "cpu"} {
  %n = arith.constant 4 : i32
  %zero = arith.constant dense<0.0> : vector<16x32xf32>
  tile.launch "k" items %n schedule <rows = 16, columns = 32> {
  ^bb0(%i: i32):
    %b = tile.load %x[%i, %i] box [32, 8] : !buffer -> vector<32x8xbf16>
    scf.for %j = %i to %n step %n : i32 {
      %a = tile.load %x[%j, %i] box [8, 16] : !buffer -> vector<8x16xbf16>
      %c = vector.contract #product %a, %b, %zero : vector<8x16xbf16>, vector<32x8xbf16> into vector<16x32xf32>
    }
  }
}

// -----

tile.program @dot_product() attributes {target = "cpu"} {
  %n = arith.constant 4 : i32
  tile.launch "k" items %n schedule <rows = 16, columns = 32> {
  ^bb0(%i: i32):
    %a = tile.iota : vector<8xi32>
    // expected-error @+1 {{must be a product of two float matrices}}
    %c = vector.contract {
      indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>],
      iterator_types = ["reduction"]} %a, %a, %i : vector<8xi32>, vector<8xi32> into i32
  }
}
