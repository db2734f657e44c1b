"""NVIDIA's synchronous kernels: each default schedule of sm_80, and f32 on Hopper."""

import pytest
import torch

import table_checking
from reference import BF16, F16, F32, draw, ids_of

DOCUMENTS = ids_of("cpu", [(0, 1), (1, 70), (-1, 9), (2, 20), (1, 50)])
PACKED = {"segment_ids": DOCUMENTS, "causal": True}


@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(("dim", "dtype"), [(64, F16), (128, BF16), (256, BF16)])
def test_packed_grouped_heads(check_on, dim, dtype, deterministic):
    operands = draw("cpu", 1, 150, kv_heads=1, dim=dim, dtype=dtype)
    check_on("sm_80", operands, deterministic=deterministic, **PACKED)


@pytest.mark.parametrize(("dim", "v_dim"), [(31, 5), (80, 96), (128, 120), (24, 192), (512, 512)])
def test_uneven_head_sizes(check_on, dim, v_dim):
    operands = draw("cpu", 1, 70, 140, heads=1, dim=dim, v_dim=v_dim)
    check_on("sm_80", operands, window=(40, 3), corner="bottom_right")


@pytest.mark.parametrize("dim", [64, 128])
def test_scattered_ids(check_on, dim):
    """Each token's id matters, in the rows of a tile and in its columns."""
    ids = torch.randint(-1, 3, (1, 150), dtype=torch.int32)
    check_on("sm_80", draw("cpu", 1, 150, heads=1, dim=dim), segment_ids=ids)


def test_few_queries(check_on):
    check_on("sm_80", draw("cpu", 1, 2, 1100, heads=4, kv_heads=1), "")


def test_a_bias_and_a_mask_with_any_alignment(check_on):
    operands = draw("cpu", 1, 140, 300, kv_heads=1)
    check_on("sm_80", operands, ["v"], using=table_checking.check_layouts)


def test_tables_that_end_early(check_on):
    check_on("sm_80", draw("cpu", 1, 140, heads=3), using=table_checking.check_short_tables)


@pytest.mark.parametrize("wanted", ["k", "qv"])
def test_some_gradients(check_on, wanted):
    check_on("sm_80", draw("cpu", 1, 70, heads=1, dim=128), wanted)


@pytest.mark.parametrize(
    ("target", "dim", "deterministic"),
    [
        ("sm_80", 7, False),
        ("sm_80", 64, True),
        ("sm_90a", 128, False),
        ("sm_80", 256, False),
        ("sm_80", 250, True),
    ],
)
def test_float32(check_on, target, dim, deterministic):
    operands = draw("cpu", 1, 70, heads=1, dim=dim, dtype=F32)
    check_on(target, operands, deterministic=deterministic, causal=True)
