// RUN: attn-opt %s --split-input-file --verify-diagnostics \
// RUN:   --attn-schedule-pipeline=target=sm_90a | FileCheck %s

// The planner claims no item beyond the limit, and the loader makes the view.
// CHECK-LABEL: tile.role "plan"
// CHECK: scf.while (%[[LIMIT:.*]] = %c50_i32)
// CHECK: %[[ITEM:.*]] = memref.atomic_rmw
// CHECK: arith.cmpi slt, %[[ITEM]], %[[LIMIT]]
// CHECK: %[[COUNT:.*]] = memref.load
// CHECK-NOT: tile.limit
// CHECK: scf.yield %[[COUNT]]
// CHECK-LABEL: tile.role "load"
// CHECK: %[[VIEW:.*]] = tile.paged
// CHECK: tile.fetch %[[VIEW]]
!pool = memref<?x?x64xf16>
tile.program @square(%pool: !pool, %table: memref<?x?xi32>, %count: memref<i32>,
                     %out: memref<?x64x64xf32> {tile.written}) attributes {target = "sm_90a"} {
  %c0 = arith.constant 0 : i32
  %c50 = arith.constant 50 : i32
  tile.launch "square" items %c50 schedule <rows = 64, columns = 64> {
  ^bb0(%item: i32):
    %real = memref.load %count[] : memref<i32>
    tile.limit %real
    %view = tile.paged %pool through(%table : memref<?x?xi32>) rows %c0 to %c50 run 16 : !pool
    %x = tile.load %view[%item, %c0, %c0] box [1, 64, 64] : !pool -> vector<64x64xf16>
    %zero = arith.constant dense<0.0> : vector<64x64xf32>
    %y = vector.contract {
      indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>,
                       affine_map<(m, n, k) -> (m, n)>],
      iterator_types = ["parallel", "parallel", "reduction"]} %x, %x, %zero
      : vector<64x64xf16>, vector<64x64xf16> into vector<64x64xf32>
    tile.store %y, %out[%item, %c0, %c0] box [1, 64, 64] : vector<64x64xf32>, memref<?x64x64xf32>
  }
}

// -----

func.func @other_use(%pool: memref<?x?x64xf16>, %n: i32) -> memref<?x?x64xf16> {
  // expected-error @below {{can only be loaded from, one matrix at a time}}
  %view = tile.paged %pool rows %n to %n run 16 : memref<?x?x64xf16>
  return %view : memref<?x?x64xf16>
}
