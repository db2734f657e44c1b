// RUN: attn-opt %s --pass-pipeline='builtin.module(tile.program(builtin.module(convert-kernels-to-rocdl)))' \
// RUN:   | FileCheck %s --implicit-check-not=__ocml
// RUN: not attn-opt %s --convert-kernels-to-rocdl 2>&1 | FileCheck %s --check-prefix=OUTSIDE

// OUTSIDE: must stand in a program for an AMD GPU

// CHECK:         llvm.mlir.global external @shared_memory() {addr_space = 3
// CHECK-LABEL:   llvm.func @entry(
// CHECK-SAME:    rocdl.flat_work_group_size = "256,256", rocdl.kernel
// CHECK:         llvm.alloca {{.*}} -> !llvm.ptr<5>
// CHECK-COUNT-2: llvm.call_intrinsic "llvm.amdgcn.exp2"
// CHECK:         llvm.intr.log2
// CHECK:         llvm.atomicrmw fadd {{.*}} syncscope("agent") monotonic
tile.program @program() attributes {target = "gfx942"} {
  builtin.module @kernels {
    func.func @entry(%sum: memref<?xf32>, %i: index, %term: vector<1xf32>) attributes {tile.threads = 256} {
      %memory = tile.shared_memory : memref<0xi8, #gpu.address_space<workgroup>>
      %slot = memref.alloca() : memref<vector<2xf32>>
      %x = memref.load %slot[] : memref<vector<2xf32>>
      %power = math.exp2 %x : vector<2xf32>
      %logarithm = math.log2 %power : vector<2xf32>
      memref.store %logarithm, %slot[] : memref<vector<2xf32>>
      tile.atomic_add %term, %sum[%i] : vector<1xf32>, memref<?xf32>
      return
    }
  }
}
