"""Differentiable attention on JAX arrays, on one device or sharded over many."""

from collections.abc import Callable, Hashable, Mapping
from typing import Any, Literal

import jax
import jax.numpy as jnp

from attn_mlir.core import arguments, surveys
from attn_mlir.core import fp8 as contract
from attn_mlir.core.ring import Layout, check_layout, shard_positions
from attn_mlir.core.spec import Arrays, Corner, Plan, Spec, Window
from attn_mlir.jax import all_to_all, derivatives, fp8, gradients, quantization, ring, sharding
from attn_mlir.jax.framework import JAX
from attn_mlir.jax.paged import append_to_cache, paged_attention
from attn_mlir.runtime import variants

__all__ = [
    "Plan",
    "all_to_all_attention",
    "append_to_cache",
    "attention",
    "fp8_attention",
    "fp8_attention_backward",
    "fp8_attention_forward",
    "paged_attention",
    "plan_attention",
    "plan_mask",
    "plan_varlen_attention",
    "ring_attention",
    "shard_positions",
    "varlen_attention",
]

_run = jax.jit(sharding.run, static_argnums=0)
_differentiate = jax.jit(derivatives.attend, static_argnums=0)
_attend_in_ring = jax.jit(ring.attend, static_argnums=(0, 1, 2))
_attend_all_to_all = jax.jit(all_to_all.attend, static_argnums=(0, 1, 2))


def _attend(given: arguments.Given) -> Any:
    results = _differentiate(*arguments.check_call(JAX, given))
    return arguments.select_results(given, results)


def _run_planner(spec: Spec, arrays: Arrays) -> Arrays:
    results: Arrays = _run(spec, gradients.vary_alike(jax.lax.stop_gradient(arrays)))
    return results


def _make_plan(given: arguments.Given) -> Plan:
    spec, arrays = arguments.check_planning(JAX, given)
    return arguments.make_plan(given, spec, arrays | _run_planner(spec, arrays))


def _attend_in_parallel(method: Any, given: arguments.Given) -> Any:
    check_layout(given["layout"])
    name, manual = given["axis_name"], jax.sharding.get_abstract_mesh().manual_axes
    axes = name if isinstance(name, tuple) else (name,)
    if not axes or any(axis not in manual for axis in axes):
        raise ValueError(
            f"axis_name is {name!r}, but must name axes of an enclosing jax.shard_map,"
            f" which here are {list(manual)}"
        )
    arguments.check_keywords(given["options"], (*arguments.KEYWORDS, "dropout_key"))
    spec, arrays = arguments.check_shard(JAX, {**given, **given["options"]})
    if "diagonal" in arrays:
        arrays["diagonal"] *= jax.lax.axis_size(axes)
    return arguments.select_results(given, method(axes, given["layout"], spec, arrays))


def _as_dtype(dtype: Any) -> Any:
    return None if dtype is None else jnp.dtype(dtype)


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
    invariant: bool = False,
    return_lse: bool = False,
    return_max_score: bool | Literal["rows"] = False,
    plan: Plan | None = None,
) -> Any:
    """Attention over [batch, length, heads, head size] arrays.

    The arguments and results are those of `attn_mlir.torch.attention`. Those that are not arrays
    must be static under `jax.jit`. Dropout needs a `dropout_key`, from `jax.random`.
    """
    return _attend(locals())


def varlen_attention(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    cu_seqlens: jax.Array | None = None,
    kv_cu_seqlens: jax.Array | None = None,
    *,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
    scale: float | None = None,
    softcap: float | None = None,
    sinks: jax.Array | None = None,
    dropout: float = 0.0,
    dropout_key: jax.Array | None = None,
    score_mod: Callable[..., Any] | None = None,
    mask_mod: Callable[..., Any] | None = None,
    deterministic: bool = False,
    invariant: bool = False,
    return_lse: bool = False,
    return_max_score: bool | Literal["rows"] = False,
    plan: Plan | None = None,
) -> Any:
    """As `attn_mlir.torch.varlen_attention`: over flat [tokens, heads, head size] arrays."""
    return _attend(locals())


def plan_attention(
    segment_ids: jax.Array,
    kv_segment_ids: jax.Array | None = None,
    *,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
) -> Plan:
    """As `attn_mlir.torch.plan_attention`. A plan is a pytree, so it can be passed into `jit`."""
    return _make_plan(locals())


def plan_varlen_attention(
    cu_seqlens: jax.Array,
    kv_cu_seqlens: jax.Array | None = None,
    *,
    tokens: int,
    kv_tokens: int | None = None,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
) -> Plan:
    """The same for `varlen_attention`, whose `q` has `tokens` tokens, and `k` has `kv_tokens`."""
    return _make_plan(locals())


def plan_mask(
    mask_mod: Callable[..., Any], batch: int, heads: int, length: int, kv_length: int
) -> Callable[..., Any]:
    """As `attn_mlir.torch.plan_mask`. The result is a function, so make it inside `jit`."""
    return surveys.plan_mask(JAX, variants.describe, _run_planner, locals(), None)


def ring_attention(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    *,
    axis_name: Hashable,
    layout: Layout,
    return_lse: bool = False,
    **options: Any,
) -> Any:
    """`attention` over sequences that an axis of `jax.shard_map` splits, passing keys in a ring.

    Arrays and results are this device's shards, which hold the tokens that `shard_positions`
    gives for `layout`. Masks apply to the whole sequence. Other keywords are `attention`'s.
    """
    return _attend_in_parallel(_attend_in_ring, locals())


def all_to_all_attention(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    *,
    axis_name: Hashable,
    layout: Layout,
    return_lse: bool = False,
    **options: Any,
) -> Any:
    """As `ring_attention`, but devices trade tokens for heads.

    The number of devices must divide q's heads.
    """
    return _attend_in_parallel(_attend_all_to_all, locals())


def fp8_attention(q: jax.Array, k: jax.Array, v: jax.Array, **options: Any) -> jax.Array:
    """As `attn_mlir.torch.fp8_attention`: 16-bit arrays, FP8 products, and no scales to manage."""
    spec, arrays = contract.check_call(JAX, contract.HALVES, {"q": q, "k": k, "v": v}, options)
    spec = spec._replace(result_dtype=q.dtype.name)
    out: jax.Array = gradients.attend(quantization.run, spec, arrays)["out"]
    return out


def fp8_attention_forward(
    q: jax.Array,
    k: jax.Array,
    v: jax.Array,
    fp8_params: Mapping[str, Any],
    *,
    out_dtype: Any = None,
    **options: Any,
) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    """As `attn_mlir.torch.fp8_attention_forward`: `out`, `lse`, `amax_s` and `amax_o`.

    It is differentiable as JAX's cuDNN attention is, and takes the same `fp8_params`: the
    cotangents of their entries `amax_dQ`, `amax_dK`, `amax_dV` and `amax_dP` are those amaxes.
    """
    spec, arrays = contract.check_forward(JAX, locals(), _as_dtype(out_dtype))
    contract.list_scales(JAX, fp8_params, is_backward=False)
    results = fp8.attend_scaled(spec, arrays, dict(fp8_params))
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
    **options: Any,
) -> tuple[Any, ...]:
    """As `attn_mlir.torch.fp8_attention_backward`: three gradients, then four amaxes."""
    spec, arrays = contract.check_backward(JAX, locals(), _as_dtype(grad_dtype))
    results = fp8.run(spec, arrays, fp8_params)
    return *(results.get(f"d{name}") for name in "qkv"), *results["amaxes"]
