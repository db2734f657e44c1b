"""Cuts Mosaic kernels into vector registers, as a TPU's compiler does first.

Later releases of jaxlib lack these passes, so this runs in a process of its own, with the release
that `tools/dev` installs for it. Each line of input has a generation and a payload in base64; each
line of output says what went wrong, or is empty.
"""

import base64
import sys

from jaxlib.mlir import ir
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.passmanager import PassManager
from jaxlib.mosaic.python import tpu


def lay_out(payload, generation):
    registry = ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(registry)
    context = ir.Context()
    context.enable_multithreading(False)
    context.append_dialect_registry(registry)
    context.load_all_available_dialects()
    tpu.register_dialect(context)
    context.allow_unregistered_dialects = True

    hardware = f"hardware-generation={generation}"
    side = 256 if generation >= 6 else 128
    matrix = f"mxu-contracting-size={side} mxu-noncontracting-size={side}"
    # The room that JAX gave these passes, to change a layout through memory.
    scratch = "max-sublanes-in-scratch=72"
    passes = (
        f"tpu-infer-memref-layout{{{hardware}}}",
        "canonicalize",
        "cse",
        f"tpu-canonicalize-mosaic{{{hardware}}}",
        f"tpu-infer-vector-layout{{{hardware}}}",
        f"tpu-relayout-insertion{{{hardware}}}",
        f"tpu-apply-vector-layout{{{hardware} {matrix} {scratch}}}",
    )
    pipeline = f"builtin.module(mosaic-serde{{serialize=false}},func.func({','.join(passes)}))"
    PassManager.parse(pipeline, context).run(ir.Module.parse(payload, context).operation)


if __name__ == "__main__":
    for line in sys.stdin:
        generation, payload = line.split()
        try:
            lay_out(base64.b64decode(payload), int(generation))
            print(flush=True)
        except ir.MLIRError as error:
            print(*str(error).split(), flush=True)
