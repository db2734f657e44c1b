"""Splits a call over the devices of a mesh.

One layout places every operand, from the compiler's table of which array has which axis, so ids
cannot part from their tensors. A device always gets whole sequences, of some batch entries and
some heads.
"""

import itertools
import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.experimental.custom_partitioning import custom_partitioning
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jax.sharding import NamedSharding, PartitionSpec

from attn_mlir.core import shards
from attn_mlir.core.spec import Arrays, Interface, Spec
from attn_mlir.jax import batching, kernels
from attn_mlir.jax.batching import Mapped
from attn_mlir.jax.framework import JAX

MeshAxes = tuple[Any, ...]

_NEEDS_MESH = "attention on several devices needs arrays with a NamedSharding"
# What programs usually call the mesh axes that split the batch, and those that split the heads.
_BATCH_NAMES = ("batch", "data", "dp", "fsdp", "replica")
_HEAD_NAMES = ("heads", "model", "mp", "tensor", "tp")


def _mesh_axes(entry: Any) -> MeshAxes:
    return () if entry is None else entry if isinstance(entry, tuple) else (entry,)


def _has_tokens(axes: tuple[Any, ...]) -> bool:
    return "queries" in axes or "keys" in axes or "queries_and_keys" in axes


class _Layout(NamedTuple):
    interface: Interface
    splits: Mapping[Any, MeshAxes]
    """The mesh axes that split each of attention's axes."""

    def partition(self, names: Iterable[str]) -> dict[str, Any]:
        axes = self.interface.axes
        return {n: PartitionSpec(*(self.splits.get(a) or None for a in axes[n])) for n in names}

    def shardings(self, mesh: Any, names: Iterable[str]) -> dict[str, NamedSharding]:
        return {name: NamedSharding(mesh, spec) for name, spec in self.partition(names).items()}


def _lay_out(call: Mapped, mesh: Any, arrays: Arrays, shardings: Mapping[str, Any]) -> _Layout:
    """Keeps the batch and head splits in `shardings`, where q has the first say, and ids the last.

    A mesh axis that splits anything else moves to the heads or the batch, if it divides them.
    """
    interface = call.describe(arrays)
    axes = interface.axes
    sizes = dict(zip(axes["q"], arrays["q"].shape, strict=True))
    splits: dict[Any, MeshAxes] = dict.fromkeys(("heads", *axes["q"][:-3]), ())
    if "scales" in arrays or call.spec.quantizes:
        # A sum over devices that share a KV head would round FP8 twice.
        sizes["heads"] = arrays["k"].shape[-2]

    def divides(mesh_axes: MeshAxes, size: int) -> bool:
        return size % math.prod(mesh.shape[axis] for axis in mesh_axes) == 0

    def place(mesh_axis: Any, axis: Any) -> None:
        is_free = mesh_axis not in itertools.chain(*splits.values())
        if is_free and axis in splits and divides((*splits[axis], mesh_axis), sizes[axis]):
            splits[axis] += (mesh_axis,)

    given = [
        (mesh_axis, "heads" if axis == "kv_heads" else axis)
        for name in sorted(shardings, key=lambda n: (n != "q", n != "dq", -len(axes[n])))
        if _has_tokens(axes[name])
        for axis, entry in zip(axes[name], shardings[name].spec, strict=False)
        for mesh_axis in _mesh_axes(entry)
    ]
    for mesh_axis, axis in given:
        place(mesh_axis, axis)
    for (mesh_axis, _), axis in itertools.product(given, list(splits)):
        place(mesh_axis, axis)

    kv_splits = splits["heads"]
    while not divides(kv_splits, arrays["k"].shape[-2]):
        kv_splits = kv_splits[:-1]
    return _Layout(interface, splits | {"kv_heads": kv_splits})


def kv_heads_of(part: Any, parts: int, heads: int, kv_heads: int) -> jax.Array:
    """The KV heads for one of equal parts of the query heads, repeated so that groups are equal."""
    local, group = heads // parts, heads // kv_heads
    query_heads: jax.Array = part * local + jnp.arange(0, local, math.gcd(local, group))
    return query_heads // group


def _run_heads(call: Mapped, layout: _Layout, arrays: Arrays) -> Arrays:
    # The mesh axes that split query heads, but find too few KV heads to split.
    sharers = layout.splits["heads"][len(layout.splits["kv_heads"]) :]
    if not sharers:
        return _run_locally(call, arrays)
    parts = jax.lax.axis_size(sharers)
    heads, kv_heads = arrays["q"].shape[-2] * parts, arrays["k"].shape[-2]
    taken = kv_heads_of(jax.lax.axis_index(sharers), parts, heads, kv_heads)
    of_keys = [name for name in ("k", "v", "tk", "tv") if name in arrays]
    results = _run_locally(call, arrays | {name: arrays[name][..., taken, :] for name in of_keys})
    for name in "kv":
        if f"d{name}" in results:
            part = results[f"d{name}"].astype(jnp.float32)
            spread = jnp.zeros(arrays[name].shape, part.dtype).at[..., taken, :].add(part)
            results[f"d{name}"] = jax.lax.psum(spread, sharers).astype(arrays[name].dtype)
    return results


