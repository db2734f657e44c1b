// RUN: attn-opt %s --tile-chunk-items | FileCheck %s

// CHECK-LABEL: tile.program @p
tile.program @p(%x: memref<?xi32>, %n: index) attributes {target = "cpu"} {
  // CHECK: %[[ITEMS:.*]] = arith.index_cast
  // CHECK: tile.processor_count
  // CHECK: %[[CHUNKS:.*]] = arith.minsi %[[ITEMS]]
  // CHECK: tile.launch "scalar" items %[[CHUNKS]]
  // CHECK:   scf.for %[[ITEM:.*]] = %
  // CHECK:     memref.store %[[ITEM]]
  %items = arith.index_cast %n : index to i32
  tile.launch "scalar" items %items {
  ^bb0(%item: i32):
    %i = arith.index_cast %item : i32 to index
    memref.store %item, %x[%i] : memref<?xi32>
  }
  // CHECK: tile.launch "tiled" items %[[ITEMS]]
  // CHECK-NOT: scf.for
  tile.launch "tiled" items %items schedule <rows = 16, columns = 16> {
  ^bb0(%item: i32):
  }
}
