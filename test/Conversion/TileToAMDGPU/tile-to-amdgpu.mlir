// RUN: sed 's/TARGET/gfx942/' %s | attn-opt --convert-tile-to-amdgpu | FileCheck %s --check-prefixes=CHECK,CDNA3
// RUN: sed 's/TARGET/gfx950/' %s | attn-opt --convert-tile-to-amdgpu | FileCheck %s --check-prefixes=CHECK,CDNA4
// RUN: sed 's/TARGET/sm_80/' %s | not attn-opt --convert-tile-to-amdgpu 2>&1 | FileCheck %s --check-prefix=OTHER

// OTHER: is for sm_80, not an AMD GPU

// CHECK-LABEL: tile.program @primitives
tile.program @primitives(%x: memref<?xbf16>, %tiles: memref<?x32x32xf32>)
    attributes {target = "TARGET"} {
  %n = tile.processor_count
  // CHECK: tile.launch {{.*}} attributes {rocdl.waves_per_eu = 2 : i32}
  tile.launch "k" items %n schedule <rows = 32, columns = 32, synchronous = true, turns = true> threads 64 {
  ^bb0(%i: i32):
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %inside = arith.cmpi ult, %i, %n : i32
    %thread = gpu.thread_id x

    // CHECK: %[[WINDOW:.*]] = memref.reinterpret_cast {{.*}} sizes: [536870912]
    // CHECK: %[[OFFSET:.*]] = arith.select
    // CHECK: %[[A:.*]] = amdgpu.raw_buffer_load %[[WINDOW]][%[[OFFSET]]]
    %a = tile.load_run %x[%c0 + %thread] if %inside : memref<?xbf16> -> vector<8xbf16>
    // CHECK: amdgpu.lds_barrier
    gpu.barrier

    // CHECK:         rocdl.sched.barrier
    // CDNA3-COUNT-2: amdgpu.mfma 32x32x8
    // CDNA4:         amdgpu.mfma 32x32x16 %{{.*}} * %[[A]]
    // CHECK-NOT:     amdgpu.mfma
    %ones = arith.constant dense<1.0> : vector<8xbf16>
    %zero = arith.constant dense<0.0> : vector<16xf32>
    %s = tile.mma [32, 32, 16] %a, %ones plus %zero : vector<8xbf16>, vector<8xbf16> -> vector<16xf32>

    // CDNA3: gpu.shuffle xor
    // CDNA4: amdgpu.permlane_swap %{{.*}} 32
    %first = vector.extract %s[0] : f32 from vector<16xf32>
    %c32 = arith.constant 32 : i32
    %c64 = arith.constant 64 : i32
    %other, %valid = gpu.shuffle xor %first, %c32, %c64 : f32

    // CHECK: amdgpu.raw_buffer_atomic_fadd
    %term = vector.from_elements %other : vector<1xf32>
    %sums = memref.collapse_shape %tiles [[0], [1, 2]] : memref<?x32x32xf32> into memref<?x1024xf32>
    tile.atomic_add %term, %sums[%c1, %thread] : vector<1xf32>, memref<?x1024xf32>
    // CHECK: tile.atomic_add
    tile.atomic_add %term, %tiles[%thread, %c0, %c0] : vector<1xf32>, memref<?x32x32xf32>

    // CHECK-COUNT-2: arith.muli {{.*}} : i32
    %indices = vector.broadcast %i : i32 to vector<2xi32>
    %squares = arith.muli %indices, %indices : vector<2xi32>

    // CDNA3:         math.fma
    // CDNA3:         vector.deinterleave
    // CDNA3:         llvm.inline_asm
    // CDNA4-COUNT-2: arith.truncf %{{.*}} : vector<16xf32>
    scf.for %step = %c0 to %thread step %c1 {
      %bf16 = arith.truncf %s : vector<16xf32> to vector<16xbf16>
      %f16 = arith.truncf %s : vector<16xf32> to vector<16xf16>
    }
  }
}
