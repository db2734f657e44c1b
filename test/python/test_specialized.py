"""Each warp-specialized default schedule, with several steps an item and several items a block."""

from functools import partial

import pytest
import torch

import custom_checking
import fp8_checking
import table_checking
from checking import check_with
from reference import BF16, F16, F32, attention, draw, ids_of

pytestmark = pytest.mark.parametrize("target", ["sm_90a", "sm_100f"])

DOCUMENTS = ids_of("cpu", [(0, 1), (1, 200), (-1, 9), (2, 40), (1, 50)])


@pytest.mark.parametrize(
    ("dim", "dtype", "packed", "deterministic"),
    [
        (24, F16, False, True),
        (64, BF16, True, False),
        (64, BF16, True, True),
        (128, BF16, False, False),
        (120, F16, False, True),
        (128, BF16, True, True),
        (256, BF16, False, True),
        (200, BF16, True, False),
        (160, BF16, True, False),
    ],
)
def test_default_schedules(check_on, target, dim, dtype, packed, deterministic):
    operands = draw("cpu", 1, 300, kv_heads=1, dim=dim, dtype=dtype)
    ids = DOCUMENTS if packed else None
    check_on(target, operands, segment_ids=ids, causal=True, deterministic=deterministic)


@pytest.mark.parametrize("dim", [64, 80, 128])
@pytest.mark.parametrize("keys", [None, 100, 700])
def test_dq_takes_the_method_that_suits_the_documents(check_on, target, dim, keys):
    """Queries that see many keys on average add to sums, and others have a sweep of their own."""
    ids = {
        "segment_ids": ids_of("cpu", [(0, 138), (1, 2)]),
        "kv_segment_ids": ids_of("cpu", [(0, keys or 0), (1, 20), (-1, 700 - (keys or 0))]),
    }
    check_on(target, draw("cpu", 1, 140, 720, kv_heads=1, dim=dim), **(ids if keys else {}))


@pytest.mark.parametrize(
    ("dim", "v_dim", "heads", "dtype"), [(72, 72, 2, F16), (96, 88, 1, BF16), (88, 64, 1, BF16)]
)
def test_groups_divide_a_narrow_dq(check_on, target, dim, v_dim, heads, dtype):
    """Keys with an offset show whether the sums of dS are right."""
    q, k, v = draw("cpu", 1, 150, 700, heads, 1, dim, v_dim, dtype)
    check_on(target, [q, k + 4, v])


@pytest.mark.parametrize("dim", [64, 128])
def test_tiles_of_queries_start_at_their_documents(check_on, target, dim):
    """The last document's tiles reach past the end of the sums' last whole tile."""
    ids = {
        "segment_ids": ids_of("cpu", [(0, 37), (-1, 20), (1, 90), (2, 109)]),
        "kv_segment_ids": ids_of("cpu", [(0, 128), (1, 768), (2, 768)]),
    }
    check_on(target, draw("cpu", 1, 256, 1664, heads=1, dim=dim), **ids)


@pytest.mark.parametrize("deterministic", [False, True])
def test_every_second_set_of_heads_steps_the_other_way(check_on, target, device, deterministic):
    """A set has an item for each processor, of which the emulator has two."""
    if device.type == "cuda":
        operands = draw("cpu", 1, 4090, heads=16, kv_heads=8, dim=128)
        check_on(target, operands, causal=True, deterministic=deterministic)
        return
    columns = 128 if target == "sm_100f" else 64
    schedules = (
        f"backward = #tile.schedule<rows = 128, columns = {columns}, groups = 2, reverse = true, "
        "set_kib = 1, exchange_stages = 1>"
    )
    operands = draw("cpu", 1, 250, heads=6, kv_heads=2, dim=128)
    options = {"causal": True, "deterministic": deterministic}
    check_on(target, operands, schedules, using=check_with, **options)


