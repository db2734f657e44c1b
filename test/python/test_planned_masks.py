"""A planned mask function shows the same pairs, and is evaluated in fewer blocks."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import pytest
import torch

import attn_mlir.jax
from attn_mlir.core.spec import Spec
from attn_mlir.runtime import capi
from attn_mlir.runtime.variants import Variant
from attn_mlir.torch import attention, in_blocks, plan_mask
from custom_checking import check, ours
from reference import draw

pytestmark = pytest.mark.usefixtures("poisoned_memory")

LENGTH = 520


def draw_pairs(*shape):
    """Blocks of 128 that are hidden, full, or either of those but for one pair."""
    kinds = torch.randint(4, (*shape, 5, 5))
    pairs = (kinds % 2 == 1).repeat_interleave(128, -1).repeat_interleave(128, -2)
    pairs[..., 127::128, 77::128] ^= kinds >= 2
    return kinds.to(torch.int8).clamp(max=2), pairs


def read_flags(planned, pairs):
    """With the tensor changed, the plan's own answers show: 0 or 1, and 2 where it has none."""
    b, h, i, j = torch.meshgrid(*map(torch.arange, (*pairs.shape[:2], 5, 5)), indexing="ij")
    answers = []
    for value in (False, True):
        pairs.fill_(value)
        answers.append(planned(*(x.to(pairs.device) for x in (b, h, i * 128, j * 128))).cpu())
    return answers[0].to(torch.int8).where(answers[0] == answers[1], 2)


def check_flags(operands):
    kinds, pairs = draw_pairs(2, 3)
    pairs = pairs.to(device := operands[0].device)
    planned = plan_mask(lambda b, h, i, j: pairs[b, h, i, j], 2, 3, LENGTH, 640, device=device)
    assert torch.equal(read_flags(planned, pairs), kinds)


def test_a_plan_knows_every_hidden_and_full_block(device, check_on):
    check_flags([torch.empty(0, device=device)])
    check_on("sm_90a", [torch.empty(0)], using=check_flags)


def test_results_and_gradients(device):
    pairs = draw_pairs(2)[1][:, :LENGTH, :LENGTH].to(device)

    def planned(*operands, mask_mod):
        return ours(*operands, mask_mod=plan_mask(mask_mod, 2, 2, LENGTH, LENGTH, device=device))

    options = partial(dict, mask_mod=lambda b, h, i, j: pairs[h, i, j] & (j <= i + 200))
    check(draw(device, 2, LENGTH, heads=2, kv_heads=1, dim=16), options, run=planned)


def test_a_misread_still_spoils_its_rows_alone(device):
    allowed = torch.ones(300, dtype=torch.bool, device=device)
    planned = plan_mask(lambda b, h, i, j: allowed[i] | (j < 0), 1, 1, 384, 384, device=device)
    out = attention(*draw(device, 1, 384, heads=1, dim=16), mask_mod=planned)[0, :, 0]
    assert out[:300].isfinite().all()
    assert out[300:].isnan().all()


def test_lists_of_blocks_of_another_size(device):
    columns = torch.tensor([0, 1, 3], device=device).expand(1, 1, 4, 3)
    listed = in_blocks(torch.tensor([[[3, 3, 0, 0]]], device=device), columns, 64)
    i, j = torch.arange(256, device=device)[:, None], torch.arange(256, device=device)
    got = plan_mask(listed, 1, 1, 256, 256, device=device)(i * 0, i * 0, i, j)
    assert torch.equal(got, (i < 128) & (j // 64 != 2))


def test_jax_plans_inside_jit():
    _, pairs = draw_pairs()

    @jax.jit
    def count_keys(pairs):
        planned = attn_mlir.jax.plan_mask(lambda b, h, i, j: pairs[i, j], 1, 1, 640, 640)
        x = jnp.zeros((1, 640, 1, 16))
        return attn_mlir.jax.attention(x, x, x, mask_mod=planned, return_lse=True)[1]

    got = torch.tensor(jax.device_get(count_keys(jnp.asarray(pairs.numpy()))))
    torch.testing.assert_close(got[0, 0], pairs.sum(1).log())


@pytest.mark.parametrize(
    ("given", "error", "message"),
    [
        ((None, 1, 1, 8, 8), TypeError, "mask_mod is a NoneType, but must be a function"),
        ((math.isnan, None, 1, 8, 8), TypeError, "batch is None, but must be an integer"),
        ((math.isnan, 1, 1, 8, -1), ValueError, "kv_length is -1, but must be at least 0"),
    ],
)
def test_bad_arguments(given, error, message):
    with pytest.raises(error, match=message):
        plan_mask(*given, device="cpu")


def test_a_tpu_refuses_it():
    function = "func.func @f(%b: i32, %h: i32, %i: i32, %j: i32) -> i1 {"
    function += " %x = arith.cmpi sle, %j, %i : i32 return %x : i1 }"
    variant = Variant(Spec(plans=True, mask_mod=function), "int32", 1, 1)
    assert not capi.find_refusal(variant.encode(), "gfx942")
    assert "pass the function itself" in capi.find_refusal(variant.encode(), "tpu")
