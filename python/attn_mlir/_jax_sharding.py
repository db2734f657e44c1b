"""Splits a call over the devices of a mesh.

One plan places every operand, from the table of which array has which axis, so ids cannot part
from their tensors. A device always gets whole sequences, of some batch entries and some heads.
"""

import itertools
import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental.custom_partitioning import custom_partitioning
from jax.sharding import NamedSharding, PartitionSpec

from attn_mlir import _custom, _jax_kernels
from attn_mlir._jax_kernels import AXES, Arrays, Call

MeshAxes = tuple[Any, ...]


def _batch_axes(operands: Arrays) -> list[str]:
    return [f"batch{number}" for number in range(len(_jax_kernels.batch_shape(operands)))]


def _axes_of(operands: Arrays) -> dict[str, tuple[str, ...]]:
    """All axes of each operand and result. A further array's may be its own, and never split."""
    axes = {name: (*_batch_axes(operands), *own) for name, own in AXES.items()}
    for name, array in operands.items():
        if name not in AXES:
            shared = enumerate(_custom.axes_of(name, array.shape))
            own = ("batch0" if a == "batch" else a or f"{name}_{dim}" for dim, a in shared)
            axes[name] = axes[f"d{name}"] = tuple(own)
    return axes


def _mesh_axes(entry: Any) -> MeshAxes:
    return () if entry is None else entry if isinstance(entry, tuple) else (entry,)


class _Plan(NamedTuple):
    axes: Mapping[str, tuple[str, ...]]
    splits: Mapping[str, MeshAxes]
    """The mesh axes that split each of attention's axes."""

    def spec(self, name: str) -> Any:
        return PartitionSpec(*(self.splits.get(a) or None for a in self.axes[name]))

    def shardings(self, mesh: Any, names: Iterable[str]) -> dict[str, NamedSharding]:
        return {name: NamedSharding(mesh, self.spec(name)) for name in names}

    @property
    def within_groups(self) -> MeshAxes:
        """The mesh axes that split query heads, but find too few KV heads to split."""
        return self.splits["heads"][len(self.splits["kv_heads"]) :]


def _make_plan(mesh: Any, operands: Arrays, specs: Iterable[tuple[str, Any]]) -> _Plan:
    """Keeps the batch and head splits in `specs`, of which the earlier ones win.

    A mesh axis that splits anything else moves to the heads or the batch, if it divides them.
    """
    batch_axes = _batch_axes(operands)
    sizes = dict(zip((*batch_axes, *AXES["q"]), operands["q"].shape, strict=True))
    splits: dict[str, MeshAxes] = dict.fromkeys(("heads", *batch_axes), ())

    def divides(mesh_axes: MeshAxes, size: int) -> bool:
        return size % math.prod(mesh.shape[axis] for axis in mesh_axes) == 0

    def place(mesh_axis: Any, axis: str) -> None:
        is_free = mesh_axis not in itertools.chain(*splits.values())
        if is_free and axis in splits and divides((*splits[axis], mesh_axis), sizes[axis]):
            splits[axis] += (mesh_axis,)

    given = [
        (mesh_axis, "heads" if axis == "kv_heads" else axis)
        for name, spec in specs
        for axis, entry in zip((*batch_axes, *AXES[name]), spec, strict=False)
        for mesh_axis in _mesh_axes(entry)
    ]
    for mesh_axis, axis in given:
        place(mesh_axis, axis)
    for (mesh_axis, _), axis in itertools.product(given, list(splits)):
        place(mesh_axis, axis)

    kv_splits = splits["heads"]
    while not divides(kv_splits, operands["k"].shape[-2]):
        kv_splits = kv_splits[:-1]
    return _Plan(_axes_of(operands), splits | {"kv_heads": kv_splits})


def kv_heads_of(part: Any, parts: int, heads: int, kv_heads: int) -> jax.Array:
    """The KV heads for one of equal parts of the query heads, repeated so that groups are equal."""
    local, group = heads // parts, heads // kv_heads
    query_heads: jax.Array = part * local + jnp.arange(0, local, math.gcd(local, group))
    return query_heads // group


def _run_heads(call: Call, plan: _Plan, operands: Arrays) -> Arrays:
    sharers = plan.within_groups
    if not sharers:
        return _jax_kernels.run(call, operands)
    parts = jax.lax.axis_size(sharers)
    heads, kv_heads = operands["q"].shape[-2] * parts, operands["k"].shape[-2]
    taken = kv_heads_of(jax.lax.axis_index(sharers), parts, heads, kv_heads)
    results = _jax_kernels.run(call, operands | {n: operands[n][..., taken, :] for n in "kv"})
    for name in ("k", "v"):
        if name in call.gradients:
            part = results[f"d{name}"].astype(jnp.float32)
            spread = jnp.zeros(operands[name].shape, part.dtype).at[..., taken, :].add(part)
            results[f"d{name}"] = jax.lax.psum(spread, sharers).astype(operands[name].dtype)
    return results


