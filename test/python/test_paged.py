"""Attention over a paged cache, and appending to one."""

import math
from functools import partial

import jax
import jax.numpy as jnp
import pytest
import torch

import attn_mlir.jax
import emulation
import paged_checking
from attn_mlir.core import paged
from attn_mlir.core.spec import Spec
from attn_mlir.runtime.variants import Variant
from attn_mlir.torch import append_to_cache, in_blocks, launches, paged_attention
from attn_mlir.torch.framework import TORCH
from attn_mlir.tune import _screen
from paged_checking import CASES, E4M3, LENGTHS, MIXED, assert_right, check, draw
from reference import BF16, F32

pytestmark = pytest.mark.usefixtures("poisoned_memory")
SAFETY = [paged_checking.check_hidden_nan, paged_checking.check_faults]


@pytest.fixture
def here(device):
    return [torch.empty(0, device=device)]


@pytest.fixture(scope="module")
def on_nvidia(check_on):
    return lambda target, using, *rest: check_on(target, [torch.empty(0)], *rest, using=using)


@pytest.mark.parametrize("name", CASES)
def test_cases(here, name):
    paged_checking.check_case(here, name)


@pytest.mark.parametrize("function", [*SAFETY, paged_checking.check_latent])
def test_safety_and_latent_attention(here, function):
    function(here)


@pytest.mark.parametrize(
    ("target", "name"),
    [
        *(("sm_90a", name) for name in ("decode", "mixed", "window", "functions", "fp8-prefill")),
        *(("sm_100f", name) for name in ("decode", "mixed", "functions")),
        *(("sm_90a", name) for name in ("tree", "odd", "fp8-decode")),
        ("sm_80", "mixed"),
    ],
)
def test_cases_on_nvidia(on_nvidia, target, name):
    on_nvidia(target, paged_checking.check_case, name)


@pytest.mark.parametrize("function", [*SAFETY, paged_checking.check_latent])
def test_safety_and_latent_attention_on_hopper(on_nvidia, function):
    on_nvidia("sm_90a", function)


@pytest.mark.parametrize(
    ("chip", "name"), [("gfx950", "mixed"), ("gfx90a", "fp8"), ("gfx942", "tree")]
)
def test_cases_on_amd(monkeypatch, chip, name):
    emulation.emulate(monkeypatch, chip)
    paged_checking.check_case([torch.empty(0)], name)


def paged_variant(dim, few_queries, **fields):
    operands = ("lengths", "int32", ()), ("table", "int32", ())
    spec = Spec(causal=True, paged=True, **fields)
    return Variant(spec, "bfloat16", dim, dim, 4, operands, (), few_queries, page_multiple=16)


@pytest.mark.parametrize(("dim", "few_queries"), [(128, True), (128, False)])
def test_hoppers_kernels_fit_their_registers(dim, few_queries):
    log = _screen.assembler_log(paged_variant(dim, few_queries), "sm_90a", "")
    assert _screen.objection_in(log) is None


def _in_order(order):
    """Stores two pools as one array, [2, pages, page size, heads, size], with its axes in order."""
    back = torch.tensor(order).argsort().tolist()
    return lambda k, v: torch.stack([k, v]).permute(order).contiguous().permute(back)


DEFAULTS = paged_attention.__kwdefaults__
LAYOUTS = {
    "heads before slots": _in_order([0, 1, 3, 2, 4]),
    "heads before pages": _in_order([0, 3, 1, 2, 4]),
    "both in a page": _in_order([1, 0, 3, 2, 4]),
    "both in a slot": _in_order([1, 2, 0, 3, 4]),
    "both in a head": _in_order([1, 3, 2, 0, 4]),
}


def check_for_workspace(batch, **options):
    """Gives the bytes of workspace, which is where a copy would go."""
    check(batch, **options)
    spec, arrays = paged.check_call(TORCH, DEFAULTS | batch._asdict() | options)
    return launches.find(spec, arrays)._workspace_size


def check_layouts(operands, case):
    shape, options = CASES[case]
    batch = draw([70, 3], **shape | {"queries": 5}).to(operands[0].device)
    causal = options["causal"]
    usual = check_for_workspace(batch._replace(v_cache=batch.k_cache), causal=causal)
    for lay_out in LAYOUTS.values():
        k, v = lay_out(batch.k_cache, batch.k_cache)
        assert check_for_workspace(batch._replace(k_cache=k, v_cache=v), causal=causal) == usual


