"""Differentiable attention on PyTorch tensors, on the CPU or on the current CUDA stream."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from attn_mlir import (
    _arguments,
    _custom,
    _torch_all_to_all,
    _torch_calls,
    _torch_custom,
    _torch_plans,
    _torch_replay,
    _torch_ring,
)
from attn_mlir._arguments import Corner, Options, Window
from attn_mlir._ring import Layout, shard_positions
from attn_mlir._torch_custom import Extras
from attn_mlir._torch_drawing import draw_mask
from attn_mlir._torch_fp8 import fp8_attention, fp8_attention_backward, fp8_attention_forward
from attn_mlir._torch_ops import TORCH, Call
from attn_mlir._torch_plans import Plan, plan_attention, plan_varlen_attention

__all__ = [
    "Plan",
    "all_to_all_attention",
    "attention",
    "draw_mask",
    "fp8_attention",
    "fp8_attention_backward",
    "fp8_attention_forward",
    "plan_attention",
    "plan_varlen_attention",
    "ring_attention",
    "segment_ids_from_positions",
    "shard_positions",
    "varlen_attention",
]


def _fields(options: Options) -> dict[str, Any]:
    return dict(zip(Options._fields, options, strict=True))


def _dispatch(call: Call, extras: Extras | None = None) -> tuple[Tensor, Tensor]:
    for argument in (*call, *(extras.arrays.values() if extras else ())):
        if isinstance(argument, Tensor) and hasattr(argument, "device_mesh"):
            # Importing DTensor is slow, and whoever passes one has already done it.
            from attn_mlir import _torch_dtensor

            return _torch_dtensor.attend(call, extras)
    return _torch_custom.forward(call, extras)


def _attend(call: Call, given: tuple[Any, ...], corner: Corner | None) -> Any:
    """`given` has the fields of `_custom.Arguments`."""
    if _custom.is_plain(*given):
        return _torch_replay.forward(call, _dispatch)
    return _dispatch(call, _torch_custom.prepare(call, _custom.Arguments(*given), corner))


def _replay(q: Tensor, k: Tensor, v: Tensor, options: tuple[Any, ...], wants_lse: bool) -> Any:
    """Skips `check_call`, whose arguments these are, if a call like this one has passed it."""
    ids, kv_ids, causal, window, corner, scale, deterministic, plan = options
    if torch._C._is_any_autocast_enabled():
        q, k, v = _torch_calls.autocast(q, k, v)
    # Values are checked each time, since a bad one can equal a good one, as 1 does True.
    _arguments.check_flag("deterministic", deterministic)
    signature = (
        _torch_replay.get_layouts((q, k, v, ids, kv_ids)),
        () if plan is None else _torch_plans.get_signature(plan),
        _arguments.check_options(causal, window, corner, scale),
        window is None,
        corner is None,
        deterministic,
    )
    if replay := _torch_replay.replays.get(signature):
        if plan is None:
            return replay.repeat((q, k, v, ids, kv_ids, None, None, None, None), wants_lse)
        return replay.repeat((q, k, v, *_torch_plans.get_tensors(plan, flat=False)), wants_lse)
    call = _torch_calls.check_call(q, k, v, *options)
    results = _dispatch(call)
    _torch_replay.record(signature, call, *results)
    return results


def attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    segment_ids: Tensor | None = None,
    kv_segment_ids: Tensor | None = None,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
    scale: float | None = None,
    softcap: float | None = None,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    alibi_slopes: Tensor | None = None,
    sinks: Tensor | None = None,
    dropout: float = 0.0,
    score_mod: Callable[..., Any] | None = None,
    mask_mod: Callable[..., Any] | None = None,
    deterministic: bool = False,
    return_lse: bool = False,
    plan: Plan | None = None,
) -> Any:
    """Computes softmax(scale * q k^T) v over the pairs that every given mask leaves visible.

    Args:
        q: [batch, Sq, Hq, Dqk], with any strides.
        k: [batch, Skv, Hkv, Dqk], where Hkv divides Hq.
        v: [batch, Skv, Hkv, Dv].
        segment_ids: [batch, Sq] integers. A query sees the keys with its own id, and a negative
            id is padding.
        kv_segment_ids: [batch, Skv]; by default, `segment_ids`.
        causal: Whether a query sees no key beyond its diagonal.
        window: (left, right): how many keys a query sees before and after its diagonal.
            None leaves a side open.
        corner: Where the diagonal starts, "top_left" or "bottom_right". If Sq != Skv,
            `causal`, `window` and `alibi_slopes` need it.
        scale: By default, 1 / sqrt(Dqk).
        softcap: Each score becomes `softcap * tanh(score / softcap)`.
        bias: Then added to the scores. It broadcasts to [batch, Hq, Sq, Skv].
        mask: Booleans that broadcast likewise; false hides a pair.
        alibi_slopes: [Hq] or [batch, Hq]. A score loses its slope for each key that lies between
            it and the diagonal.
        sinks: [Hq]: one more score in each row, whose value is zero.
        dropout: The share of the weights to zero; the rest are divided by 1 - dropout.
        score_mod: `(score, b, h, i, j) -> score`, on scalars. It comes after the biases.
        mask_mod: `(b, h, i, j) -> visible`. Both may index tensors, as in FlexAttention.
        deterministic: Whether the gradients have the same bits in every run.
            `torch.use_deterministic_algorithms` turns it on too.
        return_lse: Whether to return each row's log-sum-exp too.
        plan: From `plan_attention`, in place of the ids, `causal`, `window` and `corner`.

    Returns:
        `out`, [batch, Sq, Hq, Dv], or the pair of it and `lse`, float32 [batch, Hq, Sq].
        A row that sees no key has `out` = 0 and `lse` = -inf.
    """
    _arguments.check_flag("return_lse", return_lse)
    options = segment_ids, kv_segment_ids, causal, window, corner, scale, deterministic, plan
    given = softcap, bias, mask, alibi_slopes, sinks, dropout, score_mod, mask_mod
    if _torch_replay.is_possible() and _custom.is_plain(*given):
        results = _replay(q, k, v, options, return_lse)
    else:
        call = _torch_calls.check_call(q, k, v, *options)
        results = _attend(call, given, corner if plan is None else plan._corner)
    return results if return_lse else results[0]


def varlen_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens: Tensor | None = None,
    kv_cu_seqlens: Tensor | None = None,
    *,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
    scale: float | None = None,
    softcap: float | None = None,
    sinks: Tensor | None = None,
    dropout: float = 0.0,
    score_mod: Callable[..., Any] | None = None,
    mask_mod: Callable[..., Any] | None = None,
    deterministic: bool = False,
    return_lse: bool = False,
    plan: Plan | None = None,
) -> Any:
    """`attention` over flat [tokens, heads, head size] tensors that offsets divide into segments.

    Segment n has the queries from `cu_seqlens[n]` up to `cu_seqlens[n + 1]`, and likewise its keys
    from `kv_cu_seqlens`, which defaults to `cu_seqlens`. Tokens outside every segment are padding.
    Causal and window masks count from each segment's own corner, which must be named if the keys
    have offsets of their own. `lse` is [heads, tokens]. A `plan` from `plan_varlen_attention`
    takes the place of the offsets and the masks. Functions see `b` = 0, and flat `i` and `j`.
    """
    _arguments.check_flag("deterministic", deterministic)
    _arguments.check_flag("return_lse", return_lse)
    q, k, v = _torch_calls.autocast(q, k, v)
    _arguments.check_operands(TORCH, q, k, v, flat=True)
    call = Call(q[None], k[None], v[None], deterministic=deterministic)
    if plan is not None:
        call = call._replace(scale=_arguments.check_options(False, None, None, scale).scale)
        offsets = {"cu_seqlens": cu_seqlens, "kv_cu_seqlens": kv_cu_seqlens}
        call = _torch_plans.apply(
            plan, call, True, **offsets, causal=causal, window=window, corner=corner
        )
    elif cu_seqlens is None:
        raise TypeError("cu_seqlens is None, but is needed without a plan")
    else:
        options = _arguments.check_varlen(
            TORCH, q.shape[0], k.shape[0], cu_seqlens, kv_cu_seqlens, causal, window, corner, scale
        )
        call = call._replace(offsets=cu_seqlens, kv_offsets=kv_cu_seqlens, **_fields(options))
    out, lse = _attend(call, (softcap, None, None, None, sinks, dropout, score_mod, mask_mod), None)
    return (out.squeeze(0), lse.squeeze(0)) if return_lse else out.squeeze(0)


def _check_shard(
    q: Tensor, k: Tensor, v: Tensor, return_lse: bool, **options: Any
) -> tuple[Call, Extras | None]:
    _arguments.check_flag("return_lse", return_lse)
    if options.get("plan") is not None:
        raise ValueError("plan is given, but context parallelism takes segment_ids instead")
    _custom.refuse_pairwise(options)
    _arguments.check_keywords(options, (*_arguments.KEYWORDS, *_custom.Arguments._fields, "plan"))
    given = _custom.Arguments(
        **{n: options.pop(n) for n in _custom.Arguments._fields if n in options}
    )
    call = _torch_calls.check_call(q, k, v, **options)
    if _custom.is_plain(*given):
        return call, None
    return call, _torch_custom.prepare(call, given, options.get("corner"))


def ring_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    layout: Layout,
    group: "torch.distributed.ProcessGroup | None" = None,
    return_lse: bool = False,
    **options: Any,
) -> Any:
    """`attention` over a sequence that is split between the ranks of `group`, which all call it.

    The operands, the ids and the results hold this rank's tokens, as `shard_positions` deals them
    for `layout`. Keys travel from rank to rank, so memory follows the local length. `options` are
    those of `attention`, and masks count in the whole sequence.
    """
    check = partial(_check_shard, q, k, v, return_lse, **options)
    out, lse = _torch_ring.attend(check, layout, group)
    return (out, lse) if return_lse else out


def all_to_all_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    layout: Layout,
    group: "torch.distributed.ProcessGroup | None" = None,
    return_lse: bool = False,
    **options: Any,
) -> Any:
    """The same as `ring_attention`, but each rank computes all tokens of a share of the heads.

    The number of ranks must divide q's heads. Every rank then has the same work, whatever the
    masks and the layout are.
    """
    check = partial(_check_shard, q, k, v, return_lse, **options)
    results = _torch_all_to_all.attend(check, layout, group, return_lse)
    return results if return_lse else results[0]


def segment_ids_from_positions(position_ids: Tensor) -> Tensor:
    """Segment ids for [batch, length] positions: a document starts wherever they do not rise."""
    _arguments.check_integers(TORCH, "position_ids", position_ids, ("batch", "length"))
    restarts = position_ids[:, 1:] <= position_ids[:, :-1]
    first = torch.zeros_like(position_ids[:, :1], dtype=torch.bool)
    return torch.cat([first, restarts], dim=1).cumsum(1, dtype=torch.int32)
