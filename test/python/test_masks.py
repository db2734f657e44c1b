"""Each kind of mask, forward and backward."""

import pytest
import torch

from attn_mlir.torch import attention, segment_ids_from_positions
from checking import check
from reference import draw, ids_of

pytestmark = pytest.mark.usefixtures("poisoned_memory")


@pytest.mark.parametrize("length", [1, 17, 128, 129, 400])
@pytest.mark.parametrize("causal", [False, True])
def test_lengths_around_a_tile(device, length, causal):
    check(draw(device, 2, length), causal=causal)


@pytest.mark.parametrize("corner", ["top_left", "bottom_right"])
@pytest.mark.parametrize(("q_len", "kv_len"), [(1, 300), (70, 270), (270, 70), (200, 1)])
def test_causal_corners(device, corner, q_len, kv_len):
    check(draw(device, 1, q_len, kv_len), causal=True, corner=corner)


@pytest.mark.parametrize("window", [(0, 0), (150, 9), (None, 40), (2**31, 2**70)])
@pytest.mark.parametrize(("q_len", "kv_len"), [(333, 333), (90, 420), (420, 90)])
def test_windows(device, window, q_len, kv_len):
    check(draw(device, 1, q_len, kv_len), window=window, corner="bottom_right")


SEGMENTS = {
    "sorted": [[(0, 127), (1, 1), (2, 1), (3, 171)], [(5, 300)]],
    "aligned": [[(0, 128), (1, 64), (2, 108)]],
    "single tokens": [[(n, 1) for n in range(300)]],
    "descending": [[(9, 140), (4, 100), (0, 60)]],
    "recurring": [[(1, 50), (0, 150), (1, 60), (0, 40)], [(0, 100), (1, 200)]],
    "interleaved": [[(n % 3, 1) for n in range(300)]],
    "padded": [[(-1, 140), (0, 100), (-7, 20), (1, 30), (-1, 10)], [(-1, 300)]],
    "padding inside a document": [[(0, 100), (-1, 50), (0, 150)]],
    "extreme": [[(2**31 - 1, 150), (-(2**31), 10), (0, 140)]],
}


@pytest.mark.parametrize("rows", SEGMENTS.values(), ids=SEGMENTS)
@pytest.mark.parametrize("causal", [False, True])
def test_segment_ids(device, rows, causal):
    operands = draw(device, len(rows), 300, heads=4, kv_heads=1)
    check(operands, segment_ids=ids_of(device, *rows), causal=causal)


def test_wide_ids_are_not_truncated(device):
    runs = [(1, 40), (2**32 + 1, 40), (2**31, 40), (-(2**32), 5), (2**63 - 1, 20)]
    check(draw(device, 1, 145), segment_ids=ids_of(device, runs, dtype=torch.int64))


@pytest.mark.parametrize(
    ("dtype", "last"), [(torch.uint8, 255), (torch.uint32, 2**32 - 1), (torch.int16, -1)]
)
def test_narrow_ids(device, dtype, last):
    ids = ids_of(device, [(0, 30), (127, 40), (last, 25)], dtype=dtype)
    check(draw(device, 1, 95), wanted="", segment_ids=ids)


def test_keys_with_their_own_ids(device):
    ids = ids_of(device, [(0, 20), (3, 130), (4, 10)])
    kv_ids = ids_of(device, [(1, 70), (3, 200), (-1, 9), (4, 1)], dtype=torch.int64)
    results = check(draw(device, 1, 160, 280), segment_ids=ids, kv_segment_ids=kv_ids)
    for name in ("out", "dq"):
        assert not results[name][:, :20].any()
    for name in ("dk", "dv"):
        assert not results[name][:, :70].any()


def test_all_masks_together(device):
    ids = ids_of(device, [(0, 260), (1, 150), (-1, 30)])
    check(draw(device, 1, 440), segment_ids=ids, causal=True, window=(70, 5))


def test_ids_broadcast_over_the_batch(device):
    ids = ids_of(device, [(0, 100), (1, 200)])[:, ::2].expand(3, -1)
    check(draw(device, 3, 150, heads=4, kv_heads=1), segment_ids=ids, causal=True)


def flat(*arguments, **options):
    return [t[0] for t in draw(*arguments, **options)]


OFFSETS = {
    "exact": [0, 130, 131, 300],
    "empty segments": [0, 0, 150, 150, 150, 300, 300],
    "padding at both ends": [20, 100, 250],
    "no segments": [0],
    "clamped": [-50, 100, 10**9],
}


@pytest.mark.parametrize("offsets", OFFSETS.values(), ids=OFFSETS)
def test_offsets(device, offsets):
    offsets = torch.tensor(offsets, dtype=torch.int32, device=device)
    check(flat(device, 1, 300), cu_seqlens=offsets, causal=True)


@pytest.mark.parametrize("corner", ["top_left", "bottom_right"])
def test_offsets_count_from_each_segments_corner(device, corner):
    check(
        flat(device, 1, 260, 400, heads=4, kv_heads=2),
        cu_seqlens=torch.tensor([0, 1, 141, 141, 200, 255], device=device),
        kv_cu_seqlens=torch.tensor([0, 150, 190, 220, 220, 390], device=device),
        causal=True,
        window=(90, None),
        corner=corner,
    )


def test_positions_that_restart(device):
    positions = torch.tensor([[0, 1, 2, 0, 0, 1, 7], [5, 6, 2, 3, 4, 5, 6]], device=device)
    ids = segment_ids_from_positions(positions)
    assert ids.tolist() == [[0, 0, 0, 1, 2, 2, 2], [0, 0, 1, 1, 1, 1, 1]]
    assert segment_ids_from_positions(positions[:, :0]).shape == (2, 0)


def test_nan_in_a_hidden_key_stays_out(device):
    q, k, v = draw(device, 1, 200, heads=4, kv_heads=1)
    options = {"segment_ids": ids_of(device, [(0, 90), (-1, 10), (1, 100)]), "causal": True}
    clean = attention(q, k, v, **options)
    k[:, 90:100] = torch.nan
    k[:, 170] = torch.nan
    out = attention(q, k, v, **options)
    assert torch.equal(out[:, :170], clean[:, :170])
    assert out[:, 170:].isnan().all()
