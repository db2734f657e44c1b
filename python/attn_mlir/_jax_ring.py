"""Ring attention inside `shard_map`: queries stay, while keys and their gradients go round.

Every device runs one program, so a step is a switch over the distinct lists of blocks that any
rank has then, and the steps between the first and the last are one loop.
"""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from attn_mlir import _custom, _jax_kernels, _jax_ops, _jax_sharding, _ring
from attn_mlir._arguments import Options
from attn_mlir._jax_kernels import AXES, Arrays, Call

_ROWS, _COLUMNS = _custom.ORIGINS["queries"], _custom.ORIGINS["keys"]
# For functions, each token's position in the whole travels as its id does.
_AXES = AXES | {_ROWS: ("queries",), _COLUMNS: ("keys",)}


class _Piece(NamedTuple):
    """A block in local terms, so that ranks with the same work have equal pieces."""

    queries: range
    keys: range
    shift: int | None
    """Where the diagonal lies; None if the band hides no pair."""


_Work = tuple[_Piece, ...]


def _localize(block: _ring.Block, band: _ring.Band, diagonal: int) -> _Piece:
    rows, columns = block.queries.positions, block.keys.positions
    cuts_low = band.lowest is not None and columns[0] < rows[-1] + band.lowest
    cuts_high = band.highest is not None and columns[-1] > rows[0] + band.highest
    queries, keys = (range(chunk.local.start, chunk.local.stop) for chunk in block)
    return _Piece(queries, keys, rows[0] + diagonal - columns[0] if cuts_low or cuts_high else None)


def _join(pieces: Sequence[_Piece], along: str) -> list[_Piece]:
    """Makes one piece of unmasked ones that lie side by side."""
    joined = list(pieces[:1])
    for piece in pieces[1:]:
        first, second = getattr(joined[-1], along), getattr(piece, along)
        is_alike = piece.shift is None and piece._replace(**{along: first}) == joined[-1]
        if is_alike and first.stop == second.start:
            union: Any = range(first.start, second.stop)
            joined[-1] = piece._replace(**{along: union})
        else:
            joined.append(piece)
    return joined


def schedule(
    options: Options,
    q_length: int,
    kv_length: int,
    ranks: int,
    layout: _ring.Layout,
    joins: bool = True,
) -> list[list[_Work]]:
    """The work at each step of each rank, given the global lengths. With `joins`, a piece's
    tokens need not be consecutive in the whole."""
    queries, keys = _ring.deal(q_length, ranks, layout), _ring.deal(kv_length, ranks, layout)
    band = _ring.Band.of(options, q_length, kv_length)
    diagonal = kv_length - q_length if options.bottom_right else 0

    def work(rank: int, step: int) -> _Work:
        blocks = _ring.blocks(queries[rank], keys[_ring.source(rank, step, ranks)], band)
        pieces = [_localize(block, band, diagonal) for block in blocks]
        return tuple(_join(_join(pieces, "keys"), "queries") if joins else pieces)

    return [[work(rank, step) for rank in range(ranks)] for step in range(ranks)]


def _find_tokens(name: str, piece: _Piece) -> tuple[range, int]:
    """The piece's tokens in the array `name`, and their axis."""
    axis = "queries" if "queries" in _AXES[name] else "keys"
    return getattr(piece, axis), _AXES[name].index(axis) - len(_AXES[name])


def _read(arrays: Arrays, piece: _Piece) -> Arrays:
    def read(array: jax.Array, tokens: range, axis: int) -> jax.Array:
        return lax.slice_in_dim(array, tokens.start, tokens.stop, axis=array.ndim + axis)

    return {n: read(a, *_find_tokens(n, piece)) if n in _AXES else a for n, a in arrays.items()}


def _write(array: jax.Array, part: jax.Array, tokens: range, axis: int) -> jax.Array:
    return lax.dynamic_update_slice_in_dim(array, part, tokens.start, array.ndim + axis)