def _run_shard(call: Call, plan: _Plan, operands: Arrays) -> Arrays:
    starts = {
        axis: jax.lax.axis_index(plan.splits[split]) * operands["q"].shape[dim]
        for axis, split, dim in (("batch", "batch0", 0), ("heads", "heads", 2))
        if plan.splits[split] and _jax_kernels.sees_indices(call)
    }
    call, operands = _jax_kernels.place(call, operands, starts)
    results = _run_heads(call, plan, operands)
    for name in sorted(results.keys() - AXES.keys()):
        absent = (plan.splits[axis] for axis in ("batch0", "heads") if axis not in plan.axes[name])
        total = jax.lax.psum(results[name].astype(jnp.float32), sum(absent, ()))
        results[name] = total.astype(results[name].dtype)
    return results


def _in_order_of_say(arrays: Mapping[str, Any]) -> list[str]:
    return [name for name in AXES if name in arrays]


def _partition(call: Call, mesh: Any, arguments: Any, results: Any) -> Any:
    """XLA's question, once it has chosen the shardings around the call."""
    (operands,) = arguments
    arrays = operands | results
    if mesh.empty:
        raise ValueError("attention on several devices needs arrays with a NamedSharding")
    plan = _make_plan(
        mesh, operands, ((n, arrays[n].sharding.spec) for n in _in_order_of_say(arrays))
    )

    run_shard = partial(_run_shard, call, plan)
    return mesh, run_shard, plan.shardings(mesh, results), (plan.shardings(mesh, operands),)


def _run_on_auto_axes(call: Call, operands: Arrays) -> Arrays:
    heads, kv_heads = operands["q"].shape[-2], operands["k"].shape[-2]
    factors: dict[str, str] = {}
    sizes: dict[str, int] = {}
    if heads == kv_heads:
        factors["heads"] = "kv_heads"
    elif heads > kv_heads > 1:
        factors["heads"], sizes["group"] = "(kv_heads group)", heads // kv_heads

    def describe(names: Iterable[str]) -> str:
        rows = (_axes_of(operands)[name] for name in sorted(names))
        return ", ".join(" ".join(factors.get(axis, axis) for axis in row) for row in rows)

    rule = f"{describe(operands)} -> {describe(_jax_kernels.result_shapes(call, operands))}"
    partitioned: Any = custom_partitioning(lambda arrays: _jax_kernels.run(call, arrays))
    partitioned.def_partition(partial(_partition, call), sharding_rule=rule, **sizes)
    results: Arrays = partitioned(operands)
    return results


def _result_shardings(call: Call, mesh: Any, operands: Arrays) -> dict[str, NamedSharding]:
    """On explicit axes, results lie as q does, and gradients as their operands do."""
    specs = {f"d{name}": jax.typeof(array).sharding.spec for name, array in operands.items()}
    *batch, queries, heads, _ = specs["dq"]
    specs["out"] = PartitionSpec(*batch, queries, heads, None)
    specs["lse"] = PartitionSpec(*batch, heads, queries)
    return {n: NamedSharding(mesh, specs[n]) for n in _jax_kernels.result_shapes(call, operands)}


def _run_on_explicit_axes(call: Call, mesh: Any, operands: Arrays) -> Arrays:
    specs = ((n, jax.typeof(operands[n]).sharding.spec) for n in _in_order_of_say(operands))
    plan = _make_plan(mesh, operands, specs)
    wanted = _result_shardings(call, mesh, operands)
    run_shards = jax.shard_map(
        partial(_run_shard, call, plan),
        mesh=mesh,
        # The default is every axis but those that a `vmap` has taken.
        axis_names=set(mesh.explicit_axes if mesh.manual_axes else ()),
        in_specs=({name: plan.spec(name) for name in operands},),
        out_specs={name: plan.spec(name) for name in wanted},
    )
    results = run_shards(jax.sharding.reshard(operands, plan.shardings(mesh, operands)))
    placed: Arrays = jax.sharding.reshard(results, wanted)
    return placed


@_jax_kernels.mappable
def run(call: Call, operands: Arrays) -> Arrays:
    shardings = [jax.typeof(array).sharding for array in operands.values()]
    mesh = next((s.mesh for s in shardings if not s.mesh.empty), jax.sharding.get_abstract_mesh())
    if not mesh.explicit_axes:
        # JAX gives a partitioner no mesh inside a `shard_map`, so XLA gathers what is still split.
        return (_jax_kernels.run if mesh.manual_axes else _run_on_auto_axes)(call, operands)
    # A `shard_map` cannot have auto axes inside it, for that reason, nor those of a `vmap`.
    mapped = len(_batch_axes(operands)) - 1
    has_other_axes = mesh.auto_axes or any(any(tuple(s.spec)[:mapped]) for s in shardings)
    if mesh.manual_axes or not has_other_axes:
        return _run_on_explicit_axes(call, mesh, operands)
    wanted = _result_shardings(call, mesh, operands)
    run_as_auto = jax.sharding.auto_axes(partial(_run_on_auto_axes, call), out_sharding=wanted)
    results: Arrays = run_as_auto(operands)
    return results
