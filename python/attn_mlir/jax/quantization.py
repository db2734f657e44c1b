"""`fp8_attention` for JAX."""

from functools import partial

import jax

from attn_mlir.core import quantization
from attn_mlir.core.spec import Arrays, Spec
from attn_mlir.jax import gradients, kernels, sharding
from attn_mlir.runtime import capi


def _find_format() -> str:
    """Only AMD's GPUs differ in it."""
    gpus = kernels.find_gpus("gfx") if jax.default_backend() == "gpu" else []
    return capi.get_float8_dtypes(gpus[0].target)[0] if gpus else "float8_e4m3fn"


def _run_sharded(spec: Spec, arrays: Arrays) -> Arrays:
    return sharding.run(spec, gradients.vary_alike(arrays))


@partial(jax.jit, static_argnums=0)
def run(spec: Spec, arrays: Arrays) -> Arrays:
    """Either direction. What the forward saves takes the place of q, k and v."""
    if spec.gradients:
        found = quantization.quantize_backward(_run_sharded, spec, arrays)
    else:
        found = quantization.quantize_forward(_run_sharded, spec, arrays, _find_format())
    results = _run_sharded(spec, quantization.get_operands(arrays | found))
    if spec.gradients:
        return results
    return found | results if spec.saves else {name: results[name] for name in ("out", "lse")}