def _run_piece(call: Call, operands: Arrays, piece: _Piece) -> Arrays:
    options = call.options._replace(bottom_right=False)
    if piece.shift is None:
        options = options._replace(causal=False, left=None, right=None)
    call = call._replace(options=options, shift=piece.shift or 0)
    operands = _read(operands, piece)
    if _ROWS in operands:
        # Functions see the shift in `i` too.
        operands[_ROWS] -= call.shift
    return _jax_sharding.run(call, operands)


def _add_softmax(call: Call, operands: Arrays, sums: Arrays, piece: _Piece) -> Arrays:
    """`sums` holds each row's largest `lse` so far, and sums that are relative to it."""
    results = _run_piece(call, operands, piece)
    old = {n: a[..., piece.queries.start : piece.queries.stop, :, :] for n, a in sums.items()}
    lse = jnp.swapaxes(results["lse"], -1, -2)[..., None]
    largest = jnp.maximum(old["largest"], lse)
    base = jnp.where(jnp.isneginf(largest), 0, largest)
    old_weight, weight = jnp.exp(old["largest"] - base), jnp.exp(lse - base)
    new = {
        "largest": largest,
        "weights": old["weights"] * old_weight + weight,
        "values": old["values"] * old_weight + results["out"].astype(jnp.float32) * weight,
    }
    return {name: _write(sums[name], new[name], piece.queries, -3) for name in sums}


def _add_gradients(call: Call, operands: Arrays, sums: Arrays, piece: _Piece) -> Arrays:
    results, old = _run_piece(call, operands, piece), _read(sums, piece)
    new = {name: old[name] + results[name].astype(jnp.float32) for name in sums}
    return new | {n: _write(sums[n], new[n], *_find_tokens(n, piece)) for n in sums if n in _AXES}


def _may_meet(operands: Arrays, piece: _Piece) -> jax.Array:
    """False if, in every row of the batch, the queries' ids lie apart from the keys'."""
    ids = _read({n: operands[n] for n in ("segment_ids", "kv_segment_ids")}, piece).values()
    # Rounding keeps their order, and gives both one type.
    queries, keys = (array.astype(jnp.float32) for array in ids)
    least = (a.min(-1, where=a >= 0, initial=jnp.inf) for a in (queries, keys))
    return (jnp.maximum(*least) <= jnp.minimum(queries.max(-1), keys.max(-1))).any()


def _is_for_keys(name: str) -> bool:
    return "keys" in _AXES.get(name, ())


