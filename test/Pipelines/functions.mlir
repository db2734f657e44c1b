// Functions, through the pipeline and the reference.
// RUN: attn-run %S/../../docs/examples/custom_score.mlir --target=sm_90a --simulate --check
// RUN: attn-opt %s --attn-derive-backward --canonicalize | attn-run - --target=cpu --check \
// RUN:   | FileCheck %s

!q = tensor<2x70x4x16xf32>
!k = tensor<2x150x2x16xf32>
!rows = tensor<2x4x70xf32>

// The functions see shifted indices, negative ones too. The table is read from
// its end and past it, and one divisor is zero where its pair is hidden.
// CHECK-LABEL: @shifted_bwd on cpu
// CHECK-COUNT-5: check {{.*}}: ok
func.func @shifted(%q: !q, %k: !k, %v: !k, %table: tensor<8x40xf32>, %sinks: tensor<4xf32>)
    -> (!q, !rows) {
  %c3 = arith.constant 3 : i32
  %score = attn.score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %distance = arith.subi %i, %j : i32
    %bucket = arith.floordivsi %distance, %c3 : i32
    %row = arith.addi %b, %h : i32
    %gain = attn.read %table[%row, %bucket] : tensor<8x40xf32>
    %ratio = arith.divsi %c3, %distance : i32
    %step = arith.sitofp %ratio : i32 to f32
    %scaled = arith.mulf %s, %gain : f32
    %sum = arith.addf %scaled, %step : f32
    attn.yield %sum : f32
  }
  %mask = attn.mask.function {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %chunk = arith.floordivsi %j, %c3 : i32
    %apart = arith.cmpi ne, %i, %j : i32
    %early = arith.cmpi sle, %chunk, %i : i32
    %visible = arith.andi %apart, %early : i1
    attn.yield %visible : i1
  }
  %keep = attn.mask.function {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %0 = arith.xori %i, %j : i32
    %1 = arith.remui %0, %c3 : i32
    %2 = arith.cmpi ne, %1, %b : i32
    attn.yield %2 : i1
  }
  %one = arith.constant 1 : index
  %first = arith.constant -20 : index
  %out, %lse = attn.fwd %q, %k, %v mask(%mask) score(%score) positions(%one, %first)
      origin(%one, %one) sinks(%sinks : tensor<4xf32>) dropout(%keep, 0.3)
      : !q, !k, !k -> !q, !rows
  return %out, %lse : !q, !rows
}
