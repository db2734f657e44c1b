"""Assembles Hopper's default kernels, and fails on what would make them slow.

A spill, or a product that ptxas serializes, changes no result. It shows only in ptxas's log.
"""

import re

import pytest

from attn_mlir import _ir
from attn_mlir._arguments import Options
from attn_mlir.tune import _screen, _space

MASKS = {
    "dense": {"options": Options()},
    "causal": {"options": Options(causal=True)},
    "window": {"options": Options(causal=True, left=1023)},
    "packed": {"options": Options(causal=True), "segment_ids": ("int32",)},
}
DIRECTIONS = {
    "forward": {},
    "backward": {"gradients": (True, True, True)},
    "deterministic": {"gradients": (True, True, True), "deterministic": True},
}


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("dim", [64, 128, 256])
def test_default_kernels_fit_their_registers(dim, mask, direction):
    variant = _ir.Variant("bfloat16", dim, dim, 4, **MASKS[mask], **DIRECTIONS[direction])
    # ptxas has been seen to overwrite an operand that a loop's wgmma keeps in registers.
    assert "in_registers" not in _space.spell(_space.defaults(variant, "sm_90a"))
    log = _screen.assembler_log(variant, "sm_90a", "")
    assert re.search(r"\d+ bytes spill stores", log), "ptxas no longer reports spills"
    assert _screen.objection_in(log) is None
