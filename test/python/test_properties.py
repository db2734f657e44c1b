"""Seeded random calls. A variant is compiled once, and then meets many shapes, strides and ids."""

import os
import random

import pytest
import torch

import fp8_checking
from checking import check
from fp8_reference import E4M3, E5M2
from reference import BF16, F16, F32, draw

pytestmark = pytest.mark.usefixtures("poisoned_memory")

VARIANTS = int(os.environ.get("ATTN_TEST_VARIANTS", "16"))
CALLS = 5


def draw_length(rng):
    near_a_tile = max(1, rng.choice([16, 64, 128, 256]) + rng.randint(-1, 1))
    return rng.choice([rng.randint(1, 20), rng.randint(1, 450), near_a_tile])


def draw_ids(rng, batch, length):
    def draw_row():
        row, longest, ordered = [], rng.choice([3, 60, 400]), rng.random() < 0.6
        for number in range(length):
            value = -1 if rng.random() < 0.15 else number if ordered else rng.randint(0, 3)
            row += [value] * rng.randint(1, longest)
            if len(row) >= length:
                break
        return row[:length]

    return torch.tensor([draw_row() for _ in range(batch)], dtype=torch.int32)


def draw_offsets(rng, segments, length):
    return torch.tensor(sorted(rng.randint(-5, length + 5) for _ in range(segments + 1)))


def scramble(rng, tensor):
    """The same values, with the dimensions stored in a random order and random gaps."""
    if rng.random() < 0.5:
        return tensor
    order = rng.sample(range(tensor.dim()), tensor.dim())
    stored = tensor.permute(order)
    gaps = [rng.choice([0, 0, 1, 8]) for _ in order]
    frame = stored.new_zeros([size + gap for size, gap in zip(stored.shape, gaps, strict=True)])
    view = frame[tuple(slice(gap, None) for gap in gaps)].copy_(stored)
    return view.permute([order.index(axis) for axis in range(tensor.dim())])


@pytest.mark.parametrize("seed", range(VARIANTS))
def test_random_calls(device, seed):
    rng = random.Random(seed)
    dim = rng.choice([rng.randint(1, 256), 32, 64, 128])
    types = {
        "dim": dim,
        "v_dim": rng.choice([dim, dim, rng.randint(1, 256)]),
        "dtype": rng.choice([BF16, F16, F32]),
    }
    group = rng.choice([1, 2, 3, 4, 8])
    packing = rng.choice([None, "ids", "separate ids", "offsets"])
    sides = [rng.choice([None, 0, rng.randint(1, 200)]) for _ in range(2)]
    options = {
        "causal": rng.random() < 0.5,
        "window": rng.choice([None, tuple(sides)]),
        "corner": rng.choice(["top_left", "bottom_right"]),
        "scale": rng.choice([None, rng.uniform(-1, 1) * dim**-0.5]),
        "wanted": rng.choice(["qkv", "qkv", "qkv", "q", "k", "v", "qk", "qv", "kv"]),
        "dlse": rng.choice([None, None, "random"]),
        "deterministic": rng.random() < 0.3,
    }
    for _ in range(CALLS):
        batch, kv_heads, q_len = rng.randint(1, 2), rng.randint(1, 2), draw_length(rng)
        kv_len = q_len if packing == "ids" or rng.random() < 0.4 else draw_length(rng)
        operands = draw(device, batch, q_len, kv_len, group * kv_heads, kv_heads, **types)
        indices = {}
        if packing == "offsets":
            operands, segments = [t[0] for t in operands], rng.randint(1, 6)
            indices["cu_seqlens"] = draw_offsets(rng, segments, q_len)
            indices["kv_cu_seqlens"] = draw_offsets(rng, segments, kv_len)
        elif packing:
            indices["segment_ids"] = draw_ids(rng, batch, q_len)
            if packing == "separate ids":
                indices["kv_segment_ids"] = draw_ids(rng, batch, kv_len)
        operands = [scramble(rng, t) for t in operands]
        indices = {name: scramble(rng, t.to(device)) for name, t in indices.items()}
        print([(t.shape, t.stride()) for t in operands], types, options, packing)
        check(operands, **options, **indices)


@pytest.mark.parametrize("seed", range(VARIANTS // 2))
def test_random_fp8_calls(device, seed):
    rng = random.Random(seed)
    wanted = ["qkv", "", "qk", "qkv", "q", "kv", "qv", "k", "v"][seed % 9]
    dims = range(16, 129 if wanted else 257, 16)
    dim, v_dim, group = rng.choice(dims), rng.choice(dims), rng.randint(1, 3)
    packed = rng.random() < 0.5
    options = {
        "causal": rng.random() < 0.5,
        "window": rng.choice([None, (rng.randint(20, 200), rng.randint(0, 200))]),
        "corner": rng.choice(["top_left", "bottom_right"]),
        "deterministic": rng.random() < 0.3,
        "grad": rng.choice([E4M3, E5M2]),
        "result": rng.choice([None, None, BF16, F16]),
    }
    for _ in range(CALLS):
        # The rule compares errors, which are too noisy on a few tokens.
        batch, q_len, kv_len = rng.randint(1, 2), *(max(15, draw_length(rng)) for _ in range(2))
        if packed:
            kv_len = q_len
            options["segment_ids"] = draw_ids(rng, batch, q_len).to(device)
        operands = draw(device, batch, q_len, kv_len, group, 1, dim, v_dim, F32)
        print([t.shape for t in operands], wanted, options)
        fp8_checking.check(operands, wanted, **options)
