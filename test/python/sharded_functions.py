"""One call with every feature that depends on an index, for PyTorch and JAX alike."""

import math

import torch

import reference

LEARNED = ("q", "k", "v", "table", "sinks", "alibi_slopes", "bias")


def draw(with_bias):
    """The corner moves the diagonal, some rows see only their sink, and one head has none."""
    operands = reference.draw("cpu", 2, 44, 36, heads=4, kv_heads=2, dim=16, dtype=torch.float32)
    tensors = dict(zip("qkv", operands, strict=True)) | {
        "table": torch.randn(2, 4, 44, 36),
        "sinks": torch.tensor([1, -math.inf, 0.5, -1]),
        "alibi_slopes": torch.rand(4) / 8,
        "dout": torch.randn(2, 44, 4, 16),
        "dlse": torch.randn(2, 4, 44),
    }
    return tensors | ({"bias": torch.randn(2, 4, 44, 36)} if with_bias else {})


def call(function, table, **tensors):
    return function(
        **tensors,
        score_mod=lambda s, b, h, i, j: s + table[b, h, i, j],
        mask_mod=lambda b, h, i, j: (b + h + i) % 5 != j % 5,
        causal=True,
        corner="bottom_right",
        softcap=3.0,
        dropout=0.25,
        return_lse=True,
    )


def differentiate(function, tensors):
    """In PyTorch. Every rank draws the same seed for dropout."""
    leaves = {n: t.detach().requires_grad_() for n, t in tensors.items() if n in LEARNED}
    torch.manual_seed(1)
    out, lse = call(function, **leaves)
    seeds = tensors["dout"], tensors["dlse"]
    gradients = torch.autograd.grad((out, lse), list(leaves.values()), seeds)
    results = {"out": out.detach(), "lse": lse.detach()}
    return results | {f"d{name}": g for name, g in zip(leaves, gradients, strict=True)}


def assert_same(results, on_one_device):
    """Other tests hold one device's results to the reference."""
    torch.testing.assert_close(results, on_one_device, rtol=1e-4, atol=1e-4)
