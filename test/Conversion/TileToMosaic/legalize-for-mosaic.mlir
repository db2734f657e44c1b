// RUN: attn-opt %s --pass-pipeline='builtin.module(tile.program(tile-legalize-for-mosaic))' | FileCheck %s

#transposed = {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]}
!x = memref<128x128xf32>
!t = vector<128x128xf32>
!r = vector<128xf32>

// CHECK-LABEL: @arithmetic
// CHECK: %[[X:.*]] = tile.load
// CHECK: %[[P:.*]] = "tpu.matmul"(%[[X]], %[[X]], %[[X]])
// CHECK-SAME: <[1], [1], [0], [0], [0, 0, 1, 0], [], []>, precision = #tpu.contract_precision<fp32>
// CHECK: %[[M:.*]] = arith.mulf %[[P]], %[[X]]
// CHECK: %[[F:.*]] = arith.addf %[[M]], %[[X]]
// CHECK: vector.multi_reduction <maximumf>, %[[F]]
// CHECK-NOT: scf.if
// CHECK: math.log %
tile.program @arithmetic(%x: !x, %y: memref<128xf32>) attributes {target = "tpu"} {
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !r
  tile.launch "test" items %c1 {
  ^bb0(%i: i32):
    %t = tile.load %x[%i, %i] box [128, 128] : !x -> !t
    %p = vector.contract #transposed %t, %t, %t : !t, !t into !t
    %f = math.fma %p, %t, %t : !t
    %m = vector.multi_reduction <maxnumf>, %f, %zero [1] : !t to !r
    %rows = arith.cmpf ogt, %m, %zero : !r
    %any = tile.any %rows : vector<128xi1>
    %l = scf.if %any -> !r {
      %log = math.log2 %m : !r
      scf.yield %log : !r
    } else {
      scf.yield %zero : !r
    }
    tile.store %l, %y[%i] box [128] : !r, memref<128xf32>
  }
}
