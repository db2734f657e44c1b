"""A GPU loads a bias, a mask and such reads in tiles, wherever their rows start and end."""

import math
from unittest import mock

import pytest
import torch

import custom_checking
import emulation
from attn_mlir.core.scalars import Trace
from reference import draw


def lay_out(values, layout):
    """A view of `values`, amid elements that must not be read."""
    if layout == "expanded":
        return values[:1, :1].expand(values.shape)
    start, padding = {"aligned": (0, -values.shape[3] % 16), "odd": (3, 2)}[layout]
    filler = True if values.dtype == torch.bool else math.nan
    return torch.nn.functional.pad(values, (start, padding), value=filler)[
        ..., start : start + values.shape[3]
    ]


def check_layouts(operands):
    """One compilation serves them all."""
    q, k, _ = operands
    shape = q.shape[0], q.shape[2], q.shape[1], k.shape[1]
    bias = torch.randn(shape).to(q)
    bias[..., 5] = -math.inf
    mask = torch.rand(shape, device=q.device) > 0.3
    # Some blocks then need no mask, and some are skipped.
    mask[..., :128], mask[:, :, :128, 256:] = True, False
    for layout in "aligned", "odd", "expanded":

        def options(bias, layout=layout):
            return {"bias": lay_out(bias, layout), "mask": lay_out(mask, layout)}

        custom_checking.check(operands, options, bias=bias)


def check_short_tables(operands):
    """Reads clamp, as JAX's do, so the last row and column get the gradient of all beyond."""

    def clamping(function):
        def run(*operands, across, down):
            def score_mod(s, b, h, i, j):
                if function is custom_checking.unfused:
                    h, i, j = h.clamp(max=1), i.clamp(max=69), j.clamp(max=40)
                return s + across[h, i, j] * down[j, i]

            with mock.patch.object(Trace, "clamps_reads", True):
                return function(*operands, score_mod=score_mod)

        return run

    tables = {"across": torch.randn(2, 70, 41), "down": torch.randn(41, 70)}
    run, expected = clamping(custom_checking.ours), clamping(custom_checking.unfused)
    custom_checking.check(operands, dict, ["k", "across"], run, expected, **tables)


@pytest.mark.parametrize("target", ["sm_90a", "sm_100f", "sm_80"])
def test_any_alignment(check_on, target):
    check_on(target, draw("cpu", 1, 150, 300, heads=2, kv_heads=1), using=check_layouts)


def test_any_alignment_on_amd(monkeypatch):
    emulation.emulate(monkeypatch, "gfx942")
    check_layouts(draw("cpu", 1, 80, 150, heads=2, kv_heads=1))


def test_tables_that_end_early(check_on):
    check_on("sm_90a", draw("cpu", 1, 140, heads=3, kv_heads=3), using=check_short_tables)
