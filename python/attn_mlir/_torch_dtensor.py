"""Attention on DTensors.

Each dimension of the mesh splits one axis of the call, or none. Every tensor that carries the
axis is brought to that split, whatever its placement was, so ids cannot part from their tokens.
"""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from attn_mlir import _torch_custom, _torch_shards
from attn_mlir._torch_custom import Extras
from attn_mlir._torch_ops import Call
from attn_mlir._torch_shards import Axes, Axis

Splits = Sequence[Axis | None]


def _find_mesh(call: Call, extras: Extras | None) -> DeviceMesh:
    tensors = *_torch_shards.tensors(call), *_torch_shards.arrays(extras)
    meshes = [(name, t.device_mesh) for name, t, _ in tensors if isinstance(t, DTensor)]
    first, mesh = meshes[0]
    for name, other in meshes:
        if other != mesh:
            raise ValueError(f"{name} is on {other}, but must be on {first}'s mesh, {mesh}")
    return mesh


def _choose_split(call: Call, mesh_dim: int) -> Axis | None:
    """Follows q, or else k. Keys that are split along their length are gathered."""
    # Offsets count from the first token of the whole tensor.
    queries: Axis | None = "queries" if call.offsets is None else None
    choices: tuple[tuple[Tensor, Axes], ...] = (
        (call.q, ("batch", queries, "heads", None)),
        (call.k, ("batch", None, "heads", None)),
    )
    for tensor, axes in choices:
        placement = tensor.placements[mesh_dim] if isinstance(tensor, DTensor) else None
        if type(placement) is Shard and axes[placement.dim] is not None:
            return axes[placement.dim]
    return None


def _own_range(mesh: DeviceMesh, splits: Splits, axis: Axis, size: int) -> tuple[int, int]:
    """This rank's part of an axis. DTensor splits as `torch.chunk` does, one mesh dimension after
    another."""
    start, stop = 0, size
    for mesh_dim, split in enumerate(splits):
        if split == axis:
            step = (stop - start + mesh.size(mesh_dim) - 1) // mesh.size(mesh_dim)
            start = min(start + step * mesh.get_local_rank(mesh_dim), stop)
            stop = min(start + step, stop)
    return start, stop


def _placements(splits: Splits, axes: Axes, if_absent: Placement) -> list[Placement]:
    """`if_absent` is for mesh dimensions that split an axis which the tensor lacks."""
    return [
        Replicate() if split is None else Shard(axes.index(split)) if split in axes else if_absent
        for split in splits
    ]


def _to_local(tensor: Tensor, mesh: DeviceMesh, splits: Splits, axes: Axes) -> Tensor:
    if not isinstance(tensor, DTensor):
        tensor = DTensor.from_local(tensor, mesh, [Replicate()] * mesh.ndim, run_check=False)
    placed = tensor.redistribute(mesh, _placements(splits, axes, Replicate()))
    return placed.to_local(grad_placements=_placements(splits, axes, Partial()))


def _from_local(
    tensor: Tensor, mesh: DeviceMesh, splits: Splits, axes: Axes, shape: Sequence[int]
) -> Tensor:
    stride = tuple(math.prod(shape[dim + 1 :]) for dim in range(len(shape)))
    placements = _placements(splits, axes, Replicate())
    return DTensor.from_local(
        tensor, mesh, placements, run_check=False, shape=torch.Size(shape), stride=stride
    )


def _heads_for(kv: Tensor, start: int, stop: int, group: int) -> Tensor:
    """Of all KV heads, those that the query heads from `start` up to `stop` use."""
    first, last = start // group, (stop - 1) // group
    if first == last or (start % group == 0 and stop % group == 0):
        return kv[:, :, first : last + 1]
    return kv.index_select(2, torch.arange(start, stop, device=kv.device) // group)


def _share_seed(seed: Tensor, mesh: DeviceMesh, splits: Splits) -> Tensor:
    """Ranks that repeat each other's work must drop the same weights, however they were seeded."""
    placements = [Shard(0) if split is None else Replicate() for split in splits]
    return DTensor.from_local(seed, mesh, placements, run_check=False).full_tensor()[: len(seed)]


def _localize_extras(extras: Extras, mesh: DeviceMesh, splits: Splits) -> Extras:
    arrays = {}
    for name, tensor, axes in _torch_shards.arrays(extras):
        if name == "seed":
            arrays[name] = _share_seed(tensor, mesh, splits)
        else:
            local = _to_local(tensor, mesh, splits, axes)
            arrays[name] = _torch_custom.make_readable(local.device, name, local)
    return Extras(extras.custom, arrays)


def attend(call: Call, extras: Extras | None) -> tuple[Tensor, Tensor]:
    mesh = _find_mesh(call, extras)
    splits = [_choose_split(call, mesh_dim) for mesh_dim in range(mesh.ndim)]
    (batch, length, heads, _), (_, kv_length, kv_heads, v_dim) = call.q.shape, call.v.shape
    sizes: dict[Axis, int] = {"batch": batch, "heads": heads, "queries": length}
    owned = {a: _own_range(mesh, splits, a, size) for a, size in sizes.items() if a in splits}
    if "queries" in splits:
        call = _torch_shards.separate_ids(call)._replace(plan=None, kv_plan=None)

    head_shards = math.prod([mesh.size(d) for d, split in enumerate(splits) if split == "heads"])
    splits_kv_heads = kv_heads % head_shards == 0
    local: dict[str, Any] = {}
    for name, tensor, axes in _torch_shards.tensors(call):
        if splits_kv_heads:
            axes = tuple("heads" if axis == "kv_heads" else axis for axis in axes)
        local[name] = _to_local(tensor, mesh, splits, axes)
        if "kv_heads" in axes:
            local[name] = _heads_for(local[name], *owned["heads"], max(1, heads // kv_heads))

    starts = {axis: start for axis, (start, _) in owned.items()}
    first_diagonal = _torch_shards.diagonal(call, length, kv_length)
    if extras is not None:
        extras = _localize_extras(extras, mesh, splits)
    out, lse = _torch_custom.forward(
        *_torch_shards.place(call._replace(**local), extras, starts, first_diagonal)
    )
    return (
        _from_local(out, mesh, splits, _torch_shards.OUT, (batch, length, heads, v_dim)),
        _from_local(lse, mesh, splits, _torch_shards.LSE, (batch, heads, length)),
    )
