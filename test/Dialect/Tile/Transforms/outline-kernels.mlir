// RUN: attn-opt %s --split-input-file --verify-diagnostics --tile-outline-kernels | FileCheck %s

// CHECK-LABEL: tile.program @host
// CHECK-SAME:    (%[[X:.*]]: memref<?xf32>, %[[N:.*]]: index)
// CHECK-NOT:     arith.constant
// CHECK:         tile.call "host_fill_1" items %{{.*}} shared 64 (%[[X]]) : memref<?xf32>
// CHECK-NEXT:    tile.call "[[OTHER:host_fill_1_[0-9]+]]" items %{{.*}} ()
// CHECK:         module @kernels
// CHECK-NEXT:      func.func @host_fill_1(%[[ITEM:.*]]: i32, %[[BUFFER:.*]]: memref<?xf32>) attributes {tile.shared_bytes = 64 : i64}
// CHECK-NEXT:        %[[ONE:.*]] = arith.constant 1.0
// CHECK-NEXT:        %[[I:.*]] = arith.index_cast %[[ITEM]]
// CHECK-NEXT:        memref.store %[[ONE]], %[[BUFFER]][%[[I]]]
// CHECK:           func.func @[[OTHER]](%{{.*}}: i32)
tile.program @host(%x: memref<?xf32>, %n: index) attributes {target = "cpu"} {
  %one = arith.constant 1.0 : f32
  %items = arith.index_cast %n : index to i32
  tile.launch "fill.1" items %items shared 64 {
  ^bb0(%item: i32):
    %i = arith.index_cast %item : i32 to index
    memref.store %one, %x[%i] : memref<?xf32>
  }
  tile.launch "fill-1" items %items {
  ^bb0(%item: i32):
  }
}

// -----

// CHECK-LABEL: tile.program @"2d"
// CHECK:         tile.call "k2d_mark" items %{{.*}} threads 128 (
// CHECK:         func.func @k2d_mark(%[[BUFFER:.*]]: memref<i32>) attributes {tile.threads = 128 : i64}
// CHECK-NEXT:      %[[BLOCK:.*]] = gpu.block_id x
// CHECK-NEXT:      %[[ITEM:.*]] = arith.index_cast %[[BLOCK]] : index to i32
// CHECK-NEXT:      memref.store %[[ITEM]], %[[BUFFER]][]
tile.program @"2d"(%x: memref<i32>) attributes {target = "sm_90a"} {
  %items = tile.processor_count
  tile.launch "mark" items %items threads 128 {
  ^bb0(%item: i32):
    memref.store %item, %x[] : memref<i32>
  }
}

// -----

tile.program @vector() attributes {target = "cpu"} {
  %items = tile.processor_count
  %tile = vector.broadcast %items : i32 to vector<4xi32>
  // expected-error @+1 {{uses a value of type 'vector<4xi32>', which cannot be passed to a kernel}}
  tile.launch "use" items %items {
  ^bb0(%item: i32):
    %sum = arith.addi %tile, %tile : vector<4xi32>
  }
}