@pytest.mark.parametrize("case", ["mixed", "tree"])
def test_pools_in_the_layouts_of_servers(here, on_nvidia, case):
    check_layouts(here, case)
    on_nvidia("sm_90a", check_layouts, case)


def check_awkward_pools(operands, case):
    """They give the same bits, even right after a call on pools of the same strides."""
    shape, options = CASES[case]
    batch = draw([270, 3], **shape | {"queries": 5}).to(operands[0].device)
    options = {"causal": options["causal"]}
    usual, expected = check_for_workspace(batch, **options), paged_attention(*batch, **options)
    k, v = batch.k_cache, batch.v_cache
    shifted = torch.cat([k.flatten()[:1], k.flatten()])[1:].view(k.shape)
    slots_last = v.permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)
    for awkward in batch._replace(k_cache=shifted), batch._replace(v_cache=slots_last):
        assert check_for_workspace(awkward, **options) <= usual
        assert torch.equal(paged_attention(*awkward, **options), expected)


def test_no_layout_makes_a_pool_need_a_copy(here, on_nvidia):
    check_awkward_pools(here, "mixed")
    on_nvidia("sm_90a", check_awkward_pools, "mixed")


def test_a_request_longer_than_its_mask_gets_nan(device):
    batch = draw(LENGTHS, 5, dims=(100, 20)).to(device)
    mask = torch.ones(6, 1, 5, 300, dtype=torch.bool, device=device)
    out = paged_attention(*batch, causal=True, mask=mask)
    assert out[0].isnan().all()
    assert out[1:].isfinite().all()


def test_random_batches(device):
    """One kernel for each kind of batch meets many lengths, and a pool with gaps between pages."""
    for _ in range(5):
        count = int(torch.randint(1, 9, ()))
        lengths = (torch.rand(count) ** 3 * 2500).int().tolist()
        counts = (torch.rand(count) ** 4 * 90).int().tolist()
        counts[0] += 4 * count
        for queries, heads, dims in ((counts, (6, 2), (64, 64)), (1, (7, 1), (128, 128))):
            batch = draw(lengths, queries, 32 if heads[1] == 2 else 16, heads, dims).to(device)
            both = torch.stack([batch.k_cache, batch.v_cache], 1)
            check(batch._replace(k_cache=both[:, 0], v_cache=both[:, 1]), causal=True)


@pytest.mark.parametrize("empty", ["requests", "queries", "table", "pool"])
def test_empty_operands(device, empty):
    q, k, v, lengths, table, _ = draw([0, 0], heads=(7, 1), dims=(128, 128)).to(device)
    if empty == "requests":
        q, lengths, table = q[:0], lengths[:0], table[:0]
    q, table = q[:, : int(empty != "queries")], table[:, : int(empty != "table")]
    k, v = (x[: int(empty != "pool")] for x in (k, v))
    out, lse = paged_attention(q, k, v, lengths, table, causal=True, return_lse=True)
    assert torch.equal(out, torch.zeros_like(q))
    assert (lse == -math.inf).all()


def test_a_misread_gives_nan_to_its_rows_alone(device):
    batch, allowed = draw([40, 60]).to(device), torch.ones(50, dtype=torch.bool, device=device)
    out = paged_attention(*batch, mask_mod=lambda b, h, i, j: allowed[j])
    assert out[0].isfinite().all()
    assert out[1].isnan().all()


