// RUN: attn-opt %s --split-input-file --verify-diagnostics --tile-stage-arguments | FileCheck %s

!rows = memref<?x31xbf16, strided<[?, 1], offset: ?>>

// CHECK-LABEL: tile.program @both_ways
// CHECK-SAME:    %[[X:[^:]*]]: memref<?x31xbf16, strided<[?, ?], offset: ?>> {tile.name = "x"}
// CHECK-SAME:    %[[Y:[^:]*]]: memref<?x31xbf16, strided<[?, ?], offset: ?>> {tile.name = "y", tile.written}
// CHECK:         memref.extract_aligned_pointer_as_index %[[Y]]
// CHECK:         %[[Y_STORAGE:.*]] = tile.workspace
// CHECK:         %[[Y_COPY:.*]] = memref.reinterpret_cast %[[Y_STORAGE]]
// CHECK:         %[[Y_USED:.*]] = arith.select %{{.*}}, %{{.*}}, %[[Y_COPY]]
// CHECK:         %[[X_STORAGE:.*]] = tile.workspace
// CHECK:         %[[X_COPY:.*]] = memref.reinterpret_cast %[[X_STORAGE]]
// CHECK:         %[[X_USED:.*]] = arith.select %{{.*}}, %{{.*}}, %[[X_COPY]]
// CHECK:         tile.launch "copy_x"
// CHECK:           memref.load %[[X]][
// CHECK-NEXT:      memref.store %{{.*}}, %[[X_COPY]][
// CHECK:         tile.launch "work"
// CHECK:           memref.copy %[[X_USED]], %[[Y_USED]]
// CHECK:         tile.launch "copy_y"
// CHECK:           memref.load %[[Y_COPY]][
// CHECK-NEXT:      memref.store %{{.*}}, %[[Y]][
tile.program @both_ways(%x: !rows {tile.alignment = 16, tile.name = "x"},
                        %y: !rows {tile.alignment = 16, tile.name = "y", tile.written})
    attributes {target = "sm_90a"} {
  %items = tile.processor_count
  tile.launch "work" items %items {
  ^bb0(%item: i32):
    memref.copy %x, %y : !rows to !rows
  }
}

// -----

// CHECK-LABEL: tile.program @dense(%{{.*}}: memref<?x?xf16>)
// CHECK-NOT:     tile.workspace
// CHECK:         tile.require %{{.*}}, "the address and the rows of 'arg0' must be aligned to 16 bytes"
tile.program @dense(%x: memref<?x?xf16> {tile.alignment = 16})
    attributes {target = "sm_90a"} {
}

// -----

// expected-error @+1 {{'tile.alignment' must be a power of two up to 256}}
tile.program @odd(%x: memref<?xf16> {tile.alignment = 24})
    attributes {target = "cpu"} {
}

// -----

!x = memref<?x64xf16, strided<[?, 1]>>

// Rows that lie too far apart are copied. What is loaded is then checked.

// CHECK-LABEL: tile.program @reach
// CHECK:         arith.constant 268435456 : index
// CHECK:         tile.launch "copy_arg0"
// CHECK:         tile.require %{{.*}}, "one tile of a tensor spans more than {} bytes, which gfx942 cannot load"
// CHECK-NEXT:    tile.launch "work"
tile.program @reach(%x: !x {tile.alignment = 16}) attributes {target = "gfx942"} {
  %items = tile.processor_count
  tile.launch "work" items %items schedule <rows = 64, columns = 64, synchronous = true> {
  ^bb0(%i: i32):
    %tile = tile.load %x[%i, %i] box [64, 64] : !x -> vector<64x64xf16>
  }
}
