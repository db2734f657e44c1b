// RUN: attn-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{'rows' is 0, but must lie between 16 and 2048}}
#bad = #tile.schedule<rows = 0, columns = 16>

// -----

// expected-error @+1 {{'columns' is 24, but must be a multiple of}}
#bad = #tile.schedule<rows = 16, columns = 24>

// -----

// expected-error @+1 {{'folds' needs a schedule that is not synchronous}}
#bad = #tile.schedule<rows = 16, columns = 16, synchronous = true, folds = true>

// -----

// expected-error @+1 {{expected 'reg', 'lane' or 'warp'}}
#bad = #tile.layout<[4 thread 1]>

// -----

// expected-error @+1 {{size and stride must lie between 1 and 4096}}
#bad = #tile.layout<[4 lane 0]>

// -----

// expected-error @+1 {{registers must be numbered without gaps or overlap}}
#bad = #tile.layout<[2 reg 4], [2 reg 1]>

// -----

func.func @no_program(%x: memref<4xf32>) {
  // expected-error @+1 {{@p is not a program}}
  tile.run @p() outs(%x : memref<4xf32>)
  return
}

// -----

tile.program @p(%x: memref<4xf32> {tile.written}) attributes {target = "cpu"} {
  %n = tile.processor_count
}

func.func @count(%x: memref<4xf32>) {
  // expected-error @+1 {{has 2 operands, but the program takes 1}}
  tile.run @p(%x : memref<4xf32>) outs(%x : memref<4xf32>)
  return
}

// -----

tile.program @p(%x: memref<4xf32> {tile.written}) attributes {target = "cpu"} {
  %n = tile.processor_count
}

func.func @shape(%x: memref<5xf32>) {
  // expected-error @+1 {{operand 0 is 'memref<5xf32>', but the program takes 'memref<4xf32>'}}
  tile.run @p() outs(%x : memref<5xf32>)
  return
}

// -----

tile.program @p(%x: memref<4xf32>) attributes {target = "cpu"} {
  %n = tile.processor_count
}

func.func @not_written(%x: memref<4xf32>) {
  // expected-error @+1 {{outputs must be the arguments that are written}}
  tile.run @p() outs(%x : memref<4xf32>)
  return
}

// -----

tile.program @strided() attributes {target = "cpu"} {
  // expected-error @+1 {{must have the identity layout}}
  %0 = tile.workspace () : memref<4xf32, strided<[2]>>
}

// -----

tile.program @no_size() attributes {target = "cpu"} {
  // expected-error @+1 {{needs one size for each dynamic dimension}}
  %0 = tile.workspace () : memref<?xf32>
}

// -----

tile.program @wide_item() attributes {target = "cpu"} {
  %n = tile.processor_count
  // expected-error @+1 {{body must take one i32, the item}}
  tile.launch "k" items %n {
  ^bb0(%i: index):
  }
}

// -----

func.func @rank(%a: memref<?x?xf32>, %i: i32) {
  // expected-error @+1 {{needs an index and a box size for each of the 2 dimensions}}
  %0 = tile.load %a[%i] box [4] : memref<?x?xf32> -> vector<4xf32>
  return
}

// -----

func.func @element(%a: memref<?x?xf32>, %i: i32) {
  // expected-error @+1 {{has a buffer and a tile of different element types}}
  %0 = tile.load %a[%i, %i] box [1, 4] : memref<?x?xf32> -> vector<4xf16>
  return
}

// -----

func.func @empty_box(%a: memref<?x?xf32>, %i: i32) {
  // expected-error @+1 {{has a box size of 0}}
  %0 = tile.load %a[%i, %i] box [0, 4] : memref<?x?xf32> -> vector<4xf32>
  return
}

// -----

func.func @other_box(%a: memref<?x?xf32>, %i: i32) {
  // expected-error @+1 {{has a box that does not make up 'vector<8x4xf32>'}}
  %0 = tile.load %a[%i, %i] box [4, 8] : memref<?x?xf32> -> vector<8x4xf32>
  return
}

// -----

func.func @only_loads_repeat(%a: memref<?x?xf32>, %i: i32, %x: vector<8xf32>) {
  // expected-error @+1 {{has a box that does not make up 'vector<8xf32>'}}
  tile.store %x, %a[%i, %i] box [1, 4] : vector<8xf32>, memref<?x?xf32>
  return
}

// -----

