// RUN: attn-compile %s --target=tpu --emit=asm | FileCheck %s
// RUN: attn-compile %s --target=tpu_v6e --emit=asm | FileCheck %s --check-prefix=V6E
// RUN: attn-opt %s --attn-pipeline=target=tpu | attn-opt | FileCheck %s --check-prefix=CALLS

// Batch and heads take their defaults, and the tiles are evened out.
// CHECK: func.func @attn_fwd_forward(
// CHECK-SAME: memref<1x1x384x64xbf16, #tpu.memory_space<vmem>>
// CHECK-SAME: iteration_bounds = array<i64: 16, 2>
// V6E: memref<1x1x768x64xbf16, #tpu.memory_space<vmem>>
// CALLS: tile.run @attn_fwd
// CALLS: tpu.custom_call @forward ins({{.*}} : memref<1x8x640x64xbf16

// RUN: sed 's/bf16/f16/g' %s | not attn-compile - --target=tpu --emit=asm 2>&1 | FileCheck %s --check-prefix=F16
// F16: error: 'attn.fwd' op has elements of 'f16', but target tpu supports only bf16 and f32

// RUN: sed 's/i32/i64/' %S/../../docs/examples/packed_causal.mlir \
// RUN:   | not attn-compile - --target=tpu --emit=asm 2>&1 | FileCheck %s --check-prefix=IDS
// IDS: error: 'attn.fwd' op segment_ids has elements of 'i64', but target tpu supports only i32

// RUN: not attn-run %s --target=tpu 2>&1 | FileCheck %s --check-prefix=RUNS
// RUNS: error: only XLA runs kernels on a TPU

!tokens = tensor<?x640x?x64xbf16>

func.func @dense(%q: !tokens, %k: !tokens, %v: !tokens) -> !tokens {
  %out, %lse = attn.fwd %q, %k, %v : !tokens, !tokens, !tokens -> !tokens, tensor<?x?x640xf32>
  return %out : !tokens
}
