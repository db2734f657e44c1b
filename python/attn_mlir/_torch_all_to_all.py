"""Context parallelism that trades a share of the tokens for a share of the heads, and back."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from attn_mlir import _ring, _torch_custom, _torch_group, _torch_shards
from attn_mlir._ring import Layout, Shard
from attn_mlir._torch_group import Check, Group

Move = Callable[[Tensor], Tensor]


def _trade(rows: Tensor, sent: list[int], received: list[int], group: Group) -> Tensor:
    """Sends `sent[r]` rows to each rank r, and returns the `received[r]` rows of each."""
    result = rows.new_empty((sum(received), *rows.shape[1:]))
    row_bytes = math.prod(rows.shape[1:]) * rows.element_size()
    dist.all_to_all_single(
        _torch_group.as_bytes(result),
        _torch_group.as_bytes(rows),
        [count * row_bytes for count in received],
        [count * row_bytes for count in sent],
        group.processes,
    )
    return result


def _gather_tokens(group: Group, shards: list[Shard], tensor: Tensor) -> Tensor:
    """From [batch, own tokens, heads, ...] to [batch, all tokens, own heads, ...]."""
    rows = tensor.unflatten(2, (group.size, tensor.shape[2] // group.size)).transpose(0, 2)
    lengths = [_ring.count_tokens([shard]) for shard in shards]
    rows = _trade(rows.flatten(0, 1), [tensor.shape[1]] * group.size, lengths, group)
    runs = [chunk.positions for shard in shards for chunk in shard]
    pieces = zip(runs, rows.split([len(run) for run in runs]), strict=True)
    in_order = [piece for _, piece in sorted(pieces, key=lambda pair: pair[0].start)]
    return torch.cat(in_order).transpose(0, 1)


def _scatter_tokens(group: Group, shards: list[Shard], tensor: Tensor) -> Tensor:
    """The inverse of `_gather_tokens`."""
    rows = tensor.transpose(0, 1)
    runs = [chunk.positions for shard in shards for chunk in shard]
    rows = torch.cat([rows[run.start : run.stop] for run in runs])
    lengths = [_ring.count_tokens([shard]) for shard in shards]
    rows = _trade(rows, lengths, [lengths[group.rank]] * group.size, group)
    by_rank = torch.unflatten(rows, 0, (group.size, lengths[group.rank]))
    return by_rank.transpose(0, 2).flatten(2, 3)


class _Permute(torch.autograd.Function):
    """Moves several tensors in one node, so that every rank's backward moves all of them."""

    @staticmethod
    def forward(ctx: Any, there: Move, back: Move, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.moves = back, there
        moved = tuple(map(there, tensors))
        wanted = ctx.needs_input_grad[2:]
        ctx.mark_non_differentiable(*(t for t, w in zip(moved, wanted, strict=True) if not w))
        return moved

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        pairs = zip(grads, ctx.needs_input_grad[2:], strict=True)
        return None, None, *(_Permute.apply(*ctx.moves, g)[0] if w else None for g, w in pairs)


def attend(
    check: Check, layout: Layout, processes: "dist.ProcessGroup | None", with_lse: bool
) -> tuple[Tensor, ...]:
    """Returns `out`, and `lse` if it is wanted."""
    call, extras, group = _torch_group.agree(
        check, layout, processes, method="all_to_all", return_lse=with_lse
    )
    heads, kv_heads = call.q.shape[2], call.k.shape[2]
    if heads % group.size:
        raise ValueError(
            f"q has {heads} heads, but must have a multiple of the {group.size} ranks;"
            " ring_attention takes any number"
        )

    def spread(tensor: Tensor) -> Tensor:
        """Repeats a KV head that several ranks need."""
        repeats = group.size // math.gcd(kv_heads, group.size)
        return tensor if repeats == 1 else tensor.repeat_interleave(repeats, 2)

    def moves(shards: list[Shard]) -> tuple[Move, Move]:
        return partial(_gather_tokens, group, shards), partial(_scatter_tokens, group, shards)

    def gather_ids(ids: Tensor | None, shards: list[Shard]) -> Tensor | None:
        if ids is None:
            return None
        return _gather_tokens(group, shards, ids[..., None].expand(-1, -1, group.size))[..., 0]

    (q,) = _Permute.apply(*moves(group.queries), call.q)
    k, v = _Permute.apply(*moves(group.keys), spread(call.k), spread(call.v))
    call = call._replace(
        q=q,
        k=k,
        v=v,
        segment_ids=gather_ids(call.segment_ids, group.queries),
        kv_segment_ids=gather_ids(call.kv_segment_ids, group.keys),
    )
    own = slice(group.rank * q.shape[2], (group.rank + 1) * q.shape[2])
    if extras:
        arrays = _torch_shards.arrays(extras)
        parts = {name: t[_torch_shards.index(axes, {"heads": own})] for name, t, axes in arrays}
        extras = extras._replace(arrays=parts)
    out, lse = _torch_custom.forward(*_torch_shards.place(call, extras, {"heads": own.start}, 0))

    gather, scatter = moves(group.queries)
    if not with_lse:
        return tuple(_Permute.apply(scatter, gather, out))
    out, lse = _Permute.apply(scatter, gather, out, lse.transpose(1, 2))
    return out, lse.transpose(1, 2)
