// RUN: attn-opt %s --tile-stage-operands --split-input-file --verify-diagnostics | FileCheck %s

#plain = {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]}
#transposed = {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
    affine_map<(m, n, k) -> (k, m)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]}
!in = memref<?x?xf16>
!tile = vector<64x64xf16>
!sums = vector<64x64xf32>

// A resident operand has one stage, and a streamed one the schedule's. Each is
// fetched where it was loaded, and received where it is first needed.

// CHECK-LABEL: tile.program @streamed
// CHECK-SAME:    (%[[A:.*]]: memref<?x?xf16>, %[[B:.*]]: memref<?x?xf16>)
// CHECK:       %[[RESIDENT:.*]] = tile.channel : <1, vector<64x64xf16>>
// CHECK-NEXT:  %[[STREAM:.*]] = tile.channel : <3, vector<64x64xf16>>
// CHECK-NEXT:  tile.fetch %[[A]]{{.*}} box [64, 64] into %[[RESIDENT]]
// CHECK-NEXT:  arith.constant
// CHECK-NEXT:  %[[X_SLOT:.*]] = tile.receive %[[RESIDENT]]
// CHECK-NEXT:  %[[X:.*]] = tile.read %[[X_SLOT]]
// CHECK-NEXT:  scf.for
// CHECK-NEXT:    tile.fetch %[[B]]{{.*}} into %[[STREAM]]
// CHECK-NEXT:    %[[Y_SLOT:.*]] = tile.receive %[[STREAM]]
// CHECK-NEXT:    %[[Y:.*]] = tile.read %[[Y_SLOT]]
// CHECK-NEXT:    vector.contract {{.*}} %[[X]], %[[Y]],
tile.program @streamed(%a: !in, %b: !in) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, stages = 3> {
  ^bb0(%i: i32):
    %x = tile.load %a[%i, %i] box [64, 64] : !in -> !tile
    %zero = arith.constant dense<0.0> : !sums
    scf.for %j = %i to %n step %n : i32 {
      %y = tile.load %b[%j, %i] box [64, 64] : !in -> !tile
      %0 = vector.contract #plain %x, %y, %zero : !tile, !tile into !sums
    }
  }
}

// The schedule counts resident operands in the order of their loads. One that
// is held in registers is still taken from its slot as a right operand.

// CHECK-LABEL: tile.program @resident
// CHECK:       tile.channel : <2, vector<64x64xf16>>
// CHECK-NEXT:  tile.channel : <1, vector<64x64xf16>>
// CHECK:       %[[HELD:.*]] = tile.read held %[[SLOT:.*]] :
// CHECK:       %[[Y:.*]] = tile.read %
// CHECK-NEXT:  vector.contract {{.*}} %[[HELD]], %[[Y]],
// CHECK-NEXT:  %[[AGAIN:.*]] = tile.read %[[SLOT]] :
// CHECK-NEXT:  vector.contract {{.*}} %[[Y]], %[[AGAIN]],
tile.program @resident(%a: !in) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, prefetched = 1, in_registers = 1> {
  ^bb0(%i: i32):
    %zero = arith.constant dense<0.0> : !sums
    %x = tile.load %a[%i, %i] box [64, 64] : !in -> !tile
    %y = tile.load %a[%n, %i] box [64, 64] : !in -> !tile
    %0 = vector.contract #plain %x, %y, %zero : !tile, !tile into !sums
    %1 = vector.contract #plain %y, %x, %zero : !tile, !tile into !sums
  }
}

// A computed tile serves as a plain left operand. For any other use it crosses
// a channel, once.

// CHECK-LABEL: tile.program @computed
// CHECK:       %[[EXCHANGE:.*]] = tile.channel : <4, vector<64x64xf16>>
// CHECK-NEXT:  %[[X:.*]] = arith.constant {{.*}} : vector<64x64xf16>
// CHECK-NEXT:  tile.send %[[X]] into %[[EXCHANGE]]
// CHECK:       %[[SLOT:.*]] = tile.receive %[[EXCHANGE]]
// CHECK-NEXT:  %[[SHARED:.*]] = tile.read %[[SLOT]]
// CHECK-NEXT:  vector.contract {{.*}} %[[X]], %[[SHARED]],
// CHECK-NEXT:  vector.contract {{.*}} %[[SHARED]], %[[SHARED]],
tile.program @computed() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, exchange_stages = 4> {
  ^bb0(%i: i32):
    %x = arith.constant dense<1.0> : !tile
    %zero = arith.constant dense<0.0> : !sums
    %0 = vector.contract #plain %x, %x, %zero : !tile, !tile into !sums
    %1 = vector.contract #transposed %x, %x, %zero : !tile, !tile into !sums
  }
}

// Groups that split a product by columns each need the whole left operand.

// CHECK-LABEL: tile.program @split_by_columns
// CHECK:       %[[SHARED:.*]] = tile.read
// CHECK-NEXT:  vector.contract {{.*}} %[[SHARED]], %[[SHARED]],
tile.program @split_by_columns() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64, groups = 2> {
  ^bb0(%i: i32):
    %x = arith.constant dense<1.0> : !tile
    %zero = arith.constant dense<0.0> : !sums
    %0 = vector.contract #plain %x, %x, %zero : !tile, !tile into !sums
  }
}

// Of the loads that feed no product, only a loop's from workspace are fetched.

// CHECK-LABEL: tile.program @rows
// CHECK:       %[[OWN:.*]] = tile.workspace
// CHECK:       scf.for
// CHECK-NEXT:    tile.fetch %[[OWN]]
// CHECK-NEXT:    tile.load %arg0
tile.program @rows(%given: memref<?xf32>) attributes {target = "sm_90a"} {
  %n = tile.processor_count
  %own = tile.workspace () : memref<1024xf32>
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %x = arith.constant dense<1.0> : !tile
    %zero = arith.constant dense<0.0> : !sums
    scf.for %j = %i to %n step %n : i32 {
      %r = tile.load %own[%j] box [64] : memref<1024xf32> -> vector<64xf32>
      %s = tile.load %given[%j] box [64] : memref<?xf32> -> vector<64xf32>
      %sum = arith.addf %r, %s : vector<64xf32>
      %0 = vector.contract #plain %x, %x, %zero : !tile, !tile into !sums
    }
  }
}

// -----

tile.program @dot() attributes {target = "sm_90a"} {
  %n = tile.processor_count
  tile.launch "k" items %n schedule <rows = 64, columns = 64> {
  ^bb0(%i: i32):
    %x = arith.constant dense<1.0> : vector<64xf32>
    %zero = arith.constant 0.0 : f32
    // expected-error @+1 {{is not a plain matrix product}}
    %0 = vector.contract {iterator_types = ["reduction"], indexing_maps = [
        affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>]}
        %x, %x, %zero : vector<64xf32>, vector<64xf32> into f32
  }
}

// -----

// expected-error @+1 {{needs a GPU target, but has 'cpu'}}
tile.program @host() attributes {target = "cpu"} {
  %n = tile.processor_count
}
