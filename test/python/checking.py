"""Runs our attention and holds it to the reference."""

from functools import partial

import torch

import attn_mlir.torch
import reference
from attn_mlir.core.spec import Spec
from attn_mlir.runtime import kernels
from attn_mlir.runtime.variants import Variant
from attn_mlir.tune import _space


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


def force_sums(dim, is_packed):
    """Hopper's schedule of the backward, made to add to dQ's sums even in short rows."""
    ids = (("segment_ids", "int32", ()),) * is_packed
    variant = Variant(Spec(), "bfloat16", dim, dim, 1, ids).backward()
    fields = _space.defaults(variant, "sm_90a")["backward"]
    assert int(fields["least_reach"]) > 300
    return _space.spell({"backward": fields | {"least_reach": "1"}})
