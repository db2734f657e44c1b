"""Ring attention on `torch.distributed`.

At step s, each rank runs its queries on the keys of the rank s places before it, while the next
step's keys arrive. Keys come straight from their owner, and their gradients go straight back, so
what no query sees is never sent.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.distributed as dist
from torch import Tensor

from attn_mlir import _ring, _torch_custom, _torch_group, _torch_shards
from attn_mlir._arguments import Options
from attn_mlir._ring import Block, Layout, Shard
from attn_mlir._torch_custom import Extras
from attn_mlir._torch_group import Check, Group
from attn_mlir._torch_ops import Call
from attn_mlir._torch_shards import Axis

Arrival = Callable[[], Sequence[Tensor]]
"""Waits for the tensors of a transfer, and returns them."""
Transfer = Callable[[Sequence[Tensor], int, Sequence[Tensor], int], Arrival]
"""Starts to send some tensors to one rank, and to fill others from another."""

IdBounds = list[list[list[tuple[int, int]]]]
"""The least and the greatest id, by rank, chunk and row of the batch."""

_TRAVELLERS = ("k", "v", "kv_segment_ids")


class Step(NamedTuple):
    blocks: list[Block]
    source: int
    taken: slice
    """The source's keys that the blocks need."""
    destination: int
    given: slice
    """This rank's keys that the destination needs."""


def transfer(
    processes: "dist.ProcessGroup | None",
    sent: Sequence[Tensor],
    destination: int,
    filled: Sequence[Tensor],
    source: int,
) -> Arrival:
    # gloo sends only from the host's memory.
    on_host = "cuda:gloo" in dist.get_backend_config(processes)
    outgoing = [t.cpu() if on_host else t for t in sent]
    incoming = [torch.empty_like(t, device="cpu") if on_host and t.is_cuda else t for t in filled]
    operations = [
        dist.P2POp(start, _torch_group.as_bytes(tensor), group=processes, group_peer=peer)
        for start, tensors, peer in (
            (dist.isend, outgoing, destination),
            (dist.irecv, incoming, source),
        )
        for tensor in tensors
        if tensor.numel()
    ]
    requests = dist.batch_isend_irecv(operations) if operations else []

    def wait() -> Sequence[Tensor]:
        for request in requests:
            request.wait()
        # Until now, they have kept the copies that are being sent alive.
        operations.clear()
        return [new.to(old.device) for new, old in zip(incoming, filled, strict=True)]

    return wait


def bound_ids(ids: Tensor, shard: Shard) -> Tensor:
    """[chunk, batch, 2]. A row with nothing but padding has its least id above its greatest."""
    limits = torch.iinfo(torch.int64)
    bounds = []
    for chunk in shard:
        # One more column makes the reductions valid on an empty chunk.
        values = torch.nn.functional.pad(ids[:, chunk.local].long(), (0, 1))
        hidden = values < 0 if ids.dtype.is_signed else torch.zeros_like(values, dtype=torch.bool)
        hidden[:, -1] = True
        least = values.masked_fill(hidden, limits.max).amin(1)
        bounds.append(torch.stack([least, values.masked_fill(hidden, limits.min).amax(1)], 1))
    return torch.stack(bounds)


def plan_steps(call: Call, group: Group, bounds: Sequence[IdBounds] | None) -> list[Step]:
    """`bounds` are those of the queries' ids and of the keys', if there are ids."""
    options = Options(call.causal, call.left, call.right, call.bottom_right)
    band = _ring.Band.of(options, _ring.count_tokens(group.queries), _ring.count_tokens(group.keys))

    def find_blocks(rank: int, source: int) -> list[Block]:
        blocks = []
        chunks = itertools.product(enumerate(group.queries[rank]), enumerate(group.keys[source]))
        for (m, queries), (n, keys) in chunks:
            rows = zip(bounds[0][rank][m], bounds[1][source][n], strict=True) if bounds else ()
            may_meet = not bounds or any(max(a[0], b[0]) <= min(a[1], b[1]) for a, b in rows)
            if may_meet and (block := band.trim(queries, keys)):
                blocks.append(block)
        return blocks

    def span(blocks: list[Block]) -> slice:
        parts = [block.keys.local for block in blocks] or [slice(0, 0)]
        return slice(min(part.start for part in parts), max(part.stop for part in parts))

    steps = []
    for step in range(group.size):
        source = _ring.source(group.rank, step, group.size)
        destination = _ring.destination(group.rank, step, group.size)
        blocks, given = find_blocks(group.rank, source), find_blocks(destination, group.rank)
        steps.append(Step(blocks, source, span(blocks), destination, span(given)))
    return steps


