"""Differentiable attention on JAX arrays, on one device or sharded over many."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from attn_mlir import _arguments, _ir, _jax_ops, _jax_sharding
from attn_mlir._arguments import Corner, Window
from attn_mlir._jax_kernels import Arrays, Call

__all__ = ["attention"]

_JAX = _arguments.Framework(
    array_type=(jax.Array, np.ndarray),
    array_name="jax.Array",
    is_float=lambda dtype: dtype.name in _ir.FLOAT_TYPES,
    is_integer=lambda dtype: dtype.name in _ir.INTEGER_TYPES,
)


def _collect(**arrays: Any) -> Arrays:
    """JAX would narrow NumPy's 64-bit arrays in silence, which can merge distinct ids."""
    given = {name: array for name, array in arrays.items() if array is not None}
    for name, array in given.items():
        if isinstance(array, np.ndarray) and array.dtype.kind in "iu":
            narrow = jax.dtypes.canonicalize_dtype(array.dtype.name)
            given[name] = array.astype(narrow)
            if not np.array_equal(given[name], array):
                raise ValueError(f"{name} has values outside {narrow}, so it needs jax_enable_x64")
    return {name: jnp.asarray(array) for name, array in given.items()}


@partial(jax.jit, static_argnums=0)
def _attention(call: Call, operands: Arrays) -> Arrays:
    return _jax_ops.attend(_jax_sharding.run, call, operands)


def attention(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    *,
    segment_ids: jax.Array | None = None,
    kv_segment_ids: jax.Array | None = None,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
    scale: float | None = None,
    softcap: float | None = None,
    bias: jax.Array | None = None,
    sinks: jax.Array | None = None,
    dropout: float = 0.0,
    dropout_key: jax.Array | None = None,
    score_mod: Callable[..., Any] | None = None,
    mask_mod: Callable[..., Any] | None = None,
    deterministic: bool = False,
    return_lse: bool = False,
) -> Any:
    """Attention over [batch, length, heads, head size] arrays.

    The arguments and results are those of `attn_mlir.torch.attention`. Those that are not arrays
    must be static under `jax.jit`.
    """
    _arguments.refuse_unbuilt(softcap, bias, sinks, dropout, score_mod, mask_mod)
    _arguments.check_flag("deterministic", deterministic)
    _arguments.check_flag("return_lse", return_lse)
    options = _arguments.check_batched(
        _JAX, q, k, v, segment_ids, kv_segment_ids, causal, window, corner, scale
    )
    operands = _collect(q=q, k=k, v=v, segment_ids=segment_ids, kv_segment_ids=kv_segment_ids)
    results = _attention(Call(options, deterministic), operands)
    return (results["out"], results["lse"]) if return_lse else results["out"]
