// Runs a scheduled product as it stands, and then with one mistake at a time.

// DEFINE: %{simulate} = attn-opt --convert-tile-to-simulator | attn-run - --target=cpu
// DEFINE: %{fails} = attn-opt --convert-tile-to-simulator | not attn-run - --target=cpu 2>&1

// RUN: cat %s | %{simulate} | FileCheck %s --check-prefix=RIGHT
// RIGHT: = [0, 4, 8, 12]

// RUN: sed '/^ *tile.release .x/d' %s | %{fails} | FileCheck %s --check-prefix=KEPT
// KEPT:      simulated block 0 of 'product_k': deadlock
// KEPT-NEXT:   role 'load' waits for a free stage in channel 0 of vector<16x16xf16> at <stdin>:{{[0-9]+}}
// KEPT-NEXT:   group 0 of role 'compute' waits for a payload in channel 0
// KEPT-NEXT:   group 1 of role 'compute' waits for

// RUN: sed '/^ *tile.release .x/d; s/<2, !matrix>/<4, !matrix>/' %s | %{fails} | FileCheck %s --check-prefix=LEFT
// LEFT: group 0 of role 'compute' ends with an unreleased slot in channel 0

// RUN: sed '/^ *tile.release .y/d; s/^ *tile.pass_turn/& tile.release %%y : <!matrix>/' %s \
// RUN:   | %{fails} | FileCheck %s --check-prefix=EARLY
// EARLY: role 'compute' reads a released slot in channel 0

// RUN: sed '/^ *tile.release .y/p' %s | %{fails} | FileCheck %s --check-prefix=TWICE
// TWICE: role 'compute' releases a slot twice in channel 0

// RUN: sed 's/<2, !matrix>/<1, !matrix>/' %s | %{fails} | FileCheck %s --check-prefix=STAGES
// STAGES:      deadlock
// STAGES-NEXT:   role 'load' waits for a free stage in channel 0

// RUN: sed '/^ *tile.post/p' %s | %{fails} | FileCheck %s --check-prefix=EXTRA
// EXTRA: a payload in channel 1 of tuple<i32> is never received

// RUN: sed '/^ *tile.pass_turn/d' %s | %{fails} | FileCheck %s --check-prefix=NO-PASS
// NO-PASS:      deadlock
// NO-PASS:        group 1 of role 'compute' waits for its turn

// RUN: sed '/^ *tile.take_turn/d' %s | %{fails} | FileCheck %s --check-prefix=NO-TAKE
// NO-TAKE: passes a turn that it has not taken

// RUN: sed '/^ *tile.take_turn/p' %s | %{fails} | FileCheck %s --check-prefix=RETAKE
// RETAKE: takes the turn twice

// Swapped payloads break no rule, but show in the result.
// RUN: sed 's/tile.product .x, .y/tile.product %%y, %%x/' %s | %{simulate} | FileCheck %s --check-prefix=SWAPPED
// SWAPPED: = [0, 0, 0, 0]

!matrix = vector<16x16xf16>
!sums = vector<16x16xf32>
!tiles = !tile.channel<2, !matrix>
!mail = !tile.channel<2, tuple<i32>>
!in = memref<?x?xf16>

// c = 2 * a * b, in two steps.
tile.program @product(%a: !in, %b: !in, %c: memref<?x?xf32> {tile.written})
    attributes {target = "sm_90a"} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  tile.launch "k" items %c1 schedule <rows = 16, columns = 16> {
  ^bb0(%item: i32):
    %tiles = tile.channel : !tiles
    %mail = tile.channel : !mail
    tile.role "load" groups 0 {
      tile.post %c2 into %mail : !mail
      scf.for %i = %c0 to %c2 step %c1 : i32 {
        tile.fetch %a[%c0, %c0] box [16, 16] into %tiles : !in, !tiles
        tile.fetch %b[%c0, %c0] box [16, 16] into %tiles : !in, !tiles
      }
    }
    tile.role "compute" groups 2 {
      %steps = tile.take %mail : !mail -> i32
      %zero = arith.constant dense<0.0> : !sums
      %sum = scf.for %i = %c0 to %steps step %c1 iter_args(%old = %zero) -> !sums : i32 {
        %x = tile.receive %tiles : !tiles
        %y = tile.receive %tiles : !tiles
        tile.take_turn
        %future = tile.product %x, %y plus %old : !sums
            from !tile.slot<!matrix>, !tile.slot<!matrix> -> <!sums>
        tile.pass_turn
        %new = tile.await %future pending 0 : <!sums>
        tile.release %x : <!matrix>
        tile.release %y : <!matrix>
        scf.yield %new : !sums
      }
      tile.store %sum, %c[%c0, %c0] box [16, 16] : !sums, memref<?x?xf32>
    }
  }
}

func.func @main() -> tensor<1x4xf32> {
  %a = arith.constant dense<[[2.0]]> : tensor<1x1xf16>
  %b = arith.constant dense<[[0.0, 1.0, 2.0, 3.0]]> : tensor<1x4xf16>
  %empty = tensor.empty() : tensor<1x4xf32>
  %c = tile.run @product(%a, %b : tensor<1x1xf16>, tensor<1x4xf16>)
      outs(%empty : tensor<1x4xf32>) -> tensor<1x4xf32>
  return %c : tensor<1x4xf32>
}
