"""Context parallelism by an exchange: each device gets whole sequences of some of the heads."""

import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from attn_mlir import _custom, _jax_kernels, _jax_ops, _jax_sharding, _ring
from attn_mlir._jax_kernels import AXES, Arrays, Call


def _permute(array: jax.Array, axis: int, sizes: Sequence[int], order: Sequence[int]) -> jax.Array:
    """Unlike a gather, this has a gradient that only copies."""
    parts = lax.split(array, sizes, axis)
    return jnp.concatenate([parts[number] for number in order], axis)


def _chunks(length: int, ranks: int, layout: _ring.Layout) -> tuple[list[int], list[int]]:
    """The chunks' sizes in the order of the ranks, and their numbers in that of the sequence."""
    runs = [chunk.positions for shard in _ring.deal(length, ranks, layout) for chunk in shard]
    return list(map(len, runs)), sorted(range(len(runs)), key=lambda number: runs[number].start)


def attend(axis_name: Any, layout: _ring.Layout, call: Call, operands: Arrays) -> Arrays:
    ranks = lax.axis_size(axis_name)
    heads, kv_heads = operands["q"].shape[2], operands["k"].shape[2]
    if heads % ranks:
        raise ValueError(
            f"q has {heads} heads, but must have a multiple of the {ranks} devices;"
            " ring_attention takes any number"
        )
    copies = ranks // math.gcd(ranks, kv_heads)
    operands = operands | {name: jnp.repeat(operands[name], copies, axis=2) for name in "kv"}

    def gather(array: jax.Array) -> jax.Array:
        if array.ndim == 2:
            array = lax.all_gather(array, axis_name, axis=1, tiled=True)
        else:
            array = lax.all_to_all(array, axis_name, split_axis=2, concat_axis=1, tiled=True)
        return _permute(array, 1, *_chunks(array.shape[1], ranks, layout))

    def scatter(name: str, array: jax.Array) -> jax.Array:
        token_axis, head_axis = (1 + AXES[name].index(axis) for axis in ("queries", "heads"))
        sizes, order = _chunks(array.shape[token_axis], ranks, layout)
        inverse = sorted(range(len(order)), key=order.__getitem__)
        array = _permute(array, token_axis, [sizes[number] for number in order], inverse)
        local: jax.Array = lax.all_to_all(array, axis_name, token_axis, head_axis, tiled=True)
        return local

    own_heads = heads // ranks
    first_head = lax.axis_index(axis_name) * own_heads

    def take_heads(name: str, array: jax.Array) -> jax.Array:
        axes = _custom.axes_of(name, array.shape)
        if "heads" not in axes:
            return array
        return lax.dynamic_slice_in_dim(array, first_head, own_heads, axes.index("heads"))

    local = {n: gather(a) if n in AXES else take_heads(n, a) for n, a in operands.items()}
    placed = _jax_kernels.place(call, local, {"heads": first_head})
    results = _jax_ops.attend(_jax_sharding.run, *placed)
    return {name: scatter(name, array) for name, array in results.items()}
