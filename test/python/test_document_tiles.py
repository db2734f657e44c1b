"""Resident tiles start anew at each long document, and the tile before is cut short."""

import itertools

import pytest
import torch

import attn_mlir.torch
import fp8_checking
from checking import check_with, force_sums
from reference import F16, draw, ids_of

ROWS = {
    "two long ones": [[(0, 550), (1, 601)]],
    "short ones between": [[(0, 37), (1, 530), (2, 3), (3, 70), (4, 513)]],
    "one token off the grid": [[(0, 127), (1, 514), (2, 512)]],
    "padding": [[(-1, 50), (0, 520), (-1, 200)], [(0, 90), (1, 680)]],
    "a recurring id": [[(0, 75), (1, 540), (0, 75), (2, 520)]],
}


def draw_for(case, heads=1, dim=128, **options):
    """Tiles of queries are cut too, unless heads share them."""
    ids = ids_of("cpu", *ROWS[case])
    return draw("cpu", *ids.shape, None, heads, 1, dim, **options), ids


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("case", ROWS)
def test_both_sweeps(check_on, case, causal):
    operands, ids = draw_for(case)
    check_on("sm_90a", operands, segment_ids=ids, causal=causal, deterministic=True)


@pytest.mark.parametrize(("heads", "dim"), [(1, 128), (2, 64)])
@pytest.mark.parametrize("case", ["short ones between", "a recurring id"])
def test_with_sums_of_dq(check_on, case, heads, dim):
    operands, ids = draw_for(case, heads, dim)
    schedule = force_sums(dim, True)
    check_on("sm_90a", operands, schedule, using=check_with, segment_ids=ids, causal=True)


def test_a_group_that_takes_two_kernels(check_on):
    ids = ids_of("cpu", [(0, 45), (1, 515)])
    check_on("sm_90a", draw("cpu", 1, 560, None, 7, 1), segment_ids=ids, causal=True)


def test_keys_with_other_documents(check_on):
    operands, ids = draw_for("two long ones")
    check_on("sm_90a", operands, segment_ids=ids, kv_segment_ids=ids.flip(1))


def test_offsets(check_on):
    operands = [x[0] for x in draw_for("short ones between")[0]]
    lengths = [length for _, length in ROWS["short ones between"][0]]
    offsets = torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32)
    check_on("sm_90a", operands, cu_seqlens=offsets, causal=True)


def test_on_blackwell(check_on):
    operands, ids = draw_for("short ones between", dtype=F16)
    check_on("sm_100f", operands, segment_ids=ids, causal=True)


def test_fp8_attention(check_on):
    (q, k, v), ids = draw_for("short ones between")
    operands = [q, k, v, torch.randn_like(q)]
    check_on("sm_90a", operands, using=fp8_checking.check_eager, segment_ids=ids, causal=True)


def check_nan_stays_in_its_document(operands, segment_ids):
    dout, isolated = torch.randn_like(operands[0]), segment_ids != 1

    def run(operands):
        leaves = [x.detach().requires_grad_() for x in operands]
        out = attn_mlir.torch.attention(*leaves, segment_ids=segment_ids, causal=True)
        return [x[isolated] for x in (out, *torch.autograd.grad(out, leaves, dout))]

    spoiled = [x.masked_fill(~isolated[..., None, None], torch.nan) for x in operands]
    for got, clean in zip(run(spoiled), run(operands), strict=True):
        torch.testing.assert_close(got, clean, rtol=2 * torch.finfo(got.dtype).eps, atol=0.02)


def test_a_cut_tile_ignores_the_next_document(check_on):
    operands, ids = draw_for("short ones between")
    check_on("sm_90a", operands, using=check_nan_stays_in_its_document, segment_ids=ids)
