// attn-run follows arguments through calls and loops, to choose their contents.
// RUN: attn-run %s --target=cpu --check | FileCheck %s

!x = tensor<?x?x?x16xbf16>
!ids = tensor<?x?xi32>

func.func private @layer(%q: !x, %kv: !x, %ids: !ids) -> !x {
  %mask = attn.mask.segments %ids : !ids
  %out, %lse = attn.fwd %q, %kv, %kv mask(%mask)
      : !x, !x, !x -> !x, tensor<?x?x?xf32>
  return %out : !x
}

// The last token is padding.
// CHECK-LABEL: @model
// CHECK: tensor<2x203x4x16xbf16>
// CHECK: tensor<1x1xi32> = [-1]
// CHECK: check result0: {{.*}}: ok
func.func @model(%x: !x, %kv: !x, %ids: !ids) -> (!x, tensor<1x1xi32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %y = scf.for %i = %c0 to %c2 step %c1 iter_args(%q = %x) -> !x {
    %next = func.call @layer(%q, %kv, %ids) : (!x, !x, !ids) -> !x
    scf.yield %next : !x
  }
  %last = tensor.extract_slice %ids[0, 202] [1, 1] [1, 1]
      : !ids to tensor<1x1xi32>
  return %y, %last : !x, tensor<1x1xi32>
}

// Keys that are queries too must have as many heads.
// CHECK-LABEL: @crossed
// CHECK: check result0: {{.*}}: ok
func.func @crossed(%x: !x, %y: !x, %ids: !ids) -> !x {
  %a = call @layer(%x, %y, %ids) : (!x, !x, !ids) -> !x
  %b = call @layer(%y, %a, %ids) : (!x, !x, !ids) -> !x
  return %b : !x
}