@dataclasses.dataclass(frozen=True)
class Ring:
    """Runs a call's forward or backward on operands whose sequences the mesh axis splits."""

    axis_name: Any
    layout: _ring.Layout

    def run(self, call: Call, operands: Arrays) -> Arrays:
        if "segment_ids" in operands:
            operands = {"kv_segment_ids": operands["segment_ids"]} | operands
        return (self._backward if call.gradients else self._forward)(call, operands)

    def _forward(self, call: Call, operands: Arrays) -> Arrays:
        q, v = operands["q"], operands["v"]
        zeros = jnp.zeros_like(q[..., :1], jnp.float32)
        values = jnp.repeat(zeros, v.shape[-1], axis=-1)
        sums = {"largest": zeros - jnp.inf, "weights": zeros, "values": values}
        sums = self._go_round(_add_softmax, call, operands, sums)
        out = sums["values"] / jnp.where(sums["weights"] == 0, 1, sums["weights"])
        lse = sums["largest"] + jnp.log(sums["weights"])
        return {"out": out.astype(q.dtype), "lse": jnp.swapaxes(lse[..., 0], -1, -2)}

    def _backward(self, call: Call, operands: Arrays) -> Arrays:
        sums = {f"d{n}": jnp.zeros_like(operands[n], jnp.float32) for n in call.gradients}
        sums = self._go_round(_add_gradients, call, operands, sums)
        return {f"d{n}": sums[f"d{n}"].astype(operands[n].dtype) for n in call.gradients}

    def _pass_on(self, arrays: Arrays) -> Arrays:
        """Those that belong to keys, as the previous rank has them."""
        ranks = lax.axis_size(self.axis_name)
        pairs = [(rank, _ring.destination(rank, 1, ranks)) for rank in range(ranks)]
        return {
            n: lax.ppermute(a, self.axis_name, pairs) for n, a in arrays.items() if _is_for_keys(n)
        }

    def _go_round(
        self, add: Callable[..., Arrays], call: Call, operands: Arrays, sums: Arrays
    ) -> Arrays:
        ranks = lax.axis_size(self.axis_name)
        lengths = (operands[name].shape[-3] * ranks for name in "qk")
        joins = _ROWS not in operands
        steps = schedule(call.options, next(lengths), next(lengths), ranks, self.layout, joins)

        def do(work: _Work, keys: Arrays, sums: Arrays) -> Arrays:
            for piece in work:
                run = partial(add, call, operands | keys, piece=piece)
                if "segment_ids" in operands:
                    sums = lax.cond(_may_meet(operands | keys, piece), run, lambda s: s, sums)
                else:
                    sums = run(sums)
            return sums

        def step(
            numbers: range, works: list[_Work], state: tuple[Arrays, Arrays], choices: Any
        ) -> tuple[tuple[Arrays, Arrays], None]:
            # Neither transfer needs this step's results, nor the reverse, so they can overlap.
            keys, sums = state
            next_keys = self._pass_on(keys) if numbers.stop < ranks else keys
            arriving = self._pass_on(sums) if numbers.start > 0 else {}
            sums = sums | {name: jnp.zeros_like(array) for name, array in arriving.items()}
            choice = choices[lax.axis_index(self.axis_name)]
            sums = lax.switch(choice, [partial(do, work) for work in works], keys, sums)
            return (next_keys, sums | {n: sums[n] + a for n, a in arriving.items()}), None

        state = {name: array for name, array in operands.items() if _is_for_keys(name)}, sums
        for numbers in filter(None, (range(1), range(1, ranks - 1), range(1, ranks)[-1:])):
            works = list(dict.fromkeys(work for number in numbers for work in steps[number]))
            choices = np.array(
                [[works.index(work) for work in steps[n]] for n in numbers], np.int32
            )
            state, _ = lax.scan(partial(step, numbers, works), state, choices)
        return state[1] | self._pass_on(state[1])


def _add_sinks(results: Arrays, sinks: jax.Array) -> Arrays:
    """Merges in one more part, whose value is zero."""
    is_empty, sinks = jnp.isneginf(results["lse"]), sinks.astype(jnp.float32)[:, None]
    # What is -inf gets no gradient.
    lse = jnp.where(is_empty, 0, results["lse"])
    sinks = jnp.where(jnp.isneginf(sinks), -jnp.inf, sinks)
    kept = jnp.swapaxes(jax.nn.sigmoid(lse - sinks), -1, -2)[..., None]
    return {
        "out": (results["out"] * kept).astype(results["out"].dtype),
        "lse": jnp.where(is_empty, sinks, jnp.logaddexp(lse, sinks)),
    }


def attend(axis_name: Any, layout: _ring.Layout, call: Call, operands: Arrays) -> Arrays:
    operands = operands | {"q": _jax_ops.vary(operands["q"], axis_name)}
    sinks = operands.pop("sinks", None)
    if _jax_kernels.sees_indices(_jax_kernels.with_arrays(call, operands)):
        ranks, rank = lax.axis_size(axis_name), lax.axis_index(axis_name)
        for name, owner in ((_ROWS, "q"), (_COLUMNS, "k")):
            positions = _ring.shard_positions(operands[owner].shape[1] * ranks, ranks, layout)
            operands[name] = jnp.asarray(np.stack(positions), jnp.int32)[rank]
    call = _jax_kernels.with_arrays(call, operands)
    results = _jax_ops.attend(Ring(axis_name, layout).run, call, operands)
    return results if sinks is None else _add_sinks(results, sinks)
