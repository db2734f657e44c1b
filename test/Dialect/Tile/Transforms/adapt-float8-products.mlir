// RUN: attn-opt %s --tile-adapt-float8-products | FileCheck %s

!tile = vector<64x64xf8E4M3FN>
!sums = vector<64x64xf32>
#along = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                           affine_map<(m, n, k) -> (m, n)>],
          iterator_types = ["parallel", "parallel", "reduction"]}
#down = {indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>,
                          affine_map<(m, n, k) -> (m, n)>],
         iterator_types = ["parallel", "parallel", "reduction"]}

// CHECK-LABEL: @both_ways
// CHECK: %[[ALONG:.*]] = tile.load
// CHECK: %[[DOWN:.*]] = tile.load
// CHECK: %[[FIRST:.*]] = vector.contract {{.*}} %[[ALONG]], %[[ALONG]], %
// CHECK: %[[ZERO:.*]] = arith.constant dense<0.0
// CHECK: %[[SECOND:.*]] = vector.contract {{.*}} %[[ALONG]], %[[DOWN]], %[[ZERO]]
// CHECK: %[[SUM:.*]] = math.fma %[[FIRST]], %[[FIRST]], %[[SECOND]]
// CHECK: tile.store %[[SUM]]
tile.program @both_ways(%x: memref<?x64xf8E4M3FN>, %y: memref<?x64xf32> {tile.written})
    attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %c0 = arith.constant 0 : i32
    %zero = arith.constant dense<0.0> : !sums
    %a = tile.load %x[%c0, %c0] box [64, 64] : memref<?x64xf8E4M3FN> -> !tile
    %first = vector.contract #along %a, %a, %zero : !tile, !tile into !sums
    %scaled = arith.mulf %first, %first : !sums
    %second = vector.contract #down %a, %a, %scaled : !tile, !tile into !sums
    tile.store %second, %y[%c0, %c0] box [64, 64] : !sums, memref<?x64xf32>
  }
}
