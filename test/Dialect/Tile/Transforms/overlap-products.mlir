// RUN: attn-opt %s --tile-overlap-products --split-input-file --verify-diagnostics | FileCheck %s

#plain = {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]}
#transposed = {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]}
!tile = vector<64x64xf16>
!sums = vector<64x64xf32>
!tiles = !tile.channel<2, !tile>

// Operands come straight from their slots unless they are held, and a sum that
// starts at zero has no operand. The second product runs under the exp2.

// CHECK-LABEL: tile.program @overlapped
// CHECK:       %[[ONE:.*]] = arith.constant dense<1.0
// CHECK:       %[[SLOT:.*]] = tile.receive
// CHECK-NEXT:  %[[HELD:.*]] = tile.read held %[[SLOT]]
// CHECK-NEXT:  %[[FIRST:.*]] = tile.product %[[SLOT]], %[[SLOT]] transposed from
// CHECK-NEXT:  %[[SECOND:.*]] = tile.product %[[HELD]], %[[SLOT]] plus %[[ONE]]
// CHECK-NEXT:  %[[P:.*]] = tile.await %[[FIRST]] pending 1
// CHECK-NEXT:  %[[E:.*]] = math.exp2 %[[P]]
// CHECK-NEXT:  %[[Q:.*]] = tile.await %[[SECOND]] pending 0
// CHECK-NEXT:  arith.addf %[[E]], %[[Q]]
tile.program @overlapped() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %zero = arith.constant dense<0.0> : !sums
    %one = arith.constant dense<1.0> : !sums
    %slot = tile.receive %tiles : !tiles
    %held = tile.read held %slot : <!tile> -> !tile
    %x = tile.read %slot : <!tile> -> !tile
    %p = vector.contract #transposed %x, %x, %zero : !tile, !tile into !sums
    %q = vector.contract #plain %held, %x, %one : !tile, !tile into !sums
    %e = math.exp2 %p : !sums
    %sum = arith.addf %e, %q : !sums
  }
}

// Awaits keep the order of their products, whatever the order of the uses.

// CHECK-LABEL: tile.program @in_order
// CHECK:       %[[FIRST:.*]] = tile.product
// CHECK-NEXT:  %[[SECOND:.*]] = tile.product
// CHECK-NEXT:  tile.await %[[FIRST]] pending 1
// CHECK-NEXT:  tile.await %[[SECOND]] pending 0
// CHECK-NEXT:  math.exp2
tile.program @in_order() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %zero = arith.constant dense<0.0> : !sums
    %slot = tile.receive %tiles : !tiles
    %x = tile.read %slot : <!tile> -> !tile
    %p = vector.contract #plain %x, %x, %zero : !tile, !tile into !sums
    %q = vector.contract #plain %x, %x, %zero : !tile, !tile into !sums
    %e = math.exp2 %q : !sums
    %sum = arith.addf %e, %p : !sums
  }
}

// A product continues the one that it adds to, unless that has other users.

// CHECK-LABEL: tile.program @continued
// CHECK:       %[[FIRST:.*]] = tile.product
// CHECK-NEXT:  %[[SECOND:.*]] = tile.product %{{.*}} plus %[[FIRST]] : !tile.future
// CHECK-NEXT:  %[[Q:.*]] = tile.await %[[SECOND]] pending 0
// CHECK-NEXT:  tile.product %{{.*}} plus %[[Q]] : vector
tile.program @continued() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %zero = arith.constant dense<0.0> : !sums
    %slot = tile.receive %tiles : !tiles
    %x = tile.read %slot : <!tile> -> !tile
    %p = vector.contract #plain %x, %x, %zero : !tile, !tile into !sums
    %q = vector.contract #plain %x, %x, %p : !tile, !tile into !sums
    %r = vector.contract #plain %x, %x, %q : !tile, !tile into !sums
    %sum = arith.addf %q, %r : !sums
  }
}

// An addition to a shared sum waits until the next product is under way.

// CHECK-LABEL: tile.program @accumulate
// CHECK:       %[[FIRST:.*]] = tile.product
// CHECK-NEXT:  tile.product
// CHECK:       %[[P:.*]] = tile.await %[[FIRST]] pending 1
// CHECK-NEXT:  tile.accumulate %[[P]]
tile.program @accumulate(%sums: memref<64x64xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %zero = arith.constant dense<0.0> : !sums
    %slot = tile.receive %tiles : !tiles
    %x = tile.read %slot : <!tile> -> !tile
    %p = vector.contract #plain %x, %x, %zero : !tile, !tile into !sums
    tile.accumulate %p, %sums[] : !sums, memref<64x64xf32>
    %q = vector.contract #plain %x, %x, %zero : !tile, !tile into !sums
    %e = math.exp2 %q : !sums
  }
}

// With a lead, the accumulated product starts first.

// CHECK-LABEL: tile.program @lead
// CHECK:       %[[ADDED:.*]] = tile.product %{{.*}} transposed from
// CHECK-NEXT:  tile.product
// CHECK-NEXT:  %[[P:.*]] = tile.await %[[ADDED]] pending 1
// CHECK-NEXT:  tile.accumulate %[[P]]
tile.program @lead(%sums: memref<64x64xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, lead = 1> {
  ^bb0(%i: i32):
    %tiles = tile.channel : !tiles
    %zero = arith.constant dense<0.0> : !sums
    %slot = tile.receive %tiles : !tiles
    %x = tile.read %slot : <!tile> -> !tile
    %q = vector.contract #plain %x, %x, %zero : !tile, !tile into !sums
    %p = vector.contract #transposed %x, %x, %zero : !tile, !tile into !sums
    tile.accumulate %p, %sums[] : !sums, memref<64x64xf32>
    %e = math.exp2 %q : !sums
  }
}

// -----

#plain = {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]}
!tile = vector<64x64xf16>

tile.program @not_staged() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %x = arith.constant dense<1.0> : !tile
    // expected-error @+1 {{needs its right operand in a slot}}
    %p = vector.contract #plain %x, %x, %x : !tile, !tile into !tile
  }
}
