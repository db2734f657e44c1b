// RUN: attn-opt %s --convert-kernels-to-nvvm | FileCheck %s --implicit-check-not=__nv_

!shared = memref<0xi8, #gpu.address_space<workgroup>>

// CHECK: llvm.mlir.global external @shared_memory() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>

// A tensor map is passed by value, behind the five fields of the memref.

// CHECK-LABEL: llvm.func @entry(
// CHECK-SAME:    %arg5: !llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant}
// CHECK-SAME:    nvvm.kernel, nvvm.reqntid = array<i32: 384, 1, 1>
// CHECK:         llvm.mlir.addressof @shared_memory
// CHECK:         nvvm.read.ptx.sreg.tid.x
// CHECK:         red.global.add.v4.f32
func.func @entry(%sums: memref<?xf32>, %map: !tile.tensor_map) attributes {tile.threads = 384} {
  %memory = tile.shared_memory : !shared
  %thread = gpu.thread_id x
  %ones = arith.constant dense<1.0> : vector<4xf32>
  tile.atomic_add %ones, %sums[%thread] : vector<4xf32>, memref<?xf32>
  return
}

// CHECK-LABEL:   llvm.func @math(
// CHECK-NOT:     nvvm.kernel
// CHECK-COUNT-2: llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz"
// CHECK-COUNT-2: llvm.call_intrinsic "llvm.nvvm.lg2.approx.ftz.f"
func.func @math(%x: vector<2xf32>) -> vector<2xf32> {
  %0 = math.exp2 %x : vector<2xf32>
  %1 = math.log2 %0 : vector<2xf32>
  return %1 : vector<2xf32>
}