def _like(tensor: Tensor, keys: slice) -> Tensor:
    return tensor.new_empty((tensor.shape[0], keys.stop - keys.start, *tensor.shape[2:]))


def _merge(out: Tensor, lse: Tensor, part_out: Tensor, part_lse: Tensor) -> None:
    """Adds a part to the first pair, in place. Rows that are empty in both stay so."""
    lead = (part_lse - lse).nan_to_num_(0).transpose(1, 2)[..., None]
    out.mul_((-lead).sigmoid()).addcmul_(part_out, lead.sigmoid())
    lse.copy_(torch.logaddexp(lse, part_lse))


class Ring(NamedTuple):
    """One rank's part in a call."""

    rank: int
    steps: list[Step]
    first_diagonal: int
    transfer: Transfer

    def _pass(self, step: Step, sent: list[Tensor], filled: list[Tensor], back: bool) -> Arrival:
        if step.source == self.rank:
            return lambda: sent
        to, origin = (step.source, step.destination) if back else (step.destination, step.source)
        return self.transfer(sent, to, filled, origin)

    def _visit(self, call: Call) -> Iterator[tuple[Step, Call]]:
        """Each step, and the call with that step's keys. The next step's are on their way."""
        own = {name: t for name in _TRAVELLERS if (t := getattr(call, name)) is not None}

        def fetch(step: Step) -> Arrival | None:
            if not step.blocks and step.given.start == step.given.stop:
                return None
            sent = [tensor[:, step.given] for tensor in own.values()]
            return self._pass(step, sent, [_like(t, step.taken) for t in own.values()], back=False)

        # Messages are matched by their order, so an idle step must not bring a later one forward.
        arrivals = map(fetch, self.steps)
        upcoming = next(arrivals)
        for step in self.steps:
            keys: dict[str, Any] = dict(zip(own, upcoming(), strict=True)) if upcoming else {}
            upcoming = next(arrivals, None)
            if keys:
                yield step, call._replace(**keys)

    def _narrow(
        self, call: Call, extras: Extras | None, step: Step, block: Block
    ) -> tuple[tuple[Call, Extras | None], slice, slice]:
        """The block's call, its queries, and its keys among those that the step took."""
        queries, keys = block.queries.local, block.keys.local
        keys = slice(keys.start - step.taken.start, keys.stop - step.taken.start)
        parts: dict[Axis, slice] = {"queries": queries, "keys": keys}
        tensors: dict[str, Any] = {
            name: tensor[_torch_shards.index(axes, parts)]
            for name, tensor, axes in _torch_shards.tensors(call)
        }
        starts: dict[Axis, int] = {
            "queries": block.queries.positions.start,
            "keys": block.keys.positions.start,
        }
        part = _torch_shards.place(call._replace(**tensors), extras, starts, self.first_diagonal)
        return part, queries, keys

    def forward(self, call: Call, extras: Extras | None) -> tuple[Tensor, Tensor]:
        batch, length, heads, _ = call.q.shape
        out = call.q.new_zeros((batch, length, heads, call.v.shape[3]), dtype=torch.float32)
        lse = out.new_full((batch, heads, length), -math.inf)
        for step, visiting in self._visit(call):
            for block in step.blocks:
                part, rows, _ = self._narrow(visiting, extras, step, block)
                _merge(out[:, rows], lse[:, :, rows], *_torch_custom.forward(*part))
        return out.to(call.q.dtype), lse

    def backward(
        self,
        call: Call,
        extras: Extras | None,
        out: Tensor,
        lse: Tensor,
        dout: Tensor,
        dlse: Tensor | None,
        names: Sequence[str],
    ) -> dict[str, Tensor]:
        """The gradients of the named operands. With the whole row's `out` and `lse`, each block
        gives its share of them."""
        operands = call._asdict() | (extras.arrays if extras else {})
        sums = {name: torch.zeros_like(operands[name], dtype=torch.float32) for name in names}
        returned = [name for name in names if name in _TRAVELLERS]

        def collect(step: Step, arrival: Arrival) -> None:
            for name, share in zip(returned, arrival(), strict=True):
                sums[name][:, step.given] += share

        finish_last_step: Callable[[], None] = lambda: None  # noqa: E731
        for step, visiting in self._visit(call):
            shares = {n: torch.zeros_like(getattr(visiting, n)) for n in returned}
            for block in step.blocks:
                part, rows, keys = self._narrow(visiting, extras, step, block)
                seed = None if dlse is None else dlse[:, :, rows]
                saved = out[:, rows], lse[:, :, rows], dout[:, rows], seed
                for name, gradient in _torch_custom.backward(*part, saved, names).items():
                    if name in shares:
                        shares[name][:, keys] += gradient
                    else:
                        (sums[name][:, rows] if name == "q" else sums[name]).add_(gradient)
            finish_last_step()
            filled = [_like(share, step.given) for share in shares.values()]
            arrival = self._pass(step, list(shares.values()), filled, back=True)
            finish_last_step = partial(collect, step, arrival)
        finish_last_step()
        return {name: total.to(operands[name].dtype) for name, total in sums.items()}


