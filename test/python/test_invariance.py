"""With `invariant=True`, a row has the same bits in training, prefill and decoding."""

import pytest
import torch

import emulation
import reference
from attn_mlir.core.spec import Spec
from attn_mlir.runtime import capi
from attn_mlir.runtime.variants import Variant
from attn_mlir.torch import attention
from attn_mlir.tune import _screen
from paged_checking import check_invariance, check_invariant_offsets
from reference import BF16, F16, F32, draw, ids_of


@pytest.mark.parametrize(
    ("dtype", "dim", "options"),
    [
        (BF16, 128, {}),
        (F32, 24, {"window": (1500, None), "sinks": True}),
        (F16, 160, {"softcap": 20.0, "scale": 0.3}),
    ],
)
def test_the_same_bits(device, dtype, dim, options):
    operands = draw(device, 1, 3400, heads=2, kv_heads=1, dim=dim, dtype=dtype)
    if "sinks" in options:
        options = options | {"sinks": torch.tensor([1.0, 4.0], device=device)}
    check_invariance(operands, **options)


def test_huge_scores_change_no_other_row(device):
    q, k, v = draw(device, 1, 3400, heads=2, kv_heads=1)
    q[:, 1::7] *= 4096
    check_invariance([q, k, v])


def test_offsets(device):
    check_invariant_offsets(draw(device, 1, 1100, heads=2, kv_heads=1))


def test_results_and_gradients_are_accurate(device):
    """An id recurs, and rows have several chunks."""
    ids = ids_of(device, [(0, 1), (1, 1100), (-1, 9), (2, 40), (3, 3), (2, 7), (1, 50)])
    operands = draw(device, 1, ids.shape[1], heads=2, kv_heads=1)
    dout = torch.randn_like(operands[0])
    masks = {"segment_ids": ids, "causal": True}
    results = reference.differentiate(
        lambda *x: attention(*x, **masks, invariant=True, return_lse=True), operands, dout=dout
    )
    reference.assert_accurate(
        results, lambda *x: reference.attention(*x, **masks), operands, dout=dout
    )


@pytest.mark.parametrize(
    ("target", "length", "dim"),
    [("sm_100f", 2200, 32), ("sm_90a", 1700, 32), ("sm_90a", 600, 20), ("sm_80", 700, 32)],
)
def test_the_same_bits_on_nvidia(check_on, target, length, dim):
    operands = draw("cpu", 1, length, heads=1, dim=dim)
    check_on(target, operands, window=(400, None), using=check_invariance)


def check_lagging_maxima(operands):
    out, _ = check_invariance(operands)
    same, largest = attention(*operands, causal=True, invariant=True, return_max_score="rows")
    assert torch.equal(same[0], out)
    q, k = (x[0, :, 0].double() for x in operands[:2])
    scores = q @ k.T / q.shape[1] ** 0.5
    hidden = torch.ones_like(scores, dtype=torch.bool).triu(1)
    expected = scores.masked_fill(hidden, -torch.inf).amax(1)
    torch.testing.assert_close(largest[0, 0].double(), expected, atol=1e-4, rtol=1e-5)
    exact = torch.softmax(scores.masked_fill(hidden, -torch.inf), 1) @ operands[2][0, :, 0].double()
    torch.testing.assert_close(out[:, 0].double(), exact, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("target", ["sm_100f", "sm_90a", "sm_80"])
def test_rows_whose_scores_climb_at_their_own_pace(check_on, target):
    """In one step, some rows keep their old maximum and others cannot."""
    q, k, v = draw("cpu", 1, 500, heads=4, kv_heads=1, dim=128, dtype=F16)
    q[0, :, :, 0] = torch.arange(500)[:, None] % 37 / 1.5
    k[0, :, 0, 0] = torch.arange(500) / 16
    check_on(target, [q, k, v], using=check_lagging_maxima)


def test_the_same_bits_on_amd(monkeypatch):
    emulation.emulate(monkeypatch, "gfx942")
    check_invariance(draw("cpu", 1, 700, heads=1, dim=32), window=(400, None))


@pytest.mark.parametrize("dim", [64, 128])
def test_hoppers_steps_fit_their_registers(dim):
    """Only the earlier chunks' state waits in memory, and no step touches that."""
    sass = pytest.importorskip("sass", reason="needs Triton's nvdisasm")
    spec = Spec(causal=True, invariant=True, saves=True)
    variant = Variant(spec, "bfloat16", dim, dim, 4, (("segment_ids", "int32", ()),))
    step = sass.main_loop(sass.disassemble(variant, "sm_90a"), "attn_fwd_forward", "HGMMA")
    assert sass.count(step, "STL|LDL") == 0
    log = _screen.assembler_log(variant, "sm_90a", "")
    assert _screen.objection_in(log, tolerated_spill=300) is None


def test_what_cannot_be_invariant_is_refused():
    variant = Variant(Spec(invariant=True), "bfloat16", 128, 128)
    shifted = variant._replace(numbers=("shift",))
    assert "cannot be invariant" in capi.find_refusal(shifted.encode(), "cpu")
