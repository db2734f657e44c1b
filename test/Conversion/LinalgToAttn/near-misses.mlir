// Each line makes one change to attention, after which the pass must do nothing.
//
// DEFINE: %{raise} = attn-opt --raise-linalg-to-attn
// DEFINE: %{stays} = tee %t | %{raise} > %t.after && attn-opt %t | diff - %t.after
//
// RUN: %{raise} %s | grep attn.fwd
// RUN: sed 's/dimension(1)/dimension(0)/' %s | %{stays}
// RUN: sed 's/outs(%%first/outs(%%q/' %s | %{stays}
// RUN: sed 's/outs(%%second/outs(%%q/' %s | %{stays}
// RUN: sed 's/return %%out, %%q/return %%out, %%weights/' %s | %{stays}
// RUN: sed 's/0xFF800000/-1.0/' %s | %{stays}
// RUN: sed 's/cmpi sle/cmpi slt/' %s | %{stays}
// RUN: sed 's/cmpi sle/cmpi ne/' %s | %{stays}
// RUN: sed 's/%%j, %%i : index/%%j, %%twice : index/' %s | %{stays}
// RUN: sed 's/constant 0.5/constant -0.5/' %s | %{stays}
// RUN: sed 's/mulf %%masked, %%scale/divf %%scale, %%masked/' %s | %{stays}
// RUN: sed 's/mulf %%masked, %%scale/mulf %%masked, %%masked/' %s | %{stays}
// RUN: sed 's/4x4/2000x2000/' %s | %{stays}
// RUN: sed 's/f32/f64/g; s/0xFF800000/0xFFF0000000000000/' %s | %{stays}
//
// RUN: not attn-opt %s --raise-linalg-to-attn=target=z80 2>&1 | grep "target 'z80' is not supported"

!t = tensor<4x4xf32>

func.func @f(%q: !t, %k: !t, %v: !t) -> (!t, !t) {
  %first = arith.constant dense<0.0> : !t
  %second = arith.constant dense<0.0> : !t
  %scale = arith.constant 0.5 : f32
  %hidden = arith.constant 0xFF800000 : f32
  %dots = linalg.matmul ins(%q, %k : !t, !t) outs(%first : !t) -> !t
  %scores = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>],
                            iterator_types = ["parallel", "parallel"]} outs(%dots : !t) {
  ^bb0(%dot: f32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %twice = arith.addi %i, %i : index
    %visible = arith.cmpi sle, %j, %i : index
    %masked = arith.select %visible, %dot, %hidden : f32
    %scaled = arith.mulf %masked, %scale : f32
    linalg.yield %scaled : f32
  } -> !t
  %weights = linalg.softmax dimension(1) ins(%scores : !t) outs(%scores : !t) -> !t
  %out = linalg.matmul ins(%weights, %v : !t, !t) outs(%second : !t) -> !t
  return %out, %q : !t, !t
}
