// RUN: attn-run %S/../../docs/examples/packed_causal.mlir --target=sm_90a --simulate --check \
// RUN:   | FileCheck %s
// CHECK: @packed_causal on sm_90a, simulated
// CHECK-COUNT-4: check {{.*}}: ok

// RUN: not attn-run %S/../../docs/examples/packed_causal.mlir --target=cpu --simulate 2>&1 \
// RUN:   | FileCheck %s --check-prefix=CPU
// CPU: --simulate needs a GPU's --target

// The same kernels do not survive the loss of their releases.
// RUN: attn-opt %S/../../docs/examples/packed_causal.mlir \
// RUN:   --attn-algorithm-pipeline=target=sm_90a --attn-schedule-pipeline=target=sm_90a \
// RUN:   | sed '/tile.release/d' | attn-opt --convert-tile-to-simulator > %t
// RUN: not attn-run %t --target=cpu 2>&1 | FileCheck %s --check-prefix=BROKEN
// BROKEN: simulated block 0 of 'attn_fwd_forward_short': deadlock
