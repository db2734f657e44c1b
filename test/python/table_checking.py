"""Checks of tables that a GPU loads in tiles, wherever their rows start and end."""

import math
from unittest import mock

import torch

import custom_checking
from attn_mlir.core.scalars import Trace


def lay_out(values, layout):
    """A view of `values`, amid elements that must not be read."""
    if layout == "expanded":
        return values[:1, :1].expand(values.shape)
    start, padding = {"aligned": (0, -values.shape[3] % 16), "odd": (3, 2)}[layout]
    filler = True if values.dtype == torch.bool else math.nan
    return torch.nn.functional.pad(values, (start, padding), value=filler)[
        ..., start : start + values.shape[3]
    ]


def check_layouts(operands, wanted):
    """One compilation serves them all."""
    q, k, _ = operands
    shape = q.shape[0], q.shape[2], q.shape[1], k.shape[1]
    bias = torch.randn(shape).to(q)
    hidden = torch.tensor([5], device=q.device)
    bias[..., hidden] = -math.inf
    mask = torch.rand(shape, device=q.device) > 0.3
    # Some blocks then need no mask, and some are skipped.
    mask[..., :128], mask[:, :, :128, 256:] = True, False
    for layout in "aligned", "odd", "expanded":

        def options(bias, layout=layout):
            return {"bias": lay_out(bias, layout), "mask": lay_out(mask, layout)}

        if layout == "expanded":
            # The repairs must keep this hidden key from every result.
            operands = [q, *(x.index_fill(1, hidden, math.nan) for x in operands[1:])]
        custom_checking.check(operands, options, wanted, bias=bias)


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
