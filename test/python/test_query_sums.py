"""Hopper's backward holds two methods for dQ. Small inputs would only ever choose one of them."""

import pytest

from checking import check_with, force_sums
from reference import BF16, F16, draw, ids_of
from test_cancellation import large_scores, operands_with, sink_token
from test_isolation import DOCUMENTS as SPOILED_DOCUMENTS
from test_isolation import spoil

DOCUMENTS = ids_of("cpu", [(0, 1), (1, 170), (-1, 30), (2, 19), (1, 80)])
MASKS = {"causal": {"causal": True}, "packed": {"segment_ids": DOCUMENTS}}


@pytest.fixture
def check_sums(check_on):
    def check(operands, **options):
        schedules = force_sums(max(x.shape[-1] for x in operands), "segment_ids" in options)
        check_on("sm_90a", operands, schedules, using=check_with, **options)

    return check


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize(("dim", "dtype"), [(64, F16), (80, BF16), (96, F16), (128, BF16)])
def test_sums_in_memory(check_sums, dim, dtype, mask):
    q, k, v = draw("cpu", 1, 300, heads=2, kv_heads=1, dim=dim, dtype=dtype)
    # With an offset in the keys, dQ is right only if it is corrected.
    check_sums([q, k + 3, v], **MASKS[mask])


@pytest.mark.parametrize(("dim", "v_dim"), [(128, 64), (56, 128)])
def test_a_head_as_wide_as_a_step_is_not_folded(check_sums, dim, v_dim):
    check_sums(draw("cpu", 1, 300, heads=1, dim=dim, v_dim=v_dim), causal=True)


@pytest.mark.parametrize("kind", [sink_token, large_scores])
def test_folded_terms_cancel(check_sums, kind):
    check_sums(operands_with(kind, "cpu", dim=128), causal=True)


@pytest.mark.parametrize("scale", [1e-6, 1.0, 60.0, 200.0, 0.0, -0.1])
def test_folded_shifts_at_any_scale(check_sums, scale):
    """At 200, most rows have an `lse` that is too large to be folded."""
    check_sums(draw("cpu", 1, 300, heads=1, dim=128), causal=True, scale=scale)


def test_a_folded_nan_stays_in_its_document(check_sums):
    operands, dout = spoil("cpu", dim=128)
    check_sums(operands, dout=dout, segment_ids=SPOILED_DOCUMENTS)


@pytest.mark.parametrize("wanted", ["v", "qk", "qv"])
def test_folds_for_some_gradients(check_sums, wanted):
    operands = draw("cpu", 1, 300, heads=1, dim=128)
    check_sums(operands, wanted=wanted, dlse="random", segment_ids=DOCUMENTS)
