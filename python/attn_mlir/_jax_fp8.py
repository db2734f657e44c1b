"""FP8 attention for JAX: the two kernels, and two ways to differentiate through them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from attn_mlir import _fp8, _jax_kernels, _jax_ops
from attn_mlir._jax_kernels import Arrays, Call


def _run(call: Call, operands: Arrays, params: Mapping[str, Any]) -> Arrays:
    names = _fp8.SCALES if call.gradients else _fp8.FORWARD_SCALES
    scales = jnp.stack(
        [jnp.asarray(params.get(name, 1), jnp.float32).reshape(()) for name in names]
    )
    return _jax_kernels.run_whole(call, _jax_ops.vary_alike(operands | {"scales": scales}))


def run_forward(call: Call, operands: Arrays, params: Mapping[str, Any], dtype: str) -> Arrays:
    return _run(call._replace(fp8=_fp8.Types(dtype)), operands, params)


def run_backward(
    call: Call, operands: Arrays, params: Mapping[str, Any], wanted: str, dtype: str
) -> Arrays:
    types = _fp8.Types(operands["out"].dtype.name, operands["dout"].dtype.name, dtype)
    gradients = tuple(name for name in "qkv" if name in wanted)
    return _run(call._replace(fp8=types, gradients=gradients), operands, params)


@partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def attend_scaled(call: Call, dtype: str, operands: Arrays, params: Arrays) -> Arrays:
    """As in JAX's cuDNN attention, the backward's amaxes are the cotangents of `params`."""
    return run_forward(call, operands, params, dtype)


def _scaled_forward(call: Call, dtype: str, operands: Arrays, params: Arrays) -> tuple[Arrays, Any]:
    _fp8.check_dtype("a differentiated out", dtype, _fp8.FORMATS)
    _fp8.check_complete(params, is_backward=True)
    results = run_forward(call, operands, params, dtype)
    return results, (operands | {name: results[name] for name in ("out", "lse")}, params)


def _scaled_backward(call: Call, _: str, residuals: Any, seeds: Arrays) -> Any:
    saved, params = residuals
    arrays = saved | {"dout": seeds["out"], "dlse": seeds["lse"]}
    results = run_backward(call, arrays, params, "qkv", saved["q"].dtype.name)
    amaxes = dict(zip(_fp8.BACKWARD_AMAXES, results["amaxes"], strict=True))
    return (
        {name: results.get(f"d{name}") for name in saved if name not in ("out", "lse")},
        {n: amaxes[n].reshape(jnp.shape(p)) if n in amaxes else None for n, p in params.items()},
    )


attend_scaled.defvjp(_scaled_forward, _scaled_backward)


def _without_padding(x: jax.Array, ids: jax.Array | None) -> jax.Array:
    x = x.astype(jnp.float32)
    return x if ids is None else jnp.where(ids[..., None, None] >= 0, x, 0)


def _choose_scale(amax: jax.Array, largest: float) -> jax.Array:
    """A power of two, so that scaling rounds nothing; NaN if `amax` is not finite."""
    exponent = jnp.floor(jnp.log2(largest / amax)).clip(
        -_fp8.LARGEST_EXPONENT, _fp8.LARGEST_EXPONENT
    )
    return jnp.where(jnp.isfinite(amax), jnp.ldexp(jnp.float32(1), exponent.astype(int)), jnp.nan)


def _managed_forward(call: Call, operands: Arrays) -> tuple[jax.Array, Any]:
    quantized, scales = dict(operands), []
    for name in "qkv":
        own_ids = operands.get("kv_segment_ids") if name != "q" else None
        x = _without_padding(
            operands[name], operands.get("segment_ids") if own_ids is None else own_ids
        )
        scales.append(_choose_scale(jnp.abs(x).max(initial=0), _fp8.LARGEST_ACTIVATION))
        quantized[name] = (x * scales[-1]).astype(jnp.float8_e4m3fn)
    params = _fp8.manage_forward(scales, _fp8.LARGEST_ACTIVATION)
    results = run_forward(call, quantized, params, operands["q"].dtype.name)
    out = results["out"]
    return out, (quantized, out, results["lse"], results["amaxes"][0], params)


def _managed_backward(call: Call, residuals: Any, seed: jax.Array) -> Any:
    operands, out, lse, amax_s, params = residuals
    dout = _without_padding(seed, operands.get("segment_ids"))
    norm = jnp.linalg.norm(dout, axis=3).max(initial=0)
    bound = _fp8.bound_dp(norm, params["descale_v"], call.options.scale, operands["q"], out)
    scales = [_choose_scale(amax, _fp8.LARGEST_GRADIENT) for amax in (norm, bound)]
    saved = {"out": out, "lse": lse, "dout": (dout * scales[0]).astype(jnp.float8_e5m2)}
    params = _fp8.manage_backward(params, amax_s, *scales)
    results = run_backward(call, operands | saved, params, "qkv", out.dtype.name)
    return ({name: results.get(f"d{name}") for name in operands},)


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def attend_managed(call: Call, operands: Arrays) -> jax.Array:
    return _managed_forward(call, operands)[0]


attend_managed.defvjp(_managed_forward, _managed_backward)
