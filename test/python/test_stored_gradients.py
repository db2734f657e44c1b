"""`deterministic=True` with tensors that a function reads as it does a bias."""

import math
from functools import partial

import pytest
import torch

import custom_checking
import emulation
import table_checking
from attn_mlir.torch import attention
from custom_checking import gallery
from reference import draw, ids_of

pytestmark = pytest.mark.usefixtures("poisoned_memory")
check = partial(custom_checking.check, run=partial(custom_checking.ours, deterministic=True))


def check_bias(operands, shape, dtype=torch.float32):
    device, (batch, length, _, _) = operands[0].device, operands[0].shape
    ids = ids_of(device, *[[(0, 40), (1, length - 55), (0, 10), (-1, 5)]] * batch)
    bias = torch.randn(shape).to(dtype)
    bias[..., 3] = -math.inf

    def options(bias):
        return {"bias": bias, "segment_ids": ids, "causal": True, "softcap": 9.0}

    return check(operands, options, ["k", "bias"], bias=bias)


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((2, 4, 150, 150), torch.bfloat16), ((150, 150), torch.float32), ((2, 1, 1, 150), torch.half)],
    ids=str,
)
def test_a_learned_bias(device, shape, dtype):
    runs = []
    for _ in range(2):
        torch.manual_seed(0)
        runs.append(check_bias(draw(device, 2, 150, heads=4, kv_heads=2), shape, dtype)["dbias"])
    assert torch.equal(*runs)


def test_a_learned_bias_on_amd(monkeypatch):
    emulation.emulate(monkeypatch, "gfx942")
    table_checking.check_layouts(draw("cpu", 1, 80, 150, kv_heads=1), ["k", "bias"])


def test_reads_in_any_order(device):
    def options(pairs, decay, scale):
        def score_mod(s, b, h, i, j):
            return s * scale[i, h // 2] + pairs[j, b, i] + decay[h, i] - decay[h, j] / 2

        return {"score_mod": score_mod, "mask_mod": lambda b, h, i, j: (i + j) % 5 > 0}

    learned = {"pairs": torch.randn(90, 3, 70), "decay": torch.randn(4, 99)}
    learned["scale"] = torch.rand(70, 2)
    check(draw(device, 2, 70, 90, heads=4), options, list(learned), **learned)


def test_other_tables_are_refused(device):
    table = torch.randn(2, 9, device=device, requires_grad=True)
    out = attention(*draw(device, 1, 8), **gallery.relative_bias(table), deterministic=True)
    with pytest.raises(ValueError, match="cannot be deterministic with the gradient of score_mod"):
        out.sum().backward()
