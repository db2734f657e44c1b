// RUN: attn-opt %s --convert-tile-to-simulator --split-input-file --verify-diagnostics | FileCheck %s

!matrix = vector<16x16xf16>

// A body without roles is one thread, and its product reads when it is awaited.

// CHECK-LABEL: tile.program @one_role
// CHECK-SAME:  target = "cpu"
// CHECK: %[[STAGES:.*]] = tile.workspace() : memref<3x16x16xf16>
// CHECK: tile.launch "k" items %c2_i32 {{.*}} threads 1
// CHECK:   tile.hook "reserve"
// CHECK:   tile.store %{{.*}}, %[[STAGES]]
// CHECK:   tile.hook "publish"
// CHECK:   tile.hook "receive"
// CHECK:   tile.iota
// CHECK:   tile.hook "read"
// CHECK:   vector.contract
// CHECK:   tile.hook "release"
tile.program @one_role(%a: memref<?x?xf16>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 16, columns = 16> {
  ^bb0(%i: i32):
    %tiles = tile.channel : <3, !matrix>
    tile.fetch %a[%i, %i] box [16, 16] into %tiles : memref<?x?xf16>, <3, !matrix>
    %x = tile.receive %tiles : <3, !matrix>
    %future = tile.product %x, %x from !tile.slot<!matrix>, !tile.slot<!matrix> -> <vector<16x16xf32>>
    %meanwhile = tile.iota : vector<16xi32>
    %c = tile.await %future pending 0 : <vector<16x16xf32>>
    tile.release %x : <!matrix>
  }
}

// -----

tile.program @two_writers() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n {
  ^bb0(%i: i32):
    // expected-error @+1 {{is written by several roles}}
    %mail = tile.channel : <2, tuple<i32>>
    tile.role "a" groups 0 { tile.post %i into %mail : <2, tuple<i32>> }
    tile.role "b" groups 0 { tile.post %i into %mail : <2, tuple<i32>> }
  }
}

// -----

tile.program @shared_atomic(%x: memref<i32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n {
  ^bb0(%i: i32):
    tile.role "a" groups 2 {
      // expected-error @+1 {{would run once in each group of its role}}
      %old = memref.atomic_rmw addi %i, %x[] : (i32, memref<i32>) -> i32
    }
  }
}