@pytest.mark.parametrize("length", [270, 530])
def test_neighbouring_tiles_start_together(check_on, target, length):
    """An odd count of tiles leaves each head's last gang short."""
    schedules = (
        "backward = #tile.schedule<rows = 128, columns = 128, groups = 2, reverse = true, "
        "depth_multiple = 64, set_kib = 1, exchange_stages = 1>"
    )
    check_on(target, draw("cpu", 1, length, heads=3), schedules, using=check_with, causal=True)


@pytest.mark.parametrize("dim", [64, 128])
def test_keys_without_queries_have_zero_gradients(check_on, target, dim):
    keys = ids_of("cpu", [(0, 700)])
    operands = draw("cpu", 1, 0, 700, dim=dim)
    check_on(target, operands, segment_ids=keys[:, :0], kv_segment_ids=keys)


@pytest.mark.parametrize("packed", [False, True])
def test_items_go_round_a_window(check_on, target, packed):
    operands = draw("cpu", 1, 300, heads=12, kv_heads=1, dim=128)
    check_on(target, operands, segment_ids=DOCUMENTS if packed else None, window=(70, 5))


@pytest.fixture
def check_rotated(check_on, target):
    if target == "sm_100f":
        pytest.skip("no loop is rotated")

    def check(operands, function, kernel, fields):
        common = "rows = 128, columns = 64, groups = 2, stages = 3, rotate = 1"
        schedules = f"{kernel} = #tile.schedule<{common}, {fields}>"
        check_on(target, operands, schedules, using=partial(check_with, function=function))

    return check


def test_a_peeled_fp8_step_frees_its_slots(check_rotated):
    q, k, v = draw("cpu", 1, 40, 400, heads=1, dim=128)
    tensors = [q, k, v, torch.randn_like(q)]
    check_rotated(tensors, fp8_checking.check_eager, "forward", "depth_multiple = 32")


def test_fp8_folds_each_document_s_own_scales(check_rotated):
    operands = draw("cpu", 1, 300, kv_heads=1, dim=128)
    fields = "depth_multiple = 128, folds = true"
    check_rotated(operands, fp8_checking.check_documents, "backward", fields)


@pytest.mark.parametrize("overflows", [False, True])
def test_fp8_sums_long_rows_of_dq_in_f16(check_on, target, overflows):
    """If each key is its value, and dO lies along both, all of a row's terms have one sign."""
    q, k, v = draw("cpu", 1, 40, 2100, kv_heads=1, dim=128)
    dout = torch.randn_like(q)
    if overflows:
        q, k, dout = q / 100, k[..., :1].sign().expand_as(k).contiguous(), dout.abs()
        v = k
    check_on(target, [q, k, v, dout], using=fp8_checking.check_eager)


@pytest.mark.parametrize(
    ("dim", "wanted", "deterministic"),
    [
        (64, "qkv", False),
        (128, "qkv", False),
        (80, "qkv", True),
        (208, "", False),
        (256, "", False),
    ],
)
def test_fp8(check_on, target, dim, wanted, deterministic):
    operands = draw("cpu", 1, 300, kv_heads=1, dim=dim, dtype=F32)
    masks = {"segment_ids": DOCUMENTS, "causal": True}
    check_on(target, operands, wanted, deterministic, using=fp8_checking.check, **masks)


def test_fp8_adds_to_sums_where_rows_are_long(check_on, target):
    operands = draw("cpu", 1, 40, 2300, heads=8, kv_heads=1, dim=128, dtype=F32)
    ids = {
        "segment_ids": ids_of("cpu", [(0, 38), (1, 2)]),
        "kv_segment_ids": ids_of("cpu", [(0, 2250), (1, 50)]),
    }
    check_on(target, operands, using=fp8_checking.check, **ids)


@pytest.mark.parametrize(("dim", "deterministic"), [(128, False), (64, True)])
def test_fp8_documents(check_on, target, dim, deterministic):
    operands = draw("cpu", 1, 300, kv_heads=1, dim=dim)
    check_on(target, operands, using=fp8_checking.check_documents, deterministic=deterministic)


