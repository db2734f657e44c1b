// RUN: attn-opt %s --tile-expand-math | FileCheck %s --implicit-check-not=math.exp2 \
// RUN:   --implicit-check-not=math.log2 --implicit-check-not=math.tanh --implicit-check-not=arith.truncf

// CHECK-LABEL: tile.program @p
// CHECK: arith.ceildivsi
// CHECK: tile.launch
// CHECK-NOT: arith.ceildivsi
// CHECK: math.fma
// CHECK: vector.store
tile.program @p(%x: memref<8xf32>, %y: memref<8xbf16>, %n: index) attributes {target = "cpu"} {
  %three = arith.constant 3 : index
  %blocks = arith.ceildivsi %n, %three : index
  %items = arith.index_cast %blocks : index to i32
  tile.launch "k" items %items {
  ^bb0(%item: i32):
    %i = arith.ceildivsi %blocks, %three : index
    %a = vector.load %x[%i] : memref<8xf32>, vector<8xf32>
    %b = math.exp2 %a : vector<8xf32>
    %c = math.log2 %b : vector<8xf32>
    %d = math.tanh %c : vector<8xf32>
    %e = arith.truncf %d : vector<8xf32> to vector<8xbf16>
    vector.store %e, %y[%i] : memref<8xbf16>, vector<8xbf16>
  }
}