def _run_shard(call: Mapped, layout: _Layout, arrays: Arrays) -> Arrays:
    interface, splits = layout
    starts = {
        axis: jax.lax.axis_index(splits[axis]) * arrays["q"].shape[dim]
        for axis, dim in (("batch", -4), ("heads", -2))
        if splits[axis] and axis in interface.indices
    }
    _, arrays = shards.place(JAX, interface, call.spec, arrays, starts)
    results = _run_heads(call, layout, arrays)
    for name, axes in ((name, interface.axes[name]) for name in interface.results):
        if not _has_tokens(axes):
            absent = sum((splits[a] for a in splits if a not in (*axes, "kv_heads")), ())
            combine: Any = jax.lax.pmax if name == "amaxes" else jax.lax.psum
            total = combine(results[name].astype(jnp.float32), absent)
            results[name] = total.astype(results[name].dtype)
    return results


def _partition(call: Mapped, mesh: Any, operands: Any, results: Any) -> Any:
    """XLA's question, once it has chosen the shardings around the call."""
    (arrays,) = operands
    if mesh.empty:
        raise ValueError(_NEEDS_MESH)
    layout = _lay_out(call, mesh, arrays, {n: a.sharding for n, a in (arrays | results).items()})
    run_shard = partial(_run_shard, call, layout)
    return mesh, run_shard, layout.shardings(mesh, results), (layout.shardings(mesh, arrays),)


def _run_as_xla_splits(call: Mapped, arrays: Arrays) -> Arrays:
    interface = call.describe(arrays)
    heads, kv_heads = arrays["q"].shape[-2], arrays["k"].shape[-2]
    factors: dict[str, str] = {}
    sizes: dict[str, int] = {}
    if heads == kv_heads:
        factors["heads"] = "kv_heads"
    elif heads > kv_heads > 1:
        factors["heads"], sizes["group"] = "(kv_heads group)", heads // kv_heads

    def spell(name: str) -> str:
        axes = enumerate(interface.axes[name])
        return " ".join(factors.get(a, a) if isinstance(a, str) else f"{name}_{n}" for n, a in axes)

    rule = " -> ".join(", ".join(map(spell, sorted(n))) for n in (arrays, interface.results))
    partitioned: Any = custom_partitioning(lambda arrays: call.run(arrays))
    partitioned.def_partition(partial(_partition, call), sharding_rule=rule, **sizes)
    results: Arrays = partitioned(arrays)
    return results


def _guess_sharding(mesh: Any, rank: int) -> NamedSharding:
    """Of q. An axis without a telling name splits the batch, unless it is the last of several."""
    axes = [axis for axis in mesh.axis_names if mesh.shape[axis] > 1]
    heads = [axis for axis in axes if axis in _HEAD_NAMES]
    if not heads and len(axes) > 1 and axes[-1] not in _BATCH_NAMES:
        heads = axes[-1:]
    first, last = (tuple(a for a in mesh.auto_axes if (a in heads) == x) for x in (False, True))
    return NamedSharding(mesh, PartitionSpec(first, *[None] * (rank - 3), last))


def _run_as_mesh_suggests(call: Mapped, mesh: Any, arrays: Arrays) -> Arrays:
    layout = _lay_out(call, mesh, arrays, {"q": _guess_sharding(mesh, arrays["q"].ndim)})
    results: Arrays = jax.shard_map(
        partial(_run_shard, call, layout),
        mesh=mesh,
        axis_names=set(mesh.auto_axes),
        in_specs=(layout.partition(arrays),),
        out_specs=layout.partition(layout.interface.results),
    )(arrays)
    return results


def _find_mesh(types: Iterable[Any]) -> Any:
    meshes = (type_.sharding.mesh for type_ in types)
    return next((mesh for mesh in meshes if not mesh.empty), jax.sharding.get_abstract_mesh())


def _infer_types(*types: Any, call: Mapped, names: tuple[str, ...]) -> list[Any]:
    arrays = dict(zip(names, types, strict=True))
    return kernels.infer_types(call.describe(arrays), arrays)


