"""Masks that are worked out once, for many calls."""

import dataclasses
import numbers
import weakref
from collections.abc import Hashable

import torch
from torch import Tensor

from attn_mlir import _arguments, _torch_ops, _torch_replay
from attn_mlir._arguments import Corner, Options, Window
from attn_mlir._torch_ops import TORCH, Call


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """A batch's masks, ready for every layer and for the backward. Its fields are private.

    It is a snapshot: later changes to the ids or offsets that it was made of do not reach it.
    """

    _indices: Tensor
    _kv_indices: Tensor | None
    _table: Tensor
    _kv_table: Tensor
    _options: Options
    _corner: Corner | None


def _make(
    indices: Tensor,
    kv_indices: Tensor | None,
    length: int,
    kv_length: int,
    options: Options,
    corner: Corner | None,
) -> Plan:
    tables = _torch_ops.plan_op(indices, kv_indices, length, kv_length, *options[:4])
    kv_indices = None if kv_indices is None else kv_indices.clone()
    return Plan(indices.clone(), kv_indices, tables[0], tables[1], options, corner)


def plan_attention(
    segment_ids: Tensor,
    kv_segment_ids: Tensor | None = None,
    *,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
) -> Plan:
    """Works out these arguments of `attention`, which then takes `plan` in their place."""
    kv_ids = segment_ids if kv_segment_ids is None else kv_segment_ids
    for name, ids in (("segment_ids", segment_ids), ("kv_segment_ids", kv_ids)):
        _arguments.check_integers(TORCH, name, ids, ("batch", "length"))
    (batch, length), (kv_batch, kv_length) = segment_ids.shape, kv_ids.shape
    if kv_batch != batch:
        raise ValueError(
            f"kv_segment_ids has batch size {kv_batch}, but must have that of segment_ids, {batch}"
        )
    options = _arguments.check_options(causal, window, corner, None)
    if corner is None and _arguments.has_diagonal(options) and length != kv_length:
        raise _arguments.missing_corner(f"{length} queries and {kv_length} keys")
    return _make(segment_ids, kv_segment_ids, length, kv_length, options, corner)


def plan_varlen_attention(
    cu_seqlens: Tensor,
    kv_cu_seqlens: Tensor | None = None,
    *,
    tokens: int,
    kv_tokens: int | None = None,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
) -> Plan:
    """The same for `varlen_attention`, whose `q` has `tokens` tokens, and `k` has `kv_tokens`."""
    kv_tokens = tokens if kv_tokens is None else kv_tokens
    for name, count in (("tokens", tokens), ("kv_tokens", kv_tokens)):
        if isinstance(count, bool) or not isinstance(count, (int, numbers.Integral, torch.SymInt)):
            raise TypeError(f"{name} is {count!r}, but must be an integer")
        if count < 0:
            raise ValueError(f"{name} is {count}, but must not be negative")
    options = _arguments.check_varlen(
        TORCH, tokens, kv_tokens, cu_seqlens, kv_cu_seqlens, causal, window, corner, None
    )
    return _make(cu_seqlens, kv_cu_seqlens, tokens, kv_tokens, options, corner)


def apply(plan: Plan, call: Call, flat: bool, **replaced: object) -> Call:
    """Gives `call` the plan's masks. `replaced` holds the arguments that must then be absent."""
    if not isinstance(plan, Plan):
        raise TypeError(f"plan is a {type(plan).__name__}, but must be a Plan or None")
    for name, value in replaced.items():
        if value is not None and value is not False:
            raise ValueError(f"{name} is given beside plan, but must be given in making the plan")
    if (plan._indices.dim() == 1) != flat:
        maker = "plan_varlen_attention" if flat else "plan_attention"
        raise ValueError(f"plan is for the other layout; this call needs one from {maker}")
    (batch, _, length), q_shape = plan._table.shape, call.q.shape
    planned = batch, length, plan._kv_table.shape[2]
    given = q_shape[0], q_shape[1], call.k.shape[1]
    if planned != given:
        raise ValueError(
            f"plan is for [batch, queries, keys] = {list(planned)}, but the call has {list(given)}"
        )
    planned_fields = *get_tensors(plan, flat), *plan._options[:4]
    return Call._make(call[:3] + planned_fields + call[3 + len(planned_fields) :])


def get_tensors(plan: Plan, flat: bool) -> tuple[Tensor | None, ...]:
    """Those that follow `v` in a `Call`."""
    if flat:
        return None, None, plan._indices, plan._kv_indices, plan._table, plan._kv_table
    return plan._indices, plan._kv_indices, None, None, plan._table, plan._kv_table


# Not kept in the plans, since a copy of one may be on another device.
_signatures: weakref.WeakKeyDictionary[Plan, Hashable] = weakref.WeakKeyDictionary()


def get_signature(plan: object) -> Hashable:
    """Its part of a replay's signature; None if it is no plan."""
    if not isinstance(plan, Plan):
        return None
    if (signature := _signatures.get(plan)) is None:
        layouts = _torch_replay.get_layouts(get_tensors(plan, flat=False))
        signature = _signatures[plan] = layouts, plan._options
    return signature
