"""In `fp8_attention`, a document's results owe nothing to any other token."""

import math
from functools import partial

import jax
import pytest
import torch

import attn_mlir.jax
import reference
from attn_mlir.torch import fp8_attention
from fp8_checking import (
    check_documents,
    check_managed,
    check_marked_documents,
    differentiate,
    to_jax,
    to_torch,
)
from fp8_reference import error
from reference import F16, ids_of

pytestmark = pytest.mark.usefixtures("poisoned_memory")

HARMS = [1e5, 3e38, math.inf, math.nan]


@pytest.fixture
def draw(device):
    def draw(*sizes, **options):
        q, k, v = reference.draw(device, *sizes, **options)
        return [q, k, v, torch.randn_like(q)]

    return draw


def in_jax(q, k, v, dout, **options):
    options = {n: x.cpu().numpy() if torch.is_tensor(x) else x for n, x in options.items()}
    attend = partial(attn_mlir.jax.fp8_attention, **options)
    out, pull = jax.vjp(attend, to_jax(q), to_jax(k), to_jax(v))
    return [to_torch(x).to(q.device) for x in (out, *pull(to_jax(dout)))]


@pytest.mark.parametrize("run", [differentiate, in_jax])
def test_documents_heads_and_rows_of_any_size(draw, run):
    check_documents(draw(2, 300, heads=4, kv_heads=2)[:3], run)


@pytest.mark.parametrize("run", [differentiate, in_jax])
@pytest.mark.parametrize("harm", HARMS)
def test_other_tokens_do_no_harm(draw, device, run, harm):
    """Only the first document of the first row and KV head is left alone."""
    ids = ids_of(device, [(7, 40), (2, 30), (7, 50), (-1, 30)], [(7, 150)])
    clean = draw(2, 150, heads=4, kv_heads=2)
    harmed = [x.clone() for x in clean]
    for number, x in enumerate(harmed):
        x[0, 45 + number, :, 3] = x[0, 120:] = x[1, 9, :, 5] = x[0, 9, -1, 5] = harm
    results = run(*harmed, segment_ids=ids, causal=True)
    own = [x[:1, ids[0] == 7, : x.shape[2] // 2] for x in (*clean, *results)]
    check_managed(own[4:], own[:3], own[3], causal=True)
    assert not any(x[0, 120:].any() for x in results)


@pytest.mark.parametrize("marker", ["mask", "bias", "mask_mod", "score_mod"])
def test_documents_need_no_ids(draw, marker):
    check_marked_documents(draw(2, 300, heads=4, kv_heads=2), marker)


def test_a_function_that_shows_a_hidden_pair_again_keeps_one_scale(draw, device):
    q, k, v, _ = draw(1, 100)
    v[:, 50:] *= 100
    is_late = torch.arange(100, device=device) >= 50
    bias = (is_late[:, None] == is_late).float().log()
    out = fp8_attention(q, k, v, bias=bias, score_mod=lambda score, *_: score.clamp(min=0) * 0)
    assert error(out, v.double().mean(1, keepdim=True).expand_as(out)) < 0.05


@pytest.mark.parametrize("harm", [1e5, math.nan])
@pytest.mark.parametrize("hider", ["causal", "ids", "ids and causal", "mask", "bias"])
def test_an_unused_cache_end_does_no_harm(draw, device, hider, harm):
    q, k, v, dout = draw(1, 40, 100)
    is_used = torch.arange(100, device=device) < 30
    causal = {"causal": True, "corner": "top_left"}
    ids = ids_of(device, [(3, 30), (-1, 10)])
    options = {
        "causal": causal,
        "ids": {"segment_ids": ids, "kv_segment_ids": is_used[None] * 4 - 1},
        "ids and causal": {"segment_ids": ids, "kv_segment_ids": is_used[None] * 0 + 3, **causal},
        "mask": {"mask": is_used},
        "bias": {"bias": is_used.float().log()},
    }[hider]
    if hider == "causal":
        q, dout = q[:, :30], dout[:, :30]
    dout[:, 30:] = 0
    k[:, 30:] = v[:, 30:] = harm
    own = [x[:, :30] for x in (q, k, v, dout, *differentiate(q, k, v, dout, **options))]
    check_managed(own[4:], own[:3], own[3], causal="causal" in hider)


@pytest.mark.parametrize("run", [differentiate, in_jax])
@pytest.mark.parametrize("harm", HARMS[1:])
@pytest.mark.parametrize("name", ["k", "v"])
def test_only_the_rows_that_see_a_nan_have_one(draw, run, name, harm):
    q, k, v, dout = draw(1, 100)
    {"k": k, "v": v}[name][0, 60, :, 2] = harm
    out, dq, *_ = run(q, k, v, dout, window=(10, 0))
    assert out[0, 60:71, :, 2].isnan().all()
    assert dq[0, 60:71].isnan().all()
    assert out[0, 71:].isfinite().all()
    own = [x[:, :60] for x in (q, k, v, dout, out, dq)]
    check_managed(own[4:], own[:3], own[3], window=(10, 0))


def test_an_infinite_dout_reaches_what_its_row_sees(draw):
    q, k, v, dout = draw(1, 100, dtype=F16)
    dout[0, 60, :, 2] = math.inf
    _, dq, dk, dv = differentiate(q, k, v, dout, window=(10, 0))
    for x, first in ((dq, 60), (dk, 50), (dv, 50)):
        assert x[0, :, :, 2].isnan().all(1).nonzero().flatten().tolist() == list(range(first, 61))
        assert x[0, :first].isfinite().all()
        assert x[0, 61:].isfinite().all()


def test_queries_and_keys_with_ids_of_their_own(draw, device):
    ids = ids_of(device, [(5, 20), (1 << 40, 30), (9, 10), (5, 10)], dtype=torch.int64)
    kv_ids = ids_of(device, [(1 << 40, 90), (4, 10), (5, 100)], dtype=torch.int64)
    q, k, v, dout = draw(1, 70, 200)
    for x, own, factor in ((q, ids, 1e-4), (k, kv_ids, 1e4), (v, kv_ids, 1e6), (dout, ids, 1e-6)):
        x[own == 5] *= factor
    results = differentiate(q, k, v, dout, segment_ids=ids, kv_segment_ids=kv_ids)
    for document in (5, 1 << 40):
        own = [
            x[:, (ids if x.shape[1] == 70 else kv_ids)[0] == document]
            for x in (q, k, v, dout, *results)
        ]
        check_managed(own[4:], own[:3], own[3])


def test_zeros_and_empty_tensors(draw, device):
    q, k, v, dout = draw(1, 20)
    assert not any(x.any() for x in differentiate(q * 0, k, v * 0, dout * 0))
    ids = ids_of(device, [(0, 20)])
    for masks in ({}, {"segment_ids": ids, "kv_segment_ids": ids[:, :0]}):
        results = differentiate(
            q, k[:, :0], v[:, :0], dout, causal=True, corner="top_left", **masks
        )
        assert not any(x.any() for x in results)
    assert fp8_attention(q[:0], k[:0], v[:0], segment_ids=ids[:0]).shape == (0, 20, 2, 64)