func.func @share(%a: memref<?x?xf32>, %i: i32, %x: vector<8xf32>) {
  // expected-error @+1 {{has a layout with 2 elements in each thread, but a share of 'vector<8xf32>'}}
  tile.store %x, %a[%i, %i] box [1, 8] {layout = #tile.layout<[4 lane 1, 2 reg 1]>}
      : vector<8xf32>, memref<?x?xf32>
  return
}

// -----

func.func @sum(%a: memref<?x4x8xf32>) {
  // expected-error @+1 {{needs a dense buffer that holds a 'vector<4x8xf32>', and an index for each}}
  %0 = tile.collect %a[] : memref<?x4x8xf32> -> vector<4x8xf32>
  return
}

// -----

func.func @narrow_row_sum(%a: memref<8xf16>) {
  // expected-error @+1 {{needs sums of f32 for a 1-D tile}}
  %0 = tile.collect %a[] : memref<8xf16> -> vector<8xf32>
  return
}

// -----

func.func @broadcast(%x: vector<4xf32>) {
  // expected-error @+1 {{must keep the size of its source}}
  %0 = tile.broadcast %x along 0 : vector<4xf32> -> vector<4x8xf32>
  return
}

// -----

func.func @intervals(%x: vector<4xi32>) {
  // expected-error @+1 {{needs one interval for each row}}
  %0 = tile.in_range %x, %x period 8 : vector<4xi32> -> vector<8x8xi1>
  return
}

// -----

func.func @period(%x: vector<4xi32>) {
  // expected-error @+1 {{needs a period that divides the number of columns}}
  %0 = tile.in_range %x, %x period 3 : vector<4xi32> -> vector<4x8xi1>
  return
}

// -----

func.func @stray_channel() {
  // expected-error @+1 {{must stand directly in a launch}}
  %0 = tile.channel : <1, tuple<i32>>
  return
}

// -----

tile.program @no_stage() attributes {target = "cpu"} {
  %n = tile.processor_count
  tile.launch "k" items %n {
  ^bb0(%i: i32):
    // expected-error @+1 {{needs at least one stage}}
    %0 = tile.channel : <0, tuple<i32>>
  }
}

// -----

tile.program @payload() attributes {target = "cpu"} {
  %n = tile.processor_count
  tile.launch "k" items %n {
  ^bb0(%i: i32):
    // expected-error @+1 {{must carry a tile or a tuple of scalars}}
    %0 = tile.channel : <1, i32>
  }
}

// -----

tile.program @after_roles() attributes {target = "cpu"} {
  %n = tile.processor_count
  tile.launch "k" items %n {
  ^bb0(%i: i32):
    // expected-error @+1 {{must stand last in a launch, with the other roles}}
    tile.role "a" groups 1 { tile.take_turn }
    tile.pass_turn
  }
}

// -----

func.func @fetch_scalars(%mail: !tile.channel<1, tuple<i32>>, %i: i32, %a: memref<?xf32>) {
  // expected-error @+1 {{needs a channel of tiles}}
  tile.fetch %a[%i] box [4] into %mail : memref<?xf32>, <1, tuple<i32>>
  return
}

// -----

func.func @post(%mail: !tile.channel<1, tuple<i32>>, %i: i32) {
  // expected-error @+1 {{has scalars that do not match}}
  tile.post %i, %i into %mail : <1, tuple<i32>>
  return
}

// -----

func.func @read(%slot: !tile.slot<vector<4xf32>>) {
  // expected-error @+1 {{has 'vector<8xf32>' in place of 'vector<4xf32>'}}
  %0 = tile.read %slot : <vector<4xf32>> -> vector<8xf32>
  return
}

// -----

func.func @release(%slot: !tile.slot<vector<4xf32>>) {
  // expected-error @+1 {{must stand in the block that receives its slot}}
  tile.release %slot : <vector<4xf32>>
  return
}

// -----

!slot = !tile.slot<vector<8x8xf16>>

func.func @addend(%x: !slot, %sum: vector<8x8xf16>) {
  // expected-error @+1 {{must add to a tile of its result's type}}
  %0 = tile.product %x, %x plus %sum : vector<8x8xf16> from !slot, !slot -> <vector<8x8xf32>>
  return
}

// -----

!slot = !tile.slot<vector<8x8xf16>>

func.func @continued_and_awaited(%x: !slot) {
  %0 = tile.product %x, %x from !slot, !slot -> <vector<8x8xf32>>
  // expected-error @+1 {{must be its future's only user, in the same block}}
  %1 = tile.product %x, %x plus %0 : !tile.future<vector<8x8xf32>> from !slot, !slot -> <vector<8x8xf32>>
  %2 = tile.await %0 pending 1 : <vector<8x8xf32>>
  return
}

// -----

!slot = !tile.slot<vector<8x8xf16>>

func.func @right(%x: !slot) {
  // expected-error @+1 {{has a right operand that does not fit its result}}
  %0 = tile.product %x, %x from !slot, !slot -> <vector<8x4xf32>>
  return
}

// -----

!slot = !tile.slot<vector<8x8xf16>>

func.func @left(%x: !slot) {
  // expected-error @+1 {{needs a left operand of 'vector<4x8xf16>'}}
  %0 = tile.product %x, %x from !slot, !slot -> <vector<4x8xf32>>
  return
}

// -----

!slot = !tile.slot<vector<8x8xf16>>

func.func @transposed(%x: vector<8x8xf16>, %y: !slot) {
  // expected-error @+1 {{can transpose only an operand that is in a slot}}
  %0 = tile.product %x transposed, %y from vector<8x8xf16>, !slot -> <vector<8x8xf32>>
  return
}

// -----

!slot = !tile.slot<vector<8x8xf16>>

func.func @pending(%x: !slot) {
  %0 = tile.product %x, %x from !slot, !slot -> <vector<8x8xf32>>
  // expected-error @+1 {{leaves 1 products pending, but only 0 were started after its own}}
  %1 = tile.await %0 pending 1 : <vector<8x8xf32>>
  return
}

// -----

func.func @await(%future: !tile.future<vector<8x8xf32>>) {
  // expected-error @+1 {{must stand in the block that starts its product}}
  %0 = tile.await %future pending 0 : <vector<8x8xf32>>
  return
}
