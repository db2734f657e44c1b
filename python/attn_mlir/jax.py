"""Differentiable attention on JAX arrays, on one device or sharded over many."""

from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from attn_mlir import _arguments, _ir, _jax_all_to_all, _jax_ops, _jax_ring, _jax_sharding, _ring
from attn_mlir._arguments import Corner, Window
from attn_mlir._jax_kernels import Arrays, Call
from attn_mlir._ring import Layout, shard_positions

__all__ = ["all_to_all_attention", "attention", "ring_attention", "shard_positions"]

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


def _check_call(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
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
) -> tuple[Call, Arrays]:
    _arguments.refuse_unbuilt(softcap, bias, sinks, dropout, score_mod, mask_mod)
    _arguments.check_flag("deterministic", deterministic)
    options = _arguments.check_batched(
        _JAX, q, k, v, segment_ids, kv_segment_ids, causal, window, corner, scale
    )
    operands = _collect(q=q, k=k, v=v, segment_ids=segment_ids, kv_segment_ids=kv_segment_ids)
    return Call(options, deterministic), operands


def _check_axes(axis_name: Hashable) -> tuple[Hashable, ...]:
    names = axis_name if isinstance(axis_name, tuple) else (axis_name,)
    manual = jax.sharding.get_abstract_mesh().manual_axes
    if not names or any(name not in manual for name in names):
        raise ValueError(
            f"axis_name is {axis_name!r}, but must name axes of an enclosing jax.shard_map,"
            f" which here are {list(manual)}"
        )
    return names


def _select(results: Arrays, return_lse: bool) -> Any:
    _arguments.check_flag("return_lse", return_lse)
    return (results["out"], results["lse"]) if return_lse else results["out"]


_attend = jax.jit(_jax_ops.attend, static_argnums=(0, 1))
_attend_all_to_all = jax.jit(_jax_all_to_all.attend, static_argnums=(0, 1, 2))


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
    call, operands = _check_call(
        q,
        k,
        v,
        segment_ids,
        kv_segment_ids,
        causal,
        window,
        corner,
        scale,
        softcap,
        bias,
        sinks,
        dropout,
        dropout_key,
        score_mod,
        mask_mod,
        deterministic,
    )
    return _select(_attend(_jax_sharding.run, call, operands), return_lse)


def ring_attention(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    *,
    axis_name: Hashable,
    layout: Layout,
    return_lse: bool = False,
    **keywords: Any,
) -> Any:
    """`attention` over sequences that an axis of `jax.shard_map` splits, passing keys in a ring.

    Arrays and results are this device's shards, which hold the tokens that `shard_positions`
    gives for `layout`. Masks apply to the whole sequence. Other keywords are `attention`'s.
    """
    _ring.check_layout(layout)
    axes = _check_axes(axis_name)
    call, operands = _check_call(q, k, v, **keywords)
    operands["q"] = _jax_ops.vary(operands["q"], axes)
    return _select(_attend(_jax_ring.Ring(axes, layout), call, operands), return_lse)


def all_to_all_attention(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    *,
    axis_name: Hashable,
    layout: Layout,
    return_lse: bool = False,
    **keywords: Any,
) -> Any:
    """As `ring_attention`, but devices trade tokens for heads, so their number must divide q's."""
    _ring.check_layout(layout)
    axes = _check_axes(axis_name)
    call, operands = _check_call(q, k, v, **keywords)
    return _select(_attend_all_to_all(axes, layout, call, operands), return_lse)
