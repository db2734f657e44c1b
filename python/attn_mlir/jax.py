"""Differentiable attention on JAX arrays, on one device or sharded over many."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from attn_mlir import (
    _arguments,
    _custom,
    _fp8,
    _ir,
    _jax_all_to_all,
    _jax_fp8,
    _jax_ops,
    _jax_ring,
    _jax_sharding,
    _jax_trace,
    _ring,
)
from attn_mlir._arguments import Corner, Window
from attn_mlir._jax_kernels import Arrays, Call
from attn_mlir._ring import Layout, shard_positions

__all__ = [
    "all_to_all_attention",
    "attention",
    "fp8_attention",
    "fp8_attention_backward",
    "fp8_attention_forward",
    "ring_attention",
    "shard_positions",
]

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


def _prepare(name: str, array: Any) -> jax.Array:
    (array,) = _collect(**{name: array}).values()
    dtype = jax.dtypes.canonicalize_dtype(_custom.readable_dtype(name, array))
    array = jnp.atleast_1d(array).astype(dtype)
    is_unreadable = array.size == 0 and name != "sinks"
    return jnp.zeros((1,) * array.ndim, array.dtype) if is_unreadable else array


def _check_custom(
    given: _custom.Arguments, key: Any, q: jax.Array, k: jax.Array, corner: Corner | None
) -> tuple[_custom.Custom, Arrays]:
    custom, arrays = _custom.check(_JAX, given, q, k, corner)
    arrays = {name: _prepare(name, array) for name, array in arrays.items()}
    if _custom.needs_diagonal(arrays, corner):
        arrays["diagonal"] = jnp.full(1, k.shape[1] - q.shape[1], jnp.int32)
    if custom.dropout:
        if key is None:
            raise ValueError(f"dropout_key is None, but is needed for dropout={custom.dropout}")
        arrays["seed"] = jax.random.bits(key, (2,), jnp.uint32).view(jnp.int32)
    if given.score_mod is not None:
        body, read = _jax_trace.trace("score_mod", given.score_mod, _prepare)
        custom, arrays = custom._replace(score_mod=body), arrays | read
    if given.mask_mod is not None:
        body, read = _jax_trace.trace("mask_mod", given.mask_mod, _prepare)
        custom, arrays = custom._replace(mask_mod=body), arrays | jax.lax.stop_gradient(read)
    return custom.with_arrays(arrays), arrays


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
    mask: jax.Array | None = None,
    alibi_slopes: jax.Array | None = None,
    sinks: jax.Array | None = None,
    dropout: float = 0.0,
    dropout_key: jax.Array | None = None,
    score_mod: Callable[..., Any] | None = None,
    mask_mod: Callable[..., Any] | None = None,
    deterministic: bool = False,
) -> tuple[Call, Arrays]:
    _arguments.check_flag("deterministic", deterministic)
    options = _arguments.check_batched(
        _JAX, q, k, v, segment_ids, kv_segment_ids, causal, window, corner, scale
    )
    operands = _collect(q=q, k=k, v=v, segment_ids=segment_ids, kv_segment_ids=kv_segment_ids)
    given = _custom.Arguments(
        softcap, bias, mask, alibi_slopes, sinks, dropout, score_mod, mask_mod
    )
    if _custom.is_plain(*given):
        return Call(options, deterministic), operands
    custom, arrays = _check_custom(given, dropout_key, q, k, corner)
    return Call(options, deterministic, custom=custom), operands | arrays


def _check_shard(
    axes: tuple[Hashable, ...], q: jax.Array, k: jax.Array, v: jax.Array, **keywords: Any
) -> tuple[Call, Arrays]:
    _custom.refuse_pairwise(keywords)
    allowed = *_arguments.KEYWORDS, *_custom.Arguments._fields, "dropout_key"
    _arguments.check_keywords(keywords, allowed)
    call, operands = _check_call(q, k, v, **keywords)
    if "diagonal" in operands:
        operands["diagonal"] *= jax.lax.axis_size(axes)
    return call, operands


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
_attend_in_ring = jax.jit(_jax_ring.attend, static_argnums=(0, 1, 2))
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
    mask: jax.Array | None = None,
    alibi_slopes: jax.Array | None = None,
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
    must be static under `jax.jit`. Dropout needs a `dropout_key`, from `jax.random`.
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
        mask,
        alibi_slopes,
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
    call, operands = _check_shard(axes, q, k, v, **keywords)
    return _select(_attend_in_ring(axes, layout, call, operands), return_lse)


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
    """As `ring_attention`, but devices trade tokens for heads.

    The number of devices must divide q's heads.
    """
    _ring.check_layout(layout)
    axes = _check_axes(axis_name)
    call, operands = _check_shard(axes, q, k, v, **keywords)
    return _select(_attend_all_to_all(axes, layout, call, operands), return_lse)


def _check_fp8(
    dtypes: tuple[str, ...], q: jax.Array, k: jax.Array, v: jax.Array, **keywords: Any
) -> tuple[Call, Arrays]:
    call, operands = _check_call(q, k, v, **_fp8.check_keywords(keywords))
    _fp8.check_dtype("q", q.dtype, dtypes)
    return call, operands


def fp8_attention(q: jax.Array, k: jax.Array, v: jax.Array, **keywords: Any) -> jax.Array:
    """As `attn_mlir.torch.fp8_attention`: 16-bit arrays, FP8 products, and no scales to manage."""
    call, operands = _check_fp8(_fp8.HALVES, q, k, v, **keywords)
    return _jax_fp8.attend_managed(call, _jax_ops.vary_alike(operands))


def fp8_attention_forward(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    fp8_params: Mapping[str, Any],
    *,
    out_dtype: Any = None,
    **keywords: Any,
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """As `attn_mlir.torch.fp8_attention_forward`: `out`, `lse`, `amax_s` and `amax_o`.

    It is differentiable as JAX's cuDNN attention is, and takes the same `fp8_params`: the
    cotangents of their entries `amax_dQ`, `amax_dK`, `amax_dV` and `amax_dP` are those amaxes.
    """
    call, operands = _check_fp8(_fp8.FORMATS, q, k, v, **keywords)
    dtype = _fp8.check_result_dtype("out", jnp.dtype(out_dtype or q.dtype))
    _fp8.list_scales(_JAX, fp8_params, is_backward=False)
    results = _jax_fp8.attend_scaled(call, dtype, operands, dict(fp8_params))
    return results["out"], results["lse"], results["amaxes"][0], results["amaxes"][1]


def fp8_attention_backward(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    out: jax.Array,
    lse: jax.Array,
    dout: jax.Array,
    fp8_params: Mapping[str, Any],
    *,
    grad_dtype: Any = None,
    wanted: str = "qkv",
    **keywords: Any,
) -> tuple[Any, ...]:
    """As `attn_mlir.torch.fp8_attention_backward`: three gradients, then four amaxes."""
    call, operands = _check_fp8(_fp8.FORMATS, q, k, v, **keywords)
    _fp8.check_saved(_JAX, q, v, out, lse, dout)
    _fp8.check_wanted(wanted)
    dtype = _fp8.check_result_dtype("a gradient", jnp.dtype(grad_dtype or dout.dtype))
    _fp8.list_scales(_JAX, fp8_params, is_backward=True)
    operands |= _collect(out=out, lse=lse, dout=dout)
    results = _jax_fp8.run_backward(call, operands, fp8_params, wanted, dtype)
    return *(results.get(f"d{name}") for name in "qkv"), *results["amaxes"]
