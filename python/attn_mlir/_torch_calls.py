"""Turns a user's arguments into a checked `Call`."""

import torch
from torch import Tensor

from attn_mlir import _arguments, _torch_plans
from attn_mlir._arguments import Corner, Window
from attn_mlir._torch_ops import TORCH, Call
from attn_mlir._torch_plans import Plan


def autocast(*operands: Tensor) -> tuple[Tensor, ...]:
    """Casts them as autocast does those of a matrix product."""
    device = "cuda" if isinstance(operands[0], Tensor) and operands[0].is_cuda else "cpu"
    if not torch.is_autocast_enabled(device):
        return operands
    dtype = torch.get_autocast_dtype(device)
    castable = torch.float32, torch.float16, torch.bfloat16
    return tuple(
        t.to(dtype) if isinstance(t, Tensor) and t.dtype in castable else t for t in operands
    )


def check_call(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    segment_ids: Tensor | None = None,
    kv_segment_ids: Tensor | None = None,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
    scale: float | None = None,
    deterministic: bool = False,
    plan: Plan | None = None,
) -> Call:
    _arguments.check_flag("deterministic", deterministic)
    q, k, v = autocast(q, k, v)
    options = _arguments.check_batched(
        TORCH, q, k, v, segment_ids, kv_segment_ids, causal, window, corner, scale
    )
    call = Call(
        q, k, v, segment_ids, kv_segment_ids, None, None, None, None, *options, deterministic
    )
    if plan is None:
        return call
    ids = {"segment_ids": segment_ids, "kv_segment_ids": kv_segment_ids}
    return _torch_plans.apply(plan, call, False, **ids, causal=causal, window=window, corner=corner)
