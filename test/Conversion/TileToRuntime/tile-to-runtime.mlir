// RUN: attn-opt %s --attn-kernel-pipeline=target=cpu --convert-tile-to-runtime | FileCheck %s

tile.program @copy(%x: memref<?xf32, strided<[?]>> {tile.name = "x"},
                   %y: memref<?xf32, strided<[?]>> {tile.name = "y", tile.written})
    attributes {target = "cpu"} {
  %items = arith.constant 4 : i32
  tile.launch "copy" items %items {
  ^bb0(%item: i32):
    %i = arith.index_cast %item : i32 to index
    %0 = memref.load %x[%i] : memref<?xf32, strided<[?]>>
    memref.store %0, %y[%i] : memref<?xf32, strided<[?]>>
  }
}
// CHECK: llvm.mlir.global private constant @copy_file
// CHECK: func.func private @copy(%arg0: memref<?xf32, strided<[?], offset: ?>>,
// CHECK: llvm.alloca {{.*}} x !llvm.array<15 x i64>
// CHECK: llvm.call @attnRunEmbedded

// CHECK-LABEL: @on_buffers
// CHECK-NEXT: %[[X:.*]] = memref.cast %arg0
// CHECK-NEXT: %[[Y:.*]] = memref.cast %arg1
// CHECK-NEXT: call @copy(%[[X]], %[[Y]])
func.func @on_buffers(%x: memref<4xf32, strided<[2], offset: 1>>, %y: memref<4xf32>) {
  tile.run @copy(%x : memref<4xf32, strided<[2], offset: 1>>) outs(%y : memref<4xf32>)
  return
}

// The destination may have other uses, so the result gets a new buffer.
// CHECK-LABEL: @on_tensors
// CHECK: bufferization.to_buffer %arg0 read_only
// CHECK: %[[Y:.*]] = memref.alloc()
// CHECK: call @copy
// CHECK: bufferization.to_tensor %[[Y]] restrict writable
func.func @on_tensors(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = tile.run @copy(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