class _RingAttention(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, ring: Ring, call: Call, extras: Extras | None, *tensors: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Autograd sees no tensor in a tuple, so `tensors` repeats those of the two before it."""
        out, lse = ring.forward(call, extras)
        ctx.save_for_backward(out, lse, *tensors)
        ctx.ring, ctx.names = ring, list(_tensors_of(call, extras))
        ctx.options = {n: value for n, value in call._asdict().items() if n not in ctx.names}
        ctx.custom = extras and extras.custom
        ctx.set_materialize_grads(False)
        return out, lse

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("attn_mlir's attention has no second derivative")
        out, lse, *saved = ctx.saved_tensors
        tensors = dict(zip(ctx.names, saved, strict=True))
        call = Call(**ctx.options, **{n: tensors.pop(n) for n in ctx.names if n in Call._fields})
        extras = ctx.custom and Extras(ctx.custom, tensors)
        dout = torch.zeros_like(out) if grads[0] is None else grads[0]
        names = list(itertools.compress(ctx.names, ctx.needs_input_grad[3:]))
        gradients = ctx.ring.backward(call, extras, out, lse, dout, grads[1], names)
        return None, None, None, *(gradients.get(name) for name in ctx.names)


def _tensors_of(call: Call, extras: Extras | None) -> dict[str, Tensor]:
    named = *_torch_shards.tensors(call), *_torch_shards.arrays(extras)
    return {name: tensor for name, tensor, _ in named}


def _without_sinks(extras: Extras | None) -> Extras | None:
    if extras is None:
        return None
    return extras._replace(arrays={n: t for n, t in extras.arrays.items() if n != "sinks"})


def _add_sinks(out: Tensor, lse: Tensor, sinks: Tensor) -> tuple[Tensor, Tensor]:
    """Merges in one more part, whose value is zero."""
    is_empty, sinks = lse == -math.inf, sinks.float()[:, None]
    # What is -inf gets no gradient.
    lse, sinks = lse.masked_fill(is_empty, 0), sinks.masked_fill(sinks == -math.inf, -math.inf)
    kept = (lse - sinks).sigmoid().transpose(1, 2)[..., None]
    return (out * kept).to(out.dtype), torch.where(is_empty, sinks, torch.logaddexp(lse, sinks))


def _compile(call: Call, extras: Extras | None) -> tuple[Call, Extras | None]:
    """A rank that only holds padding runs no kernel, so this is where it learns of a refusal."""
    call = _torch_shards.separate_ids(call)
    empty: dict[str, Any] = {
        name: tensor[:0] for name, tensor, axes in _torch_shards.tensors(call) if "batch" in axes
    }
    starts: dict[Axis, int] = {"queries": 0, "keys": 0}
    with torch.no_grad():
        _torch_custom.forward(
            *_torch_shards.place(call._replace(**empty), _without_sinks(extras), starts, 0)
        )
    return call, extras


def attend(
    check: Check, layout: Layout, processes: "dist.ProcessGroup | None"
) -> tuple[Tensor, Tensor]:
    call, extras, group = _torch_group.agree(
        lambda: _compile(*check()), layout, processes, method="ring"
    )
    bounds = None
    if call.segment_ids is not None and call.kv_segment_ids is not None:
        own = [
            bound_ids(call.segment_ids, group.queries[group.rank]),
            bound_ids(call.kv_segment_ids, group.keys[group.rank]),
        ]
        bounds = _torch_group.gather(torch.stack(own), processes).transpose(0, 1).tolist()
    lengths = _ring.count_tokens(group.queries), _ring.count_tokens(group.keys)
    ring = Ring(
        group.rank,
        plan_steps(call, group, bounds),
        _torch_shards.diagonal(call, *lengths),
        partial(transfer, processes),
    )
    sinks, extras = extras.arrays.get("sinks") if extras else None, _without_sinks(extras)
    out, lse = _RingAttention.apply(ring, call, extras, *_tensors_of(call, extras).values())
    return (out, lse) if sinks is None else _add_sinks(out, lse, sinks)
