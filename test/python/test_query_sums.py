"""Hopper's backward holds two methods for dQ. Small inputs would only ever choose one of them."""

import pytest

from checking import check_with, force_sums
from reference import BF16, F16, draw, ids_of

DOCUMENTS = ids_of("cpu", [(0, 1), (1, 170), (-1, 30), (2, 19), (1, 80)])
MASKS = {"causal": {"causal": True}, "packed": {"segment_ids": DOCUMENTS}}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize(("dim", "dtype"), [(64, F16), (80, BF16), (128, BF16)])
def test_sums_in_memory(check_on, dim, dtype, mask):
    q, k, v = draw("cpu", 1, 300, heads=2, kv_heads=1, dim=dim, dtype=dtype)
    # With an offset in the keys, dQ is right only if it is corrected.
    check_on(
        "sm_90a", [q, k + 3, v], force_sums(dim, mask == "packed"), using=check_with, **MASKS[mask]
    )
