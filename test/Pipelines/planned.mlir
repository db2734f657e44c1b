// One plan serves both directions.
// RUN: attn-run %s --target=cpu --check | FileCheck %s
// RUN: attn-opt %s --convert-attn-to-tile | FileCheck %s --check-prefix=TILE

// TILE-LABEL: tile.program @attn_fwd
// TILE-NOT: tile.launch "intervals"
// TILE-LABEL: tile.program @attn_plan
// TILE-COUNT-2: tile.launch "intervals"

!x = tensor<2x150x2x16xf32>
!rows = tensor<2x2x150xf32>
!table = tensor<?x3x?xi32>

// CHECK: check out: {{.*}}: ok
// CHECK: check dk: {{.*}}: ok
func.func @planned(%q: !x, %k: !x, %v: !x, %dout: !x, %ids: tensor<2x150xi32>) -> (!x, !x) {
  %causal = attn.mask.causal
  %documents = attn.mask.segments %ids : tensor<2x150xi32>
  %mask = attn.mask.and %causal, %documents
  %batch = arith.constant 2 : index
  %length = arith.constant 150 : index
  %queries, %keys = attn.plan %mask sizes(%batch, %length, %length) : !table, !table
  %planned = attn.mask.planned %mask, %queries, %keys : !table, !table
  %out, %lse = attn.fwd %q, %k, %v mask(%planned) : !x, !x, !x -> !x, !rows
  %dk = attn.bwd %q, %k, %v, %out, %lse, %dout mask(%planned)
      : !x, !x, !x, !x, !rows, !x -> dk(!x)
  return %out, %dk : !x, !x
}
