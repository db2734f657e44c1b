"""Differentiable attention on PyTorch tensors, on the CPU or on the current CUDA stream."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from attn_mlir import _arguments, _ir, _torch_ops
from attn_mlir._arguments import Corner, Window

__all__ = ["attention", "segment_ids_from_positions", "varlen_attention"]

_FLOATS = tuple(t for t, name in _torch_ops.DTYPE_NAMES.items() if name in _ir.FLOAT_TYPES)
_INTEGERS = tuple(t for t, name in _torch_ops.DTYPE_NAMES.items() if name in _ir.INTEGER_TYPES)
_TORCH = _arguments.Framework(
    array_type=Tensor,
    array_name="torch.Tensor",
    is_float=lambda dtype: dtype in _FLOATS,
    is_integer=lambda dtype: dtype in _INTEGERS,
)


def _autocast(tensor: Tensor) -> Tensor:
    """Casts an operand as autocast does those of a matrix product."""
    if isinstance(tensor, Tensor) and tensor.dtype in (
        torch.float32,
        torch.float16,
        torch.bfloat16,
    ):
        device = "cuda" if tensor.is_cuda else "cpu"
        if torch.is_autocast_enabled(device):
            return tensor.to(torch.get_autocast_dtype(device))
    return tensor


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
    sinks: Tensor | None = None,
    dropout: float = 0.0,
    score_mod: Callable[..., Any] | None = None,
    mask_mod: Callable[..., Any] | None = None,
    deterministic: bool = False,
    return_lse: bool = False,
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
        corner: Where the diagonal starts, "top_left" or "bottom_right". Needed if Sq != Skv.
        scale: By default, 1 / sqrt(Dqk).
        softcap, bias, sinks, dropout, score_mod, mask_mod: Not supported yet, and refused.
        deterministic: Whether the gradients have the same bits in every run.
            `torch.use_deterministic_algorithms` turns it on too.
        return_lse: Whether to return each row's log-sum-exp too.

    Returns:
        `out`, [batch, Sq, Hq, Dv], or the pair of it and `lse`, float32 [batch, Hq, Sq].
        A row that sees no key has `out` = 0 and `lse` = -inf.
    """
    _arguments.refuse_unbuilt(softcap, bias, sinks, dropout, score_mod, mask_mod)
    _arguments.check_flag("deterministic", deterministic)
    _arguments.check_flag("return_lse", return_lse)
    q, k, v = _autocast(q), _autocast(k), _autocast(v)
    options = _arguments.check_batched(
        _TORCH, q, k, v, segment_ids, kv_segment_ids, causal, window, corner, scale
    )
    out, lse = _torch_ops.forward(
        q, k, v, segment_ids, kv_segment_ids, None, None, *options, deterministic
    )
    return (out, lse) if return_lse else out


def varlen_attention(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    cu_seqlens: Tensor,
    kv_cu_seqlens: Tensor | None = None,
    *,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
    scale: float | None = None,
    deterministic: bool = False,
    return_lse: bool = False,
) -> Any:
    """`attention` over flat [tokens, heads, head size] tensors that offsets divide into segments.

    Segment n has the queries from `cu_seqlens[n]` up to `cu_seqlens[n + 1]`, and likewise its keys
    from `kv_cu_seqlens`, which defaults to `cu_seqlens`. Tokens outside every segment are padding.
    Causal and window masks count from each segment's own corner, which must be named if the keys
    have offsets of their own. `lse` is [heads, tokens].
    """
    _arguments.check_flag("deterministic", deterministic)
    _arguments.check_flag("return_lse", return_lse)
    q, k, v = _autocast(q), _autocast(k), _autocast(v)
    _arguments.check_operands(_TORCH, q, k, v, flat=True)
    _arguments.check_offsets(_TORCH, q, k, cu_seqlens, kv_cu_seqlens)
    options = _arguments.check_options(causal, window, corner, scale)
    if corner is None and _arguments.has_diagonal(options) and kv_cu_seqlens is not None:
        raise _arguments.missing_corner("kv_cu_seqlens")
    out, lse = _torch_ops.forward(
        q[None], k[None], v[None], None, None, cu_seqlens, kv_cu_seqlens, *options, deterministic
    )
    return (out.squeeze(0), lse.squeeze(0)) if return_lse else out.squeeze(0)


def segment_ids_from_positions(position_ids: Tensor) -> Tensor:
    """Segment ids for [batch, length] positions: a document starts wherever they do not rise."""
    _arguments.check_integers(_TORCH, "position_ids", position_ids, ("batch", "length"))
    restarts = position_ids[:, 1:] <= position_ids[:, :-1]
    first = torch.zeros_like(position_ids[:, :1], dtype=torch.bool)
    return torch.cat([first, restarts], dim=1).cumsum(1, dtype=torch.int32)
