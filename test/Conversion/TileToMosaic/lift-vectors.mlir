// RUN: attn-opt %s --pass-pipeline='builtin.module(tile.program(tile-lift-vectors))' | FileCheck %s

!v = memref<256xf32>
!t = vector<256x256xf32>
!r = vector<256xf32>

// CHECK-LABEL: @outer_product
// CHECK: memref.expand_shape {{.*}} into memref<1x256xf32>
// CHECK: %[[A:.*]] = tile.load {{.*}} -> vector<1x256xf32>
// CHECK: %[[WIDE:.*]] = vector.broadcast %[[A]] {{.*}} to vector<128x256xf32>
// CHECK: %[[COLUMN:.*]] = "tpu.transpose"(%[[WIDE]]) {{.*}} -> vector<256x128xf32>
// CHECK: %[[ROW:.*]] = tile.load {{.*}} -> vector<1x256xf32>
// CHECK: "tpu.concatenate"(%[[COLUMN]], %[[COLUMN]])
// CHECK: vector.broadcast %[[ROW]] {{.*}} to vector<256x256xf32>
// CHECK: %[[ZERO:.*]] = arith.constant dense<0.{{0*}}e+00> : vector<256xf32>
// CHECK: vector.multi_reduction <add>, %{{.*}}, %[[ZERO]] [1]
// CHECK: %[[SUM:.*]] = arith.addf %{{.*}}, %[[COLUMN]] : vector<256x128xf32>
// CHECK: "tpu.transpose"(%[[SUM]])
// CHECK: tile.store {{.*}} box [1, 256] : vector<1x256xf32>
tile.program @outer_product(%a: !v, %b: !v, %c: !v) attributes {target = "tpu"} {
  %c1 = arith.constant 1 : i32
  tile.launch "test" items %c1 {
  ^bb0(%i: i32):
    %column = tile.load %a[%i] box [256] : !v -> !r
    %row = tile.load %b[%i] box [256] : !v -> !r
    %x = tile.broadcast %column along 1 : !r -> !t
    %y = tile.broadcast %row along 0 : !r -> !t
    %p = arith.mulf %x, %y : !t
    %sum = vector.multi_reduction <add>, %p, %column [1] : !t to !r
    tile.store %sum, %c[%i] box [256] : !r, !v
  }
}
