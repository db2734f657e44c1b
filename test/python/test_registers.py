"""Assembles Hopper's and Blackwell's default kernels, and fails on what would make them slow.

A spill, or a product that ptxas serializes, changes no result. It shows only in ptxas's log.
"""

import itertools
import os
import re

import pytest

from attn_mlir.core.spec import Spec
from attn_mlir.runtime import capi, support
from attn_mlir.runtime.variants import Variant
from attn_mlir.tune import _screen

MASKS = {
    "dense": (Spec(), ()),
    "causal": (Spec(causal=True), ()),
    "window": (Spec(causal=True, left=1023), ()),
    "packed": (Spec(causal=True), (("segment_ids", "int32", ()),)),
}
DIRECTIONS = {
    "forward": {},
    "backward": {"saves": True, "gradients": "q k v"},
    "deterministic": {"saves": True, "gradients": "q k v", "deterministic": True},
}


@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize(
    ("target", "dim", "mask"),
    [
        *itertools.product(["sm_90a"], [64, 96, 128, 256], MASKS),
        *itertools.product(["sm_100f"], [64, 128, 256], ["window", "packed"]),
    ],
)
def test_default_kernels_fit_their_registers(target, dim, mask, direction):
    spec, operands = MASKS[mask]
    variant = Variant(spec._replace(**DIRECTIONS[direction]), "bfloat16", dim, dim, 4, operands)
    if mask == "window":
        variant = variant._replace(numbers=("left", "scale"))
    log = _screen.assembler_log(variant, target, "")
    assert re.search(r"\d+ bytes spill stores", log), "ptxas no longer reports spills"
    assert _screen.objection_in(log) is None
    if target == "sm_100f":
        assert list_spills(log) == {}


@pytest.mark.parametrize(
    ("dim", "v_dim", "mask", "dtype"),
    [
        (72, 72, "dense", "bfloat16"),
        (80, 80, "packed", "bfloat16"),
        (80, 72, "window", "float16"),
        (72, 80, "causal", "float16"),
    ],
)
def test_operands_in_registers_last_for_the_whole_loop(dim, v_dim, mask, dtype):
    """ptxas has been seen to overwrite them."""
    sass = pytest.importorskip("sass", reason="needs Triton's nvdisasm")
    spec, operands = MASKS[mask]
    variant = Variant(spec._replace(**DIRECTIONS["backward"]), dtype, dim, v_dim, 1, operands)
    held, written = sass.follow_held(sass.disassemble(variant, "sm_90a"), "attn_bwd_backward")
    assert len(held) >= dim // 4
    assert not held & written


def test_a_held_operand_whose_product_has_a_twin_is_refused():
    variant = Variant(Spec(**DIRECTIONS["deterministic"]), "bfloat16", 64, 64)
    schedule = "backward = #tile.schedule<rows = 128, columns = 64, groups = 2, in_registers = 2>"
    with pytest.raises(ValueError, match="has the shape of another product in its loop"):
        capi.compile_source(variant.build(schedule), "sm_90a")


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("stages = 5", "needs 9\\d+ bytes of shared memory, but sm_90a has 76800 for each of 3"),
        ("loader_registers = 96", "has 'loader_registers' beyond the 80 that"),
    ],
)
def test_blocks_that_cannot_share_a_processor_are_refused(fields, message):
    schedule = f"forward = #tile.schedule<rows = 64, columns = 64, blocks = 3, {fields}>"
    with pytest.raises(ValueError, match=message):
        capi.compile_source(Variant(Spec(), "bfloat16", 64, 64).build(schedule), "sm_90a")


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_hopper_has_room_for_a_bias(direction):
    """Otherwise its threads would load single elements, and wait for each."""
    bias = ("bias", "bfloat16", ())
    variant = Variant(Spec(**DIRECTIONS[direction]), "bfloat16", 128, 128, 1, (bias,))
    ptx = capi.compile_source(variant.build(), "sm_90a", capi.Output.ASM).decode()
    (kernel,) = [text for text in ptx.split(".entry ") if re.match(rf"\w+_{direction}\(", text)]
    assert "cp.async.cg" in kernel
    # Only a row's last chunk is loaded so. A thread has 32 or more elements of a tile.
    assert kernel.count("ld.global.b16") < 16


def list_spills(log):
    """Of every kernel, the repairs too."""
    sizes = re.findall(r"properties for (\w+)\n.*?(\d+) bytes spill stores", log)
    assert sizes, "ptxas no longer reports spills"
    return {kernel: int(size) for kernel, size in sizes if int(size)}


def state(dim, direction, features):
    words = set(features.split())
    dtype = "float8_e4m3fn" if "fp8" in words else "bfloat16"
    ids = "int32" if "packed" in words else None
    named = words & set(support.FEATURES)
    forward, backward = support.state_call(dtype, dim, segment_ids=ids, features=named)
    variant = backward if direction == "backward" else forward
    spec = variant.spec._replace(causal=True, saves=direction != "paged")
    if direction == "paged":
        cache = ("lengths", "int32", ()), ("table", "int32", ())
        variant = variant._replace(operands=variant.operands + cache, page_multiple=16)
        spec = spec._replace(paged=True)
    return variant._replace(spec=spec, group_size=4, few_queries="few" in words)


EVERYTHING = "packed bias mask softcap sinks score_mod mask_mod"
FEATURES = {
    "forward": ["bias", "mask", "score_mod mask_mod", "dropout sinks", "fp8", EVERYTHING],
    "backward": [
        *("bias", "mask", "bias_gradient", "bias_gradient deterministic", "softcap"),
        *("score_mod mask_mod", "dropout sinks", "fp8", "fp8 deterministic", EVERYTHING),
    ],
    "paged": ["", "few", "bias mask sinks", "few score_mod mask_mod"],
}
CALLS = [
    (dim, direction, features)
    for direction, choices in FEATURES.items()
    for dim, features in itertools.product([64, 128, 256], choices)
    # FP8 has no backward for such heads.
    if not (dim == 256 and direction == "backward" and "fp8" in features)
]
TIGHTEST = [(256, "forward", "dropout sinks"), (128, "backward", "bias_gradient")]


@pytest.mark.parametrize(
    ("dim", "direction", "features"), CALLS if "ATTN_TEST_VARIANTS" in os.environ else TIGHTEST
)
def test_no_feature_makes_blackwell_spill(dim, direction, features):
    log = _screen.assembler_log(state(dim, direction, features), "sm_100f", "")
    assert list_spills(log) == {}
    assert _screen.objection_in(log) is None