def test_fp8_documents_of_a_function(check_on, target):
    operands = draw("cpu", 2, 300, kv_heads=1)
    operands = [*operands, torch.randn_like(operands[0])]
    check_on(target, operands, "mask_mod", using=fp8_checking.check_marked_documents)


def test_fp8_functions(check_on, target):
    operands = draw("cpu", 1, 200, kv_heads=1, dim=128)
    check_on(target, operands, using=fp8_checking.check_functions)


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint16, torch.int64], ids=str)
def test_scattered_ids_of_any_width(check_on, target, dtype):
    """The ids differ only in their top bits."""
    ids = (DOCUMENTS.long() % 3 << torch.iinfo(dtype).bits - 3).to(dtype)
    check_on(target, draw("cpu", 1, 300, heads=1, dim=64), "", segment_ids=ids)


def test_functions(check_on, target):
    operands = draw("cpu", 1, 300, heads=2, kv_heads=1, dim=128)
    check_on(target, operands, using=custom_checking.check_everything)


def long_function(s, b, h, i, j):
    for n in range(15):
        s = s * 0.9 + n / 8 * s.cos() / 16
    return s


def test_a_long_function(check_on, target):
    check_on(target, draw("cpu", 1, 200, kv_heads=1), using=check_long_function)


def check_long_function(operands):
    custom_checking.check(operands, lambda: {"score_mod": long_function, "causal": True}, [])


def test_a_bias_and_a_mask_with_any_alignment(check_on, target):
    operands = draw("cpu", 1, 140, 300, kv_heads=1, dim=128)
    check_on(target, operands, ["k", "bias"], using=table_checking.check_layouts)


def test_gradients_that_overflow_once_scaled(check_on, target):
    """`dlse` cancels the row terms, from which the size of dS is guessed."""
    operands = draw("cpu", 1, 140, 300, kv_heads=1, dtype=F16)
    dout = torch.randn_like(operands[0])
    dlse = (attention(*operands)[0].float() * dout).sum(3).mT
    check_on(target, operands, dout=dout, dlse=dlse)


@pytest.mark.parametrize("deterministic", [False, True])
def test_small_gradients_in_f16(check_on, target, deterministic):
    """dS is far below the least normal f16, though dQ is not."""
    q, k, v = draw("cpu", 1, 140, 300, kv_heads=1, dtype=F16)
    dout = torch.randn_like(q) * 1e-3
    check_on(target, [q / 64, k * 64, v / 8], dout=dout, deterministic=deterministic)


@pytest.mark.parametrize(("dim", "keys"), [(64, 700), (128, 3100)])
def test_long_rows_take_taller_tiles(check_on, target, dim, keys):
    check_on(target, draw("cpu", 1, 200, keys, heads=1, dim=dim), "")


def test_many_packed_rows_take_taller_tiles(check_on, target):
    operands = draw("cpu", 1, 300, heads=8, kv_heads=2, dim=128)
    check_on(target, operands, "", segment_ids=DOCUMENTS, causal=True)


@pytest.mark.parametrize(("group", "dim"), [(7, 128), (5, 64)])
def test_odd_groups_of_heads_fill_tiles_in_two_parts(check_on, target, group, dim):
    operands = draw("cpu", 1, 150, heads=2 * group, kv_heads=2, dim=dim)
    ids = ids_of("cpu", [(0, 70), (-1, 9), (2, 40), (0, 31)])
    check_on(target, operands, "q", segment_ids=ids, causal=True)


def test_a_wide_head(check_on, target):
    check_on(target, draw("cpu", 1, 140, heads=1, dim=320, v_dim=512), causal=True)


def test_few_queries(check_on, target):
    check_on(target, draw("cpu", 1, 3, 1100, heads=8, kv_heads=1, dim=128), "")


def test_a_sum_that_nothing_reads(check_on, target):
    """The sweep that gives a bias's gradient also sums dQ, which is not wanted here."""
    operands, bias = draw("cpu", 1, 70, 150), torch.randn(70, 1).bfloat16()
    check_on(target, operands, dict, ["bias"], using=custom_checking.check, bias=bias)
