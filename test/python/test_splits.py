"""Few KV heads leave a GPU few tiles of keys, so several work items share the steps of one.

Each case is split on a real card, and on the emulated ones.
"""

import pytest
import torch

import attn_mlir.torch
import custom_checking
import emulation
import fp8_checking
from checking import check, check_with, force_sums
from reference import BF16, F16, F32, draw, ids_of

LONG_DOCUMENT = ids_of("cpu", [(0, 40), (1, 450), (-1, 22)])
CASES = {
    "one tile": ((1, 400, 50, 4, 1, 64), {}),
    "causal": ((1, 140, 140, 16, 1, 128), {"causal": True}),
    "one long document": (
        (1, 512, 256, 4, 1, 64),
        {"segment_ids": LONG_DOCUMENT, "kv_segment_ids": ids_of("cpu", [(1, 100), (0, 156)])},
    ),
    "a recurring id": (
        (1, 512, 100, 4, 1, 64),
        {
            "segment_ids": ids_of("cpu", [(0, 200), (1, 130), (0, 182)]),
            "kv_segment_ids": ids_of("cpu", [(0, 60), (2, 40)]),
        },
    ),
    "heads that share no tile": ((1, 150, 40, 11, 1, 64), {}),
    "wide heads": ((1, 300, 40, 4, 1, 256), {}),
}


@pytest.fixture(scope="module", autouse=True)
def _eight_processors():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ATTN_EMULATED_PROCESSORS", "8")
        yield


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_on_hopper(check_on, case, deterministic):
    shape, options = CASES[case]
    check_on("sm_90a", draw("cpu", *shape), deterministic=deterministic, **options)


def test_a_last_wave_of_one_tile(check_on):
    check_on("sm_90a", draw("cpu", 1, 280, 1100, 4, 1, 72))


def test_parts_that_go_round_a_window(check_on):
    operands = draw("cpu", 1, 200, 200, 24, 1, 128)
    check_on("sm_90a", operands, force_sums(128, False), using=check_with, window=(20, 10))


@pytest.mark.parametrize("case", ["one tile", "one long document"])
def test_parts_that_also_add_to_dq(check_on, case):
    shape, options = CASES[case]
    schedule = force_sums(shape[-1], "segment_ids" in options)
    check_on("sm_90a", draw("cpu", *shape), schedule, using=check_with, **options)


@pytest.mark.parametrize("case", ["one tile", "one long document"])
@pytest.mark.parametrize(("target", "dtype"), [("sm_80", F32), ("sm_100f", F16)])
def test_on_other_nvidia_gpus(check_on, target, dtype, case):
    shape, options = CASES[case]
    check_on(target, draw("cpu", *shape, dtype=dtype), **options)


@pytest.mark.parametrize("case", ["one tile", "one long document"])
def test_on_amd(monkeypatch, case):
    emulation.emulate(monkeypatch, "gfx942")
    shape, options = CASES[case]
    check(draw("cpu", *shape), **options)


@pytest.mark.parametrize("wanted", ["k", "v"])
def test_one_gradient(check_on, wanted):
    check_on("sm_90a", draw("cpu", *CASES["one tile"][0]), wanted=wanted)


def check_global_keys(operands):
    def mask_mod(b, h, i, j):
        return (j < 8) | (i // 32 == j // 32)

    custom_checking.check(operands, lambda: {"mask_mod": mask_mod})


def test_keys_that_every_query_sees(check_on):
    check_on("sm_90a", draw("cpu", 1, 640, 200, 4, 1), using=check_global_keys)


def check_nan_stays_in_its_document(operands, **options):
    q, k, v = operands
    dout = torch.randn_like(q)

    def differentiate(q):
        leaves = [x.detach().requires_grad_() for x in (q, k, v)]
        return torch.autograd.grad(attn_mlir.torch.attention(*leaves, **options), leaves, dout)

    spoiled = q.clone()
    spoiled[:, -1] = torch.nan
    for got, clean in zip(differentiate(spoiled)[1:], differentiate(q)[1:], strict=True):
        torch.testing.assert_close(got, clean, rtol=2 * torch.finfo(BF16).eps, atol=0.02)


def test_fp8_with_scales_and_amaxes(check_on):
    check_on("sm_90a", draw("cpu", 1, 400, 50, 4, 1, dtype=F32), using=fp8_checking.check)


def test_fp8_attention(check_on):
    q, k, v = draw("cpu", 1, 400, 50, 4, 1)
    check_on("sm_90a", [q, k, v, torch.randn_like(q)], using=fp8_checking.check_eager)


def test_a_repair_replaces_the_sum_of_the_parts(check_on):
    shape, options = CASES["one long document"]
    check_on("sm_90a", draw("cpu", *shape), using=check_nan_stays_in_its_document, **options)
