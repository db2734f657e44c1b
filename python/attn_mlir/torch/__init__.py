"""Differentiable attention on PyTorch tensors, on the CPU or on the current CUDA stream."""

from collections.abc import Callable
from typing import Any, Literal

import torch
from torch import Tensor

from attn_mlir.core import arguments
from attn_mlir.core.ring import Layout, shard_positions
from attn_mlir.core.spec import Corner, Plan, Window
from attn_mlir.torch import all_to_all, calls, ring
from attn_mlir.torch.blocks import in_blocks, plan_mask
from attn_mlir.torch.drawing import draw_mask
from attn_mlir.torch.fp8 import fp8_attention_backward, fp8_attention_forward
from attn_mlir.torch.framework import TORCH
from attn_mlir.torch.paged import append_to_cache, paged_attention
from attn_mlir.torch.quantization import fp8_attention

__all__ = [
    "Plan",
    "all_to_all_attention",
    "append_to_cache",
    "attention",
    "draw_mask",
    "fp8_attention",
    "fp8_attention_backward",
    "fp8_attention_forward",
    "in_blocks",
    "paged_attention",
    "plan_attention",
    "plan_mask",
    "plan_varlen_attention",
    "ring_attention",
    "segment_ids_from_positions",
    "shard_positions",
    "varlen_attention",
]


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
    invariant: bool = False,
    return_lse: bool = False,
    return_max_score: bool | Literal["rows"] = False,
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
        invariant: Whether a row's `out` and `lse` have the same bits in every call in which it has
            the same pairs, `paged_attention` included.
        return_lse: Whether to return each row's log-sum-exp too.
        return_max_score: Whether to return each head's largest visible score too, which has no
            gradient. With "rows", it is each row's.
        plan: From `plan_attention`, in place of the ids, `causal`, `window` and `corner`.

    Returns:
        `out`, [batch, Sq, Hq, Dv], or a tuple of it and what was asked for: `lse`, float32
        [batch, Hq, Sq], and then the largest scores, float32 [batch, Hq] or like `lse`.
        A row that sees no key has `out` = 0 and `lse` = -inf.
    """
    return calls.attend({
        "q": q, "k": k, "v": v, "segment_ids": segment_ids, "kv_segment_ids": kv_segment_ids,
        "causal": causal, "window": window, "corner": corner, "scale": scale, "softcap": softcap,
        "bias": bias, "mask": mask, "alibi_slopes": alibi_slopes, "sinks": sinks,
        "dropout": dropout, "score_mod": score_mod, "mask_mod": mask_mod,
        "deterministic": deterministic, "return_lse": return_lse, "plan": plan,
        "invariant": invariant,
        "return_max_score": return_max_score,
    })  # fmt: skip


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
    invariant: bool = False,
    return_lse: bool = False,
    return_max_score: bool | Literal["rows"] = False,
    plan: Plan | None = None,
) -> Any:
    """`attention` over flat [tokens, heads, head size] tensors that offsets divide into segments.

    Segment n has the queries from `cu_seqlens[n]` up to `cu_seqlens[n + 1]`, and likewise its keys
    from `kv_cu_seqlens`, which defaults to `cu_seqlens`. Tokens outside every segment are padding.
    Causal and window masks count from each segment's own corner, which must be named if the keys
    have offsets of their own. `lse` is [heads, tokens]. A `plan` from `plan_varlen_attention`
    takes the place of the offsets and the masks. Functions see `b` = 0, and flat `i` and `j`.
    """
    return calls.attend({
        "q": q, "k": k, "v": v, "cu_seqlens": cu_seqlens, "kv_cu_seqlens": kv_cu_seqlens,
        "causal": causal, "window": window, "corner": corner, "scale": scale, "softcap": softcap,
        "sinks": sinks, "dropout": dropout, "score_mod": score_mod, "mask_mod": mask_mod,
        "deterministic": deterministic, "return_lse": return_lse, "plan": plan,
        "invariant": invariant,
        "return_max_score": return_max_score,
    })  # fmt: skip


def plan_attention(
    segment_ids: Tensor,
    kv_segment_ids: Tensor | None = None,
    *,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
) -> Plan:
    """Works out these arguments of `attention`, which then takes `plan` in their place."""
    ids = {"segment_ids": segment_ids, "kv_segment_ids": kv_segment_ids}
    return calls.make_plan({**ids, "causal": causal, "window": window, "corner": corner})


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
    offsets = {"cu_seqlens": cu_seqlens, "kv_cu_seqlens": kv_cu_seqlens}
    band = {"causal": causal, "window": window, "corner": corner}
    return calls.make_plan({**offsets, "tokens": tokens, "kv_tokens": kv_tokens, **band})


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
    given = {"q": q, "k": k, "v": v, "return_lse": return_lse, "options": options}
    return arguments.select_results(given, ring.attend(given, layout, group))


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
    given = {"q": q, "k": k, "v": v, "return_lse": return_lse, "options": options}
    return arguments.select_results(given, all_to_all.attend(given, layout, group))


def segment_ids_from_positions(position_ids: Tensor) -> Tensor:
    """Segment ids for [batch, length] positions: a document starts wherever they do not rise."""
    arguments.check_integers(TORCH, "position_ids", position_ids, ("batch", "length"))
    restarts = position_ids[:, 1:] <= position_ids[:, :-1]
    first = torch.zeros_like(position_ids[:, :1], dtype=torch.bool)
    return torch.cat([first, restarts], dim=1).cumsum(1, dtype=torch.int32)
