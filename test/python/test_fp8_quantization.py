"""The documents that `fp8_attention` finds in a mask, against a search of its pairs."""

import pytest
import torch

from attn_mlir.core import quantization
from attn_mlir.core.spec import Spec
from attn_mlir.runtime import capi
from attn_mlir.torch import operators
from attn_mlir.torch.framework import get_device


def search(visible):
    """The least key that each query, and then each key, is linked with; -1 for none."""
    none = visible.shape[1]
    keys = torch.arange(none)
    while True:
        queries = torch.where(visible, keys, none).amin(1)
        lower = torch.where(visible, queries[:, None], none).amin(0)
        if torch.equal(lower, keys):
            return torch.cat([queries, keys]).apply_(lambda key: key if key < none else -1)
        keys = lower


def draw_mask(kind, length, kv_length):
    i, j = torch.arange(length)[:, None], torch.arange(kv_length)
    if kind == "scattered":
        return torch.rand(length, kv_length) < 1.2 / kv_length
    if kind == "chains":
        places = torch.randperm(kv_length)
        return ((places == i) | (places == i + 1)) & (i % 97 != 0)
    return (i // 128 == j // 128 % 3) & (j < kv_length - 70)


@pytest.mark.parametrize("kind", ["scattered", "chains", "whole blocks"])
def test_documents_are_the_components_of_the_pairs(device, kind):
    length, kv_length = 450, 700
    masks = torch.stack([draw_mask(kind, length, kv_length) for _ in range(8)]).unflatten(0, (2, 4))
    masks[:, 1] = False
    q, k = (
        torch.ones(2, tokens, heads, 16, dtype=torch.bfloat16, device=device)
        for tokens, heads in ((length, 4), (kv_length, 2))
    )
    arrays = {"q": q, "k": k, "v": k, "mask": masks.to(device)}
    dtype = capi.get_float8_dtypes(get_device(q.device).target)[0]
    found = quantization.quantize_forward(operators.run, Spec(), arrays, dtype)["documents"]
    for row, groups in zip(found.cpu(), masks.unflatten(1, (2, 2)).any(2), strict=True):
        assert row.tolist() == [search(visible).tolist() for visible in groups]
