// RUN: attn-opt %s --convert-tile-to-nvgpu | FileCheck %s

!run = memref<8xbf16, #gpu.address_space<workgroup>>

// CHECK-LABEL: tile.program @primitives
// CHECK:       nvgpu.device_async_copy {{.*}} {bypassL1}
// CHECK:       nvgpu.device_async_wait
// CHECK:       nvgpu.ldmatrix {{.*}} transpose = true
// CHECK:       nvvm.mma.sync {{.*}}<bf16>
// CHECK-COUNT-3: nvvm.mma.sync {{.*}}<tf32>
// CHECK:       arith.addf
tile.program @primitives(%x: memref<?xbf16>) attributes {target = "sm_80"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 16, columns = 16, synchronous = true> threads 32 {
  ^bb0(%i: i32):
    %c0 = arith.constant 0 : index
    %true = arith.constant true
    %run = memref.alloca() : !run
    tile.copy_run %i of %x[%c0 + %c0] to %run : memref<?xbf16>, !run
    tile.await_copies
    %a = tile.load_matrix transposed %run : !run -> vector<8xbf16>
    %b = tile.load_run %x[%c0 + %c0] if %true : memref<?xbf16> -> vector<4xbf16>
    %zero = arith.constant dense<0.0> : vector<4xf32>
    %half = tile.mma [16, 8, 16] %a, %b plus %zero : vector<8xbf16>, vector<4xbf16> -> vector<4xf32>
    %pair = vector.shuffle %half, %half [0, 1] : vector<4xf32>, vector<4xf32>
    %full = tile.mma [16, 8, 8] %half, %pair plus %half : vector<4xf32>, vector<2xf32> -> vector<4xf32>
  }
}
