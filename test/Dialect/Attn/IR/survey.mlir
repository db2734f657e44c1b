// RUN: attn-opt %s --split-input-file --verify-diagnostics --attn-check-target=target=cpu | FileCheck %s

// CHECK-LABEL: @survey
// CHECK: attn.survey %{{.*}} blocks(%arg0, %arg0, %arg0, %arg0) size(64) : tensor<?x?x?x?xi8>
func.func @survey(%n: index) -> tensor<?x?x?x?xi8> {
  %earlier = attn.mask.function {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %visible = arith.cmpi sle, %j, %i : i32
    attn.yield %visible : i1
  }
  %flags = attn.survey %earlier blocks(%n, %n, %n, %n) size(64) : tensor<?x?x?x?xi8>
  return %flags : tensor<?x?x?x?xi8>
}

// -----

func.func @three_sizes(%mask: !attn.mask, %n: index) {
  // expected-error @+1 {{needs four numbers of blocks}}
  %flags = attn.survey %mask blocks(%n, %n, %n) size(64) : tensor<?x?x?x?xi8>
  return
}

// -----

func.func @no_function(%n: index) {
  %causal = attn.mask.causal
  // expected-error @+1 {{needs a mask that comes straight from 'attn.mask.function'}}
  %flags = attn.survey %causal blocks(%n, %n, %n, %n) size(64) : tensor<?x?x?x?xi8>
  return
}
