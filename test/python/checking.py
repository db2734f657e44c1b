"""Runs our attention and holds it to the reference."""

from functools import partial

import torch

import attn_mlir.torch
import reference
from attn_mlir.runtime import kernels


def check(operands, wanted="qkv", dout="random", dlse=None, deterministic=False, **options):
    """Returns our results. `dout` and `dlse` are tensors, "random" or None."""
    q, _, v = operands
    name = "varlen_attention" if "cu_seqlens" in options else "attention"
    if isinstance(dout, str):
        dout = torch.randn(*q.shape[:-1], v.shape[-1]).to(q)
    if isinstance(dlse, str):
        dlse = torch.randn(*q.shape[:-3], q.shape[-2], q.shape[-3]).to(q.device)
    ours = partial(getattr(attn_mlir.torch, name), deterministic=deterministic, return_lse=True)
    seeds = {"wanted": wanted, "dout": dout, "dlse": dlse}
    results = reference.differentiate(partial(ours, **options), operands, **seeds)
    expected = partial(getattr(reference, name), **options)
    reference.assert_accurate(results, expected, operands, **seeds)
    return results


def check_with(operands, schedules, function=check, **options):
    with kernels.override_schedules(schedules):
        function(operands, **options)
