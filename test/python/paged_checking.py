"""Paged caches for tests, and their check against each request's own unfused attention."""

import itertools
import math
from typing import NamedTuple

import torch

import reference
from attn_mlir.torch import append_to_cache, attention, paged_attention, varlen_attention
from reference import BF16, F32


class Batch(NamedTuple):
    """The positional arguments of `paged_attention`."""

    q: torch.Tensor
    k_cache: torch.Tensor
    v_cache: torch.Tensor
    lengths: torch.Tensor
    page_table: torch.Tensor | None
    cu_seqlens: torch.Tensor | None

    def to(self, device):
        return Batch(*(None if x is None else x.to(device) for x in self))


def scatter(sequences, page_size):
    """A pool for each list of [length, heads, size] tensors, and their table. Stale slots hold NaN,
    and unused entries -1. With a page size of 0, each request has one page, and there is no table.
    """
    lengths = [len(x) for x in sequences[0]]
    size = page_size or max(lengths) + 3
    width = max(-(-max(lengths) // size), 1)
    table = torch.randperm(len(lengths) * width).view(-1, width).int()
    if not page_size:
        table = table.sort(0).values
    pools = []
    for tokens in sequences:
        pool = torch.full((table.numel() * size, *tokens[0].shape[1:]), math.nan)
        for pages, x in zip(table, tokens, strict=True):
            j = torch.arange(len(x))
            pool[pages[j // size] * size + j % size] = x.float().cpu()
        pools.append(pool.unflatten(0, (-1, size)).to(tokens[0].dtype))
    table[torch.arange(width) * size >= torch.tensor(lengths)[:, None]] = -1
    return *pools, table if page_size else None


def draw(lengths, queries=1, page_size=16, heads=(4, 2), dims=(64, 64), dtype=BF16, cached=None):
    """`queries` is one count for all requests, or a list of them for a flat batch with padding."""
    keys, values = (
        [torch.randn(n, heads[1], dim).to(cached or dtype) for n in lengths] for dim in dims
    )
    k_cache, v_cache, table = scatter((keys, values), page_size)
    offsets, shape = None, (len(lengths), queries)
    if not isinstance(queries, int):
        offsets, shape = torch.tensor([0, *itertools.accumulate(queries)]).int(), [sum(queries) + 2]
    q = torch.randn(*shape, heads[0], dims[0]).to(dtype)
    if offsets is not None:
        q[-2:] = math.nan
    return Batch(q, k_cache, v_cache, torch.tensor(lengths).int(), table, offsets)


def _attend_alone(request, q, k, v, options):
    """One request's [Sq, Hq, Dv] and [Hq, Sq]. The scores are float32 unless `q` is float64."""
    wide = q.dtype if q.dtype == torch.float64 else F32
    h, j = torch.arange(q.shape[1])[:, None, None], torch.arange(len(k))
    i = torch.arange(len(k) - len(q), len(k))[:, None]
    k, v = (
        (x.to(wide) * torch.as_tensor(options.get(name, 1)).to(wide).reshape(-1, 1))
        .repeat_interleave(q.shape[1] // x.shape[1], 1)
        .transpose(0, 1)
        for x, name in ((k, "k_descale"), (v, "v_descale"))
    )
    scores = q.to(wide).transpose(0, 1) @ k.mT * options.get("scale", q.shape[2] ** -0.5)
    if cap := options.get("softcap"):
        scores = cap * (scores / cap).tanh()
    if "bias" in options:
        scores = scores + options["bias"]
    if "alibi_slopes" in options:
        scores = scores - options["alibi_slopes"][request, h] * (i - j).abs()
    if "score_mod" in options:
        scores = options["score_mod"](scores, torch.tensor(request), h, i, j)
    band = {name: options[name] for name in ("causal", "window") if name in options}
    visible = reference.band(len(q), len(j), corner="bottom_right", **band)
    if "starts" in options:
        visible = visible & (j >= options["starts"][request])
    if "mask" in options:
        visible = visible & options["mask"]
    if "mask_mod" in options:
        visible = visible & options["mask_mod"](torch.tensor(request), h, i, j)
    visible = visible.expand_as(scores)
    sinks = options.get("sinks", torch.tensor([-math.inf])).to(wide)[:, None, None]
    scores = scores.where(visible, -math.inf), sinks.expand(*scores.shape[:2], 1)
    weights, lse = reference.softmax(torch.cat(scores, -1))
    out = reference.Mixture.apply(weights[..., :-1].to(q.dtype).to(wide), v, visible)
    return out.transpose(0, 1).to(q.dtype), lse


def _take_pairs(array, request, rows, keys):
    array = array[(None,) * (4 - array.ndim)]
    array = array[request if len(array) > 1 else 0, :, :, :keys]
    return array[:, rows] if array.shape[1] > 1 else array


def unfused(batch, dtype, **options):
    q, k_cache, v_cache, lengths, table, offsets = batch.to("cpu")
    options = {name: x.cpu() if torch.is_tensor(x) else x for name, x in options.items()}
    parts, q = [], q.to(dtype)
    rows = q if offsets is None else q.tensor_split(offsets[1:].tolist())
    for request, own in enumerate(rows):
        # The last of a flat batch is its padding.
        number = min(request, len(lengths) - 1)
        j = torch.arange(lengths[request] if request == number else 0)
        size = k_cache.shape[1]
        pages = number if table is None else table[number, j // size].clamp(0, len(k_cache) - 1)
        k, v = (pool.float()[pages, j % size] for pool in (k_cache, v_cache))
        first = 0 if offsets is None else offsets[request]
        pairs = {
            name: _take_pairs(options[name], number, slice(first, first + len(own)), len(j))
            for name in ("bias", "mask")
            if name in options
        }
        parts.append(_attend_alone(number, own, k, v, options | pairs))
    outs, lses = zip(*parts, strict=True)
    if offsets is None:
        return {"out": torch.stack(outs), "lse": torch.stack(lses)}
    return {"out": torch.cat(outs), "lse": torch.cat(lses, 1)}


def assert_right(batch, results, **options):
    results = dict(zip(("out", "lse"), (x.cpu() for x in results), strict=True))
    exact, plain = (unfused(batch, dtype, **options) for dtype in (torch.float64, batch.q.dtype))
    reference.assert_within(results, exact, plain, lambda _: 0)


def check(batch, **options):
    """Tensors in `options` follow the batch to its device."""
    device = batch.q.device
    moved = {name: x.to(device) if torch.is_tensor(x) else x for name, x in options.items()}
    assert_right(batch, paged_attention(*batch, **moved, return_lse=True), **options)


def _scale_by_place(score, b, h, i, j):
    return score * (1 + b / 4) - (i - j) * h / 1024


def _in_stripes(b, h, i, j):
    return ((i - j + h) % 5 != 0) & (j // 40 >= i // 40 - 3 - b)


def _draw_pairs(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


LENGTHS = [700, 1, 0, 129, 16, 300]
MIXED = [1, 1, 2, 129, 0, 37]
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
SCALES = {"k_descale": torch.tensor([0.5, 1.5]), "v_descale": 3.0}
CASES = {
    "decode": ({"heads": (7, 1), "dims": (128, 128)}, {"causal": True}),
    "mixed": ({"queries": MIXED, "heads": (6, 2), "page_size": 32}, {"causal": True}),
    "window": (
        {"queries": 3, "page_size": 0, "dtype": reference.F16, "dims": (40, 72)},
        {"window": (333, 1), "starts": torch.tensor([5, 0, 0, 130, -4, 299]), "scale": 0.2},
    ),
    "functions": (
        {"queries": MIXED, "page_size": 7},
        {
            "softcap": 3.0,
            "alibi_slopes": torch.rand(6, 4, generator=torch.Generator().manual_seed(0)) / 50,
            "sinks": torch.tensor([0.0, 5.0, -math.inf, 2.0]),
            "score_mod": _scale_by_place,
            "mask_mod": _in_stripes,
        },
    ),
    "arrays": (
        {"queries": MIXED},
        {"bias": _draw_pairs(4, sum(MIXED) + 2, 700), "mask": _draw_pairs(6, 1, 1, 704) > -1},
    ),
    "tree": (
        {"queries": 5, "dims": (100, 20)},
        {"causal": True, "mask": _draw_pairs(6, 1, 5, 704) > 0},
    ),
    "fp8": ({"cached": E4M3, "queries": 2, "page_size": 64}, {"causal": True, **SCALES}),
    "fp8-decode": ({"cached": E4M3, "heads": (7, 1), "dims": (128, 128)}, {"causal": True}),
    "fp8-prefill": ({"cached": E5M2, "queries": MIXED}, SCALES),
    "odd": ({"cached": E4M3, "queries": MIXED, "dims": (59, 72)}, {"causal": True}),
    "f32": ({"dtype": F32, "page_size": 1, "heads": (2, 2), "dims": (32, 32)}, {}),
    "wide": ({"dims": (256, 256), "page_size": 256, "heads": (2, 1)}, {}),
}


def check_case(operands, name):
    """Like the other checks here, it takes its device from a list of tensors."""
    shape, options = CASES[name]
    check(draw(LENGTHS, **shape).to(operands[0].device), **options)


def check_latent(operands):
    batch = draw([300, 70], heads=(16, 1), dims=(576, 1), page_size=64).to(operands[0].device)
    check(batch._replace(v_cache=batch.k_cache[..., :512]), scale=0.07)


def check_hidden_nan(operands):
    """A later key reaches no earlier query, and neither does a page before the window."""
    batch = draw([700, 90], 3, page_size=32)
    batch.v_cache[batch.page_table[0, 21], 699 % 32] = math.nan
    batch.k_cache[batch.page_table[1, 2], 89 % 32] = math.inf
    batch.v_cache[batch.page_table[0, 3], :1] = math.nan
    batch.page_table[0, :3] = torch.tensor([-1, 1 << 30, -(1 << 31)])
    batch = batch.to(operands[0].device)
    out, lse = paged_attention(*batch, causal=True, window=(600, None), return_lse=True)
    assert not out[:, 2].isfinite().any()
    lengths = batch.lengths - 1
    earlier = batch._replace(q=batch.q[:, :2], lengths=lengths)
    assert_right(earlier, (out[:, :2], lse[..., :2]), causal=True, window=(600, None))


def check_faults(operands):
    """Only the faulty requests get NaN, and an append leaves what is around the pool alone."""
    good = draw([700, 40, 33, 64, 20, 300], heads=(7, 1), dims=(128, 128)).to(operands[0].device)
    bad = good._replace(lengths=good.lengths.clone(), page_table=good.page_table.clone())
    bad.page_table[1, 2], bad.page_table[2, 2] = len(bad.k_cache), -1
    bad.lengths[3], bad.lengths[4] = -1, 16 * bad.page_table.shape[1] + 1
    out, lse = paged_attention(*bad, causal=True, return_lse=True)
    assert out[1:5].isnan().all()
    assert lse[1:5].isnan().all()
    rest = [0, 5]
    others = good._replace(
        q=good.q[rest], lengths=good.lengths[rest], page_table=good.page_table[rest]
    )
    assert_right(others, (out[rest], lse[rest]), causal=True)

    memory = torch.zeros(len(bad.k_cache) + 2, 16, 1, 128, dtype=BF16, device=out.device)
    append_to_cache(memory[1:-1], torch.ones_like(bad.q[:, :, :1]), *bad[3:])
    written = memory[..., 0, 0].nonzero().tolist()
    places = [[int(bad.page_table[r, j // 16]) + 1, j % 16] for r, j in ((0, 699), (5, 299))]
    assert written == sorted(places)
    assert memory.count_nonzero() == 2 * 128


def assert_same_bits(got, expected):
    for name, x, y in zip(("out", "lse"), got, expected, strict=True):
        differs = x.contiguous().view(torch.uint8) != y.contiguous().view(torch.uint8)
        assert not differs.any(), f"{differs.float().mean():.2%} of {name}'s bytes differ"


def check_invariance(operands, **options):
    """A document of [1, length, heads, size] has one result, however it is computed."""
    q, k, v = (x[0] for x in operands)
    length, device = len(q), q.device
    options |= {"causal": True, "invariant": True, "return_lse": True}
    out, lse = (x[0] for x in attention(*operands, **options))

    def compare(got, rows):
        assert_same_bits(got, (out[rows], lse[:, rows]))

    def surround(x, before, after):
        return torch.cat([30 * x[:before].flip(0), x, x[:after]])

    packed = [surround(x, 37, 9) for x in (q, k, v)]
    ids = reference.ids_of(device, [(5, 20), (-1, 4), (1, 13), (9, length), (2, 9)])
    trained = attention(*(x[None].requires_grad_() for x in packed), segment_ids=ids, **options)
    compare((trained[0][0, 37:-9], trained[1][0, :, 37:-9]), slice(None))

    # A chunk of the document, after a request that decodes.
    chunk = slice(length - 75, length - 30)
    cache = [x.to(device) for x in scatter(([k[:50], k], [v[:50], v]), 48)]
    lengths, offsets = torch.tensor([[50, chunk.stop], [1, 46]], dtype=torch.int32, device=device)
    offsets = torch.nn.functional.pad(offsets, (1, 0))
    queries = torch.cat([q[49:50], q[chunk]])
    got = paged_attention(queries, *cache[:2], lengths, cache[2], offsets, **options)
    compare(got, [49, *range(chunk.start, chunk.stop)])

    rows = torch.tensor([length - 1, 0, length // 2, 130], device=device)
    *pools, table = (x.to(device) for x in scatter(([k], [v]), 16))
    got = paged_attention(q[rows, None], *pools, rows.int() + 1, table.expand(4, -1), **options)
    compare((got[0][:, 0], got[1][..., 0].T), rows)
    return out, lse


def check_invariant_offsets(operands):
    q, k, v = (x[0] for x in operands)
    options = {"causal": True, "corner": "bottom_right", "invariant": True, "return_lse": True}
    out, lse = attention(*operands, **options)
    offsets, kv_offsets = torch.tensor([[0, 3, 43], [0, 11, 11 + len(k)]], device=q.device)
    keys = (torch.cat([x[:11], x]) for x in (k, v))
    got = varlen_attention(q[-43:], *keys, offsets, kv_offsets, **options)
    assert_same_bits((got[0][3:], got[1][:, 3:]), (out[0, -40:], lse[0, :, -40:]))