def test_lists_of_blocks_reach_past_the_first_page(device):
    batch = draw([700, 90], 2)
    columns = torch.tensor([21, 0, 2, 9]).expand(1, 1, 22, 4)
    counts = torch.full((1, 1, 22), 4)
    listed = in_blocks(counts.to(device), columns.to(device), 32)
    results = paged_attention(*batch.to(device), mask_mod=listed, return_lse=True)
    assert_right(batch, results, mask=torch.isin(torch.arange(700) // 32, columns))


def test_under_autocast_tokens_follow_the_cache(device):
    batch = draw([700, 40], **CASES["decode"][0])
    new, cache = take_new_tokens(batch)
    wide = batch._replace(q=batch.q.float(), k_cache=cache).to(device)
    with torch.autocast(torch.device(device).type, torch.float16):
        results = decode(new.float().to(device), *wide)
    assert_right(batch, results, causal=True)


def test_wide_page_numbers_do_not_wrap(device):
    batch = draw([700, 40], heads=(7, 1), dims=(128, 128)).to(device)
    table = batch.page_table.long()
    table[1, 0] += 1 << 32
    out = paged_attention(
        *batch._replace(page_table=table, lengths=batch.lengths.long()), causal=True
    )
    assert out.isnan().flatten(1).all(1).tolist() == [False, True]


def take_new_tokens(batch):
    """The keys of the batch's queries, shaped like those, and the cache without them."""
    q, cache, _, lengths, table, offsets = batch
    new = torch.zeros(q.shape[:-2].numel(), *cache.shape[2:])
    before, size = cache.float(), cache.shape[1]
    ends = torch.arange(len(q) + 1) * q.shape[1] if offsets is None else offsets
    for r, length in enumerate(lengths):
        tokens = torch.arange(ends[r], ends[r + 1])
        j = tokens - ends[r + 1] + length
        tokens, j = tokens[j >= 0], j[j >= 0]
        place = r if table is None else table[r, j // size], j % size
        new[tokens], before[place] = before[place], 0
    return new.unflatten(0, q.shape[:-2]).to(q.dtype), before.to(cache.dtype)


def as_jax(x):
    if x is None:
        return None
    plain = x.float() if x.is_floating_point() else x
    return jnp.asarray(plain.numpy(), str(x.dtype).removeprefix("torch."))


def as_torch(x):
    return torch.tensor(jax.device_get(x.astype("float32"))).to(getattr(torch, x.dtype.name))


@pytest.mark.parametrize("framework", ["torch", "jax", "vmap"])
@pytest.mark.parametrize(
    ("queries", "page_size", "cached"), [(MIXED, 7, BF16), (2, 0, BF16), (MIXED, 16, E4M3)]
)
def test_append(device, framework, queries, page_size, cached):
    batch = draw(LENGTHS, queries, page_size, dims=(40, 40), cached=cached)
    new, cache = take_new_tokens(batch)
    descale = torch.tensor([0.5, 4.0]) if cached == E4M3 else None
    new = new if descale is None else (new * descale[:, None]).to(BF16)
    if framework == "jax":
        arrays = map(as_jax, (cache, new, *batch[3:]))
        cache = as_torch(attn_mlir.jax.append_to_cache(*arrays, descale=as_jax(descale)))
    elif framework == "vmap":
        append = partial(attn_mlir.jax.append_to_cache, descale=as_jax(descale))
        pool, tokens, *requests = map(as_jax, (cache, new, *batch[3:]))
        layers = jnp.stack([pool, pool]), jnp.stack([-tokens, tokens])
        cache = as_torch(jax.vmap(lambda *x: append(*x, *requests))(*layers)[1])
    else:
        cache, descale = cache.to(device), None if descale is None else descale.to(device)
        for _ in range(2):
            append_to_cache(cache, new.to(device), *batch.to(device)[3:], descale=descale)
    torch.testing.assert_close(
        cache.float().cpu(), batch.k_cache.float(), rtol=0, atol=0, equal_nan=True
    )


def test_an_fp8_append_saturates(device):
    cache = torch.zeros(1, 1, 1, 2, device=device).to(E4M3)
    new = torch.tensor([1e6, -1e6], device=device).view(1, 1, 1, 2)
    append_to_cache(cache, new, torch.tensor([1], device=device))
    assert cache.float().flatten().tolist() == [448, -448]


def test_jax():
    batch = draw(LENGTHS, **CASES["mixed"][0])
    attend = jax.jit(lambda *x: attn_mlir.jax.paged_attention(*x, causal=True, return_lse=True))
    q, *others = map(as_jax, batch)
    assert_right(batch, map(as_torch, attend(q, *others)), causal=True)
    outs, lses = jax.vmap(lambda own: attend(own, *others))(jnp.stack([-q, q]))
    assert_right(batch, map(as_torch, (outs[1], lses[1])), causal=True)
    with pytest.raises(NotImplementedError, match="paged_attention has no derivative"):
        jax.grad(lambda own: attend(own, *others)[1].sum())(q)


def test_a_jitted_step_in_jax_keeps_a_donated_pool_in_place():
    shape, options = CASES["arrays"]
    batch = draw(LENGTHS, **shape)
    new, cache = take_new_tokens(batch)
    arrays = {name: as_jax(x) for name, x in options.items()}

    @partial(jax.jit, donate_argnums=2)
    def step(new, q, k_cache, *others):
        k_cache = attn_mlir.jax.append_to_cache(k_cache, new, *others[1:])
        return k_cache, attn_mlir.jax.paged_attention(
            q, k_cache, *others, **arrays, return_lse=True
        )

    batch = batch._replace(v_cache=torch.cat([batch.v_cache] * 8))
    given = [as_jax(x) for x in (new, batch.q, torch.cat([cache] * 8), *batch[2:])]
    address, size = given[2].unsafe_buffer_pointer(), given[2].nbytes
    assert step.lower(*given).compile().memory_analysis().temp_size_in_bytes < size / 2
    k_cache, results = step(*given)
    assert k_cache.unsafe_buffer_pointer() == address
    assert_right(batch, map(as_torch, results), **options)


def decode(new, *batch):
    append_to_cache(batch[1], new, *batch[3:])
    return paged_attention(*batch, causal=True, return_lse=True)


def test_a_compiled_step_appends_before_it_attends(device):
    batch = draw([700, 40], **CASES["decode"][0])
    new, cache = take_new_tokens(batch)
    step = torch.compile(decode, backend="aot_eager", fullgraph=True)
    results = step(new.to(device), *batch._replace(k_cache=cache).to(device))
    assert_right(batch, results, causal=True)


@pytest.mark.gpu
@pytest.mark.parametrize("counts", [[1] * 6, MIXED])
def test_a_graph_takes_new_lengths_and_tables(device, counts):
    static = draw(LENGTHS, counts).to(device)
    static_new = torch.zeros_like(static.q[:, :2])
    graph = torch.cuda.CUDAGraph()
    decode(static_new, *static)
    with torch.cuda.graph(graph):
        results = decode(static_new, *static)
    for _ in range(3):
        order = torch.randperm(6).tolist()
        batch = draw([LENGTHS[n] for n in order], [counts[n] for n in order])
        new, cache = take_new_tokens(batch)
        for old, tensor in zip(
            (static_new, *static), (new, *batch._replace(k_cache=cache)), strict=True
        ):
            old.copy_(tensor)
        graph.replay()
        assert_right(batch, results, causal=True)


@pytest.mark.gpu
def test_a_large_pool_is_not_copied(device):
    """The pages lie on both sides of 2^32 bytes."""
    batch = draw([700, 300], **CASES["decode"][0]).to(device)
    pool = torch.empty(1_100_000, 16, 1, 128, dtype=BF16, device=device)
    places = torch.linspace(0, len(pool) - 1, len(batch.k_cache), device=device).int()
    pool[places] = batch.k_cache
    torch.cuda.reset_peak_memory_stats()
    table = places[batch.page_table]
    results = paged_attention(
        batch.q, pool, pool, batch.lengths, table, causal=True, return_lse=True
    )
    assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated() < 1 << 27
    assert_right(batch._replace(v_cache=batch.k_cache), results, causal=True)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"q": torch.zeros(2, 4, 8)}, ValueError, r"q has shape .* \[requests, length, heads"),
        ({"k_cache": torch.zeros(2, 16, 2, 8).half()}, TypeError, "k_cache has dtype float16"),
        ({"v_cache": torch.zeros(2, 8, 2, 8)}, ValueError, "v_cache has shape"),
        ({"lengths": torch.ones(3).int()}, ValueError, "lengths has 3 entries, but there are 2"),
        ({"lengths": torch.ones(2)}, TypeError, "lengths has dtype torch.float32"),
        ({"page_table": torch.ones(3, 1).int()}, ValueError, r"page_table has shape \[3, 1\]"),
        (
            {"bias": torch.ones(3, 9)},
            ValueError,
            r"to \[requests, heads, Sq, keys\] = \[2, 4, 1, 9",
        ),
        ({"mask": torch.ones(16)}, TypeError, "mask has dtype torch.float32, but must be bool"),
        ({"k_descale": -1.0}, ValueError, "k_descale is -1.0, but must be positive"),
        ({"k_descale": torch.ones(3)}, ValueError, r"must broadcast to \[KV heads\] = \[2\]"),
        ({"q": torch.zeros(2, 1, 4, 8).requires_grad_()}, ValueError, "q requires a gradient"),
        (
            {name: torch.zeros(2, 16, 2, 8).to(E4M3) for name in ("k_cache", "v_cache")},
            ValueError,
            "FP8 beside 16-bit queries",
        ),
    ],
)
def test_bad_arguments(change, error, message):
    batch = draw([3, 16], dims=(8, 8), dtype=F32)
    with pytest.raises(error, match=message):
        paged_attention(**(batch._asdict() | change))
