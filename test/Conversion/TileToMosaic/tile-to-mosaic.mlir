// RUN: attn-opt %s --pass-pipeline='builtin.module(tile.program(convert-tile-to-mosaic,tpu-verify-calls))' \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

!x = memref<80x128xf32>
!t = vector<8x128xf32>
!chosen = memref<2x3xi32>

// CHECK-LABEL: @sum_chosen
// CHECK: tpu.custom_call @sums tables(%arg0 : memref<2x3xi32>) ins(%arg1 : {{.*}}) outs(%arg2 :
// CHECK: func.func @sums(%{{.*}}: i32, %[[STEP:.*]]: i32, %{{.*}}: memref<6xi32, #tpu.memory_space<smem>>,
// CHECK-SAME: %[[X:[^:]*]]: {{[^%]*}}%[[Y:[^:]*]]: {{[^%]*}}%[[SUM:[^:]*]]: memref<8x128xf32
// CHECK-SAME: <parallel>, #tpu.dimension_semantics<arbitrary>], iteration_bounds = array<i64: 2, 3>
// CHECK-SAME: scalar_prefetch = 1 : i64, scratch_operands = 1 : i64
// CHECK: scf.if
// CHECK:   "tpu.vector_store"(%{{.*}}, %[[SUM]],
// CHECK: scf.if
// CHECK:   vector.load %[[SUM]]
// CHECK:   vector.load %[[X]]
// CHECK:   "tpu.vector_store"(%{{.*}}, %[[SUM]],
// CHECK: scf.if
// CHECK:   %[[TOTAL:.*]] = vector.load %[[SUM]]
// CHECK:   "tpu.vector_store"(%[[TOTAL]], %[[Y]],
// CHECK: func.func @sums_window0
// CHECK:   memref.load
// CHECK:   arith.divui
tile.program @sum_chosen(%chosen: !chosen, %x: !x, %y: memref<16x128xf32>)
    attributes {target = "tpu"} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  %c8 = arith.constant 8 : i32
  %zero = arith.constant dense<0.0> : !t
  tile.launch "sums" items %c2 {
  ^bb0(%item: i32):
    %sum = scf.for %step = %c0 to %c3 step %c1 iter_args(%old = %zero) -> !t : i32 {
      %i = arith.index_cast %item : i32 to index
      %j = arith.index_cast %step : i32 to index
      %row = memref.load %chosen[%i, %j] : !chosen
      %t = tile.load %x[%row, %c0] box [8, 128] : !x -> !t
      %new = arith.addf %old, %t : !t
      scf.yield %new : !t
    }
    %first = arith.muli %item, %c8 : i32
    tile.store %sum, %y[%first, %c0] box [8, 128] : !t, memref<16x128xf32>
  }
}

// -----

// expected-error @below {{this target needs static shapes, not 'memref<?xf32>'}}
tile.program @dynamic(%x: memref<?xf32>) attributes {target = "tpu"} {
}

// -----

tile.program @unmet() attributes {target = "tpu"} {
  %false = arith.constant false
  %c7 = arith.constant 7 : index
  // expected-error @below {{x has 7 rows}}
  tile.require %false, "x has {} rows" (%c7)
}

// -----

tile.program @atomic(%sums: memref<8x128xf32>) attributes {target = "tpu"} {
  %c1 = arith.constant 1 : i32
  %ones = arith.constant dense<1.0> : vector<8x128xf32>
  tile.launch "test" items %c1 {
  ^bb0(%item: i32):
    // expected-error @below {{is not available on this target}}
    tile.accumulate %ones, %sums[] : vector<8x128xf32>, memref<8x128xf32>
  }
}
