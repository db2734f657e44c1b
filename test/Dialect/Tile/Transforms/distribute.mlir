// RUN: attn-opt %s --tile-distribute --cse --split-input-file --verify-diagnostics | FileCheck %s

// Each of a scalar launch's items gets a thread.

// CHECK-LABEL: tile.program @scalar
// CHECK:       %[[ITEMS:.*]] = tile.processor_count
// CHECK:       tile.launch "k" items %{{.*}} threads 128
// CHECK-NEXT:  ^bb0(%[[BLOCK:.*]]: i32):
// CHECK:         %[[FIRST:.*]] = arith.muli %[[BLOCK]], %c128_i32
// CHECK:         %[[ITEM:.*]] = arith.addi %[[FIRST]], %[[THREAD:[^ ]*]]
// CHECK:         %[[LEFT:.*]] = arith.subi %[[ITEMS]], %[[FIRST]]
// CHECK:         %[[HAS_WORK:.*]] = arith.cmpi slt, %[[THREAD]], %[[LEFT]]
// CHECK:         scf.if %[[HAS_WORK]]
// CHECK-NEXT:      memref.store %[[ITEM]]
tile.program @scalar(%x: memref<i32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n {
  ^bb0(%i: i32):
    memref.store %i, %x[] : memref<i32>
  }
}

// -----

#sums = #tile.layout<[4 warp 1, 2 reg 2, 8 lane 4], [2 reg 4, 4 lane 1, 2 reg 1]>
#rows = #tile.layout<[4 warp 1, 2 reg 1, 8 lane 4]>
!sums = vector<64x16xf32>
!tiles = !tile.channel<1, vector<16x16xf16>>
!out = memref<?x16xf16, strided<[?, 1], offset: ?>>

// A sum is kept in thread order. A row's reduction crosses the four lanes that
// share the row, and a broadcast only repeats registers.