def _lower_on_mesh(context: Any, *operands: Any, call: Mapped, names: tuple[str, ...]) -> Any:
    program, mesh = context.module_context.axis_context, _find_mesh(context.avals_in)
    if mesh.empty and getattr(program, "num_devices", 1) > 1:
        mesh = program.abstract_mesh
    if mesh is None:
        raise ValueError(_NEEDS_MESH)

    def run(*values: jax.Array) -> list[jax.Array]:
        arrays = dict(zip(names, values, strict=True))
        results = _run_as_mesh_suggests(call, mesh, arrays) if mesh.auto_axes else call.run(arrays)
        return [results[name] for name in call.describe(arrays).results]

    return mlir.lower_fun(run)(context, *operands)


# If only the `jit` has shardings, its mesh is not known until it is lowered.
_on_mesh = Primitive("attn_mlir_on_mesh")
_on_mesh.multiple_results = True
_on_mesh.def_abstract_eval(_infer_types)
mlir.register_lowering(_on_mesh, _lower_on_mesh)


def _run_on_auto_axes(call: Mapped, arrays: Arrays) -> Arrays:
    """A TPU's compiler neither asks how to split a custom call, nor splits one itself."""

    def run_on_mesh(arrays: Arrays) -> Arrays:
        results = _on_mesh.bind(*arrays.values(), call=call, names=tuple(arrays))
        return dict(zip(call.describe(arrays).results, results, strict=True))

    mesh = _find_mesh(map(jax.typeof, arrays.values()))
    # Nor can a mesh without devices have a partitioner.
    if not mesh.empty and getattr(mesh.abstract_device, "platform", "tpu") == "tpu":
        return run_on_mesh(arrays)
    # JAX gives a partitioner no mesh inside a `shard_map`, so XLA gathers what is still split.
    default = call.run if mesh.manual_axes else partial(_run_as_xla_splits, call)
    results: Arrays = jax.lax.platform_dependent(arrays, tpu=run_on_mesh, default=default)
    return results


def _run_locally(call: Mapped, arrays: Arrays) -> Arrays:
    """Inside a `shard_map`, which may have left some axes to XLA."""
    mesh = jax.sharding.get_abstract_mesh()
    is_split = mesh.manual_axes and mesh.auto_axes
    return _run_on_auto_axes(call, arrays) if is_split else call.run(arrays)


def _place_results(call: Mapped, mesh: Any, arrays: Arrays) -> dict[str, NamedSharding]:
    """On explicit axes, results lie as q does, plans as ids, and FP8's scales as k.

    Gradients and FP8 copies lie as their operands.
    """
    interface = call.describe(arrays)
    specs = {f"d{name}": jax.typeof(array).sharding.spec for name, array in arrays.items()}
    specs |= {f"rounded_{name}": specs[f"d{name}"] for name in arrays}
    first = "k" if call.spec.quantizes else "q"
    first = "segment_ids" if call.spec.plans and "segment_ids" in arrays else first
    layout = _Layout(interface, dict(zip(interface.axes[first], specs[f"d{first}"], strict=False)))
    specs = layout.partition(interface.results) | specs
    return {name: NamedSharding(mesh, specs[name]) for name in interface.results}


def _run_on_explicit_axes(call: Mapped, mesh: Any, arrays: Arrays) -> Arrays:
    layout = _lay_out(call, mesh, arrays, {n: jax.typeof(a).sharding for n, a in arrays.items()})
    run_shards = jax.shard_map(
        partial(_run_shard, call, layout),
        mesh=mesh,
        # The default is every axis but those that a `vmap` has taken.
        axis_names=set(mesh.explicit_axes if mesh.manual_axes else ()),
        in_specs=(layout.partition(arrays),),
        out_specs=layout.partition(layout.interface.results),
    )
    results = run_shards(jax.sharding.reshard(arrays, layout.shardings(mesh, arrays)))
    placed: Arrays = jax.sharding.reshard(results, _place_results(call, mesh, arrays))
    return placed


def _run_mapped(call: Mapped, arrays: Arrays) -> Arrays:
    shardings = [jax.typeof(array).sharding for array in arrays.values()]
    mesh = _find_mesh(map(jax.typeof, arrays.values()))
    if not mesh.explicit_axes:
        return (_run_locally if mesh.manual_axes else _run_on_auto_axes)(call, arrays)
    # Inside a `shard_map`, auto axes would lose their partitioner, and a `vmap`'s cannot be.
    mapped = arrays["q"].ndim - 4
    has_other_axes = mesh.auto_axes or any(any(tuple(s.spec)[:mapped]) for s in shardings)
    if mesh.manual_axes or not has_other_axes:
        return _run_on_explicit_axes(call, mesh, arrays)
    wanted = _place_results(call, mesh, arrays)
    run_as_auto = jax.sharding.auto_axes(partial(_run_on_auto_axes, call), out_sharding=wanted)
    results: Arrays = run_as_auto(arrays)
    return results


def run(spec: Spec, arrays: Arrays) -> Arrays:
    """Either direction, under any `vmap` and any sharding."""
    return batching.run(_run_mapped, Mapped(spec), arrays)