// CHECK-LABEL: tile.program @rows
// CHECK:         tile.launch {{.*}} threads 128
// CHECK-COUNT-2: vector.load {{.*}} : memref<1024xf32>, vector<4xf32>
// CHECK:         %[[X:.*]] = vector.from_elements {{.*}} : vector<8xf32>
// CHECK-COUNT-3: arith.addf {{.*}} : f32
// CHECK:         gpu.shuffle xor %{{.*}}, %c1_i32, %c32_i32
// CHECK:         gpu.shuffle xor %{{.*}}, %c2_i32, %c32_i32
// CHECK-COUNT-2: gpu.shuffle xor
// CHECK:         %[[TOTALS:.*]] = vector.from_elements {{.*}} : vector<2xf32>
// CHECK:         %[[WIDE:.*]] = vector.shuffle %[[TOTALS]], %[[TOTALS]] [0, 0, 1, 1, 0, 0, 1, 1]
// CHECK:         arith.subf %[[X]], %[[WIDE]] : vector<8xf32>
// CHECK-COUNT-2: tile.atomic_add {{.*}} : vector<4xf32>
tile.program @rows(%sums: memref<64x16xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16> {
  ^bb0(%i: i32):
    %x = tile.collect %sums[] {tile.layouts = [#sums]} : memref<64x16xf32> -> !sums
    %zero = arith.constant {tile.layouts = [#rows]} dense<0.0> : vector<64xf32>
    %totals = vector.multi_reduction <add>, %x, %zero {tile.layouts = [#rows]} [1] : !sums to vector<64xf32>
    %wide = tile.broadcast %totals along 1 {tile.layouts = [#sums]} : vector<64xf32> -> !sums
    %rest = arith.subf %x, %wide {tile.layouts = [#sums]} : !sums
    tile.accumulate %rest, %sums[] : !sums, memref<64x16xf32>
  }
}

// Lanes keep their parts of a running total until its loop ends. Only one lane
// of each row starts from the first value.

// CHECK-LABEL: tile.program @total
// CHECK:         %[[START:.*]] = arith.select
// CHECK:         scf.for {{.*}} = %[[START]])
// CHECK-NOT:       gpu.shuffle
// CHECK:           scf.yield
// CHECK-COUNT-4: gpu.shuffle xor
tile.program @total(%sums: memref<64x16xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16> {
  ^bb0(%i: i32):
    %one = arith.constant {tile.layouts = [#rows]} dense<1.0> : vector<64xf32>
    %total = scf.for %j = %i to %n step %n iter_args(%old = %one) -> vector<64xf32> : i32 {
      %x = tile.collect %sums[] {tile.layouts = [#sums]} : memref<64x16xf32> -> !sums
      %next = vector.multi_reduction <add>, %x, %old {tile.layouts = [#rows]} [1] : !sums to vector<64xf32>
      scf.yield %next : vector<64xf32>
    } {tile.layouts = [#rows]}
    %wide = tile.broadcast %total along 1 {tile.layouts = [#sums]} : vector<64xf32> -> !sums
    tile.accumulate %wide, %sums[] : !sums, memref<64x16xf32>
  }
}

// Eight lanes hold the same 16 elements of a row, and load two each.

// CHECK-LABEL: tile.program @together
// CHECK:         memref.load
// CHECK-COUNT-8: gpu.shuffle idx
// CHECK:         memref.load
// CHECK-COUNT-8: gpu.shuffle idx
// CHECK-NOT:     memref.load
// CHECK:         tile.atomic_add
#columns = #tile.layout<[8 reg 2, 4 lane 1, 2 reg 1]>
#square = #tile.layout<[4 warp 1, 2 reg 2, 8 lane 4], [8 reg 4, 4 lane 1, 2 reg 1]>
tile.program @together(%row: memref<?xf32>, %sums: memref<64x64xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %x = tile.load %row[%i] box [64] {tile.layouts = [#columns]} : memref<?xf32> -> vector<64xf32>
    %wide = tile.broadcast %x along 0 {tile.layouts = [#square]} : vector<64xf32> -> vector<64x64xf32>
    tile.accumulate %wide, %sums[] : vector<64x64xf32>, memref<64x64xf32>
  }
}

// Ops that a back end maps to instructions stay, on shares. A role of one
// thread takes a group of its own.

// CHECK-LABEL: tile.program @kept
// CHECK:       tile.launch {{.*}} threads 256
// CHECK:         %[[X:.*]] = arith.constant dense<1.000000e+00> : vector<8xf16>
// CHECK:         tile.product %[[X]], %{{.*}} {layout = #tile.layout<{{.*}}>} from vector<8xf16>, !tile.slot<vector<16x16xf16>> -> <vector<8xf32>>
// CHECK:         tile.await {{.*}} : <vector<8xf32>>
// CHECK:         %[[Y:.*]] = arith.truncf {{.*}} : vector<8xf32> to vector<8xf16>
// CHECK:         tile.store %[[Y]], {{.*}} box [64, 16] {layout = #tile.layout<
tile.program @kept(%c: !out) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16, store_panels = 1> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    tile.role "load" groups 0 {
      tile.fetch %c[%i, %i] box [16, 16] into %tiles : !out, !tiles
    }
    tile.role "compute" groups 1 {
      %x = arith.constant {tile.layouts = [#sums]} dense<1.0> : vector<64x16xf16>
      %slot = tile.receive %tiles : !tiles
      %future = tile.product %x, %slot {tile.layouts = [#sums]}
          from vector<64x16xf16>, !tile.slot<vector<16x16xf16>> -> <!sums>
      %sum = tile.await %future pending 0 {tile.layouts = [#sums]} : <!sums>
      %y = arith.truncf %sum {tile.layouts = [#sums]} : !sums to vector<64x16xf16>
      tile.store %y, %c[%i, %i] box [64, 16] : vector<64x16xf16>, !out
    }
  }
}

// Accesses check their bounds, and are as wide as the known alignment allows.

// CHECK-LABEL: tile.program @copy
// CHECK:         scf.if %{{.*}} -> (vector<8xf16>)
// CHECK:           vector.load {{.*}} {alignment = 16 : i64} {{.*}} vector<8xf16>
// CHECK-NOT:     vector.load
// CHECK-COUNT-8: memref.store
// CHECK-NOT:     memref.store
tile.program @copy(%a: !out, %b: memref<?x15xf16>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  %c0 = arith.constant 0 : i32
  tile.launch "k" items %n schedule <rows = 64, columns = 16> {
  ^bb0(%i: i32):
    %x = tile.load %a[%i, %c0] box [64, 16]
        {tile.layouts = [#tile.layout<[4 warp 1, 16 lane 2], [2 lane 1, 8 reg 1]>]}
        : !out -> vector<64x16xf16>
    tile.store %x, %b[%i, %c0] box [64, 16] : vector<64x16xf16>, memref<?x15xf16>
  }
}

// -----

tile.program @no_layout() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16> {
  ^bb0(%i: i32):
    // expected-error @+1 {{needs a layout for its result of 'vector<64xi32>'}}
    %x = tile.iota : vector<64xi32>
  }
}

// -----

#sums = #tile.layout<[4 warp 1, 2 reg 2, 8 lane 4], [2 reg 4, 4 lane 1, 2 reg 1]>
#columns = #tile.layout<[2 reg 2, 4 lane 1, 2 reg 1]>

tile.program @across_warps() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 16> {
  ^bb0(%i: i32):
    %x = arith.constant {tile.layouts = [#sums]} dense<1.0> : vector<64x16xf32>
    %zero = arith.constant {tile.layouts = [#columns]} dense<0.0> : vector<16xf32>
    scf.for %step = %i to %n step %n : i32 {
      // expected-error @+1 {{reduces across warps}}
      %totals = vector.multi_reduction <add>, %x, %zero {tile.layouts = [#columns]} [0]
          : vector<64x16xf32> to vector<16xf32>
    }
  }
}
