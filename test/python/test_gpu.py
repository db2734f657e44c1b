"""Streams, graphs, and sizes that only a GPU has the time for."""

import mmap
import random
import shutil
from functools import partial
from pathlib import Path

import pytest
import torch

import fp8_checking
import reference
from attn_mlir.runtime import capi, kernels
from attn_mlir.torch import attention
from checking import check, force_sums
from commands import run_python
from reference import BF16, F32, differentiate, draw, ids_of

pytestmark = pytest.mark.gpu

assert_equal = partial(torch.testing.assert_close, atol=0, rtol=0)


def draw_on_device(length, heads, kv_heads, dim=128):
    counts = (heads, kv_heads, kv_heads, heads)
    *operands, dout = (torch.randn(1, length, n, dim, device="cuda", dtype=BF16) for n in counts)
    return operands, dout


def draw_ids(length, longest, seed=0):
    rng = random.Random(seed)
    starts = torch.zeros(length, dtype=torch.int32)
    position = 0
    while (position := position + rng.randint(1, longest)) < length:
        starts[position] = 1
    return starts.cumsum(0, dtype=torch.int32)[None].cuda()


def step(operands, dout, ids, deterministic=True):
    options = {"segment_ids": ids, "causal": True, "deterministic": deterministic}
    return differentiate(partial(attention, **options, return_lse=True), operands, dout=dout)


def assert_document_is_right(results, operands, dout, ids, token):
    """Checks the document that holds `token`, for the last KV head."""
    (tokens,) = (ids[0] == ids[0, token]).nonzero(as_tuple=True)
    span = slice(int(tokens[0]), int(tokens[-1]) + 1)
    group = operands[0].shape[2] // operands[1].shape[2]

    def part(name, tensor):
        heads = slice(-1 if name[-1] in "kv" else -group, None)
        return tensor[:, heads, span] if name == "lse" else tensor[:, span, heads]

    reference.assert_accurate(
        {name: part(name, result) for name, result in results.items()},
        partial(reference.attention, causal=True),
        [part(name, tensor) for name, tensor in zip("qkv", operands, strict=True)],
        dout=part("out", dout),
    )


@pytest.mark.parametrize("dim", [64, 128])
@pytest.mark.parametrize("longest", [None, 40, 900, 5000])
@pytest.mark.parametrize("deterministic", [False, True])
def test_several_items_for_each_multiprocessor(device, dim, longest, deterministic):
    ids = longest and torch.cat([draw_ids(1500, longest, seed) for seed in range(3)])
    operands = draw(device, 3, 1500, heads=16, kv_heads=4, dim=dim)
    check(operands, segment_ids=ids, causal=True, deterministic=deterministic)


@pytest.mark.parametrize("dim", [64, 128])
def test_several_fp8_items_for_each_multiprocessor(device, dim):
    ids = torch.cat([draw_ids(1500, 900, seed) for seed in range(3)])
    operands = draw(device, 3, 1500, heads=16, kv_heads=8, dim=dim, dtype=F32)
    fp8_checking.check(operands, segment_ids=ids, causal=True)


@pytest.mark.parametrize("longest", [600, 10**6])
def test_deterministic_gradients_have_the_same_bits(longest):
    call = *draw_on_device(8192, 16, 4), draw_ids(8192, longest)
    first = step(*call)
    for _ in range(5):
        assert_equal(step(*call), first)


@pytest.mark.parametrize("deterministic", [False, True])
def test_graphs_replay_with_new_documents(deterministic):
    (operands, dout), ids = draw_on_device(1000, 4, 1), draw_ids(1000, 300)
    step(operands, dout, ids, deterministic)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = step(operands, dout, ids, deterministic)
    unsorted = ids_of("cuda", [(1, 300), (0, 400), (1, 290), (-1, 10)])
    for new_ids in (draw_ids(1000, 50), unsorted, torch.zeros_like(ids)):
        ids.copy_(new_ids)
        operands[0].normal_()
        graph.replay()
        expected = partial(reference.attention, segment_ids=ids, causal=True)
        reference.assert_accurate(results, expected, operands, dout=dout)


def test_a_new_forward_brings_its_backward(monkeypatch):
    operands, dout = draw_on_device(100, 2, 1, dim=40)
    out = attention(*(t.requires_grad_() for t in operands), scale=0.3)
    monkeypatch.setattr(kernels, "compile_kernel", None)
    assert torch.autograd.grad(out, operands, dout)[0].isfinite().all()


def test_side_streams():
    calls = [(*draw_on_device(2000, 4, 1), draw_ids(2000, 500, seed)) for seed in range(3)]
    expected = [step(*call) for call in calls]
    torch.cuda.synchronize()
    results = []
    for operands, dout, ids in calls:
        with torch.cuda.stream(torch.cuda.Stream()):
            # Work on any other stream would overtake these copies, and read zeros.
            late = [torch.zeros_like(t) for t in operands]
            torch.cuda._sleep(50_000_000)
            for copy, operand in zip(late, operands, strict=True):
                copy.copy_(operand)
            results.append(step(late, dout, ids))
    torch.cuda.synchronize()
    assert_equal(results, expected)


def test_nothing_waits_for_the_device():
    call = *draw_on_device(1000, 4, 1), draw_ids(1000, 300)
    step(*call)
    torch.cuda._sleep(2_000_000_000)
    slept = torch.cuda.Event()
    slept.record()
    step(*call)
    assert not slept.query()


def test_a_million_tokens_in_linear_memory():
    extra = {}
    for length in (100_000, 1_000_000):
        (operands, dout), ids = draw_on_device(length, 4, 1), draw_ids(length, 2000)
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        results = step(operands, dout, ids, deterministic=False)
        extra[length] = torch.cuda.max_memory_allocated() - before
        for token in (0, length // 2, length - 1):
            assert_document_is_right(results, operands, dout, ids, token)
        del results
    assert extra[1_000_000] <= 11 * extra[100_000]


def test_more_than_two_to_the_31_elements():
    length = 2**19 + 3000
    (operands, dout), ids = draw_on_device(length, 32, 8), draw_ids(length, 1000)
    assert operands[0].numel() > 2**31
    results = step(operands, dout, ids, deterministic=False)
    for token in (0, 2**19, length - 1):
        assert_document_is_right(results, operands, dout, ids, token)
    del results, operands, dout
    torch.cuda.empty_cache()


def test_ten_thousand_launches_of_random_shapes():
    """Neither hangs nor grows. Each row's weights sum to one, so values of one give one."""
    rng, longest = random.Random(0), 1500
    q, k = torch.randn(2, 3, longest, 12, 128, device="cuda", dtype=BF16)
    ones = torch.ones_like(k)
    documents = [draw_ids(longest, limit, limit) for limit in (3, 40, 300, 5000)]
    worst = torch.zeros((), device="cuda")

    def launch_twice():
        batch, kv_heads = rng.randint(1, 3), rng.randint(1, 3)
        length = rng.randint(1, rng.choice([20, 300, longest]))
        operands = [
            tensor[:batch, :length, :heads]
            for tensor, heads in ((q, 4 * kv_heads), (k, kv_heads), (ones, kv_heads))
        ]
        ids = rng.choice(documents)[:, -length:].expand(batch, -1)
        results = step(operands, operands[0], ids, deterministic=rng.random() < 0.25)
        torch.maximum(worst, (results["out"] - 1).abs().max() + 0 * results["dk"].max(), out=worst)

    def measure_memory():
        # Autograd's thread lets go of a step's tensors only after it has returned the results.
        nothing = torch.empty(0, device="cuda", requires_grad=True)
        nothing.neg().backward(nothing.detach())
        torch.cuda.synchronize()
        resident_pages = int(Path("/proc/self/statm").read_text().split()[1])
        return resident_pages * mmap.PAGESIZE, torch.cuda.memory_allocated()

    for _ in range(200):
        launch_twice()
    host, device = measure_memory()
    for _ in range(5000):
        launch_twice()
    host_after, device_after = measure_memory()
    assert worst.item() < 0.02
    assert device_after == device
    assert host_after - host < 16 << 20


SANITIZED = """
import torch
from attn_mlir.torch import attention, fp8_attention

ids = torch.tensor([[0] * 190 + [1] * 3 + [2] * 133 + [-1] * 7]).int().cuda()


def leaf(*shape, dtype=torch.bfloat16):
    return torch.randn(shape).to("cuda", dtype).requires_grad_()


def step(dim, dtype=torch.bfloat16, attend=attention, **options):
    q, k, v = (leaf(1, 333, heads, dim, dtype=dtype) for heads in (2, 1, 1))
    out = attend(q, k, v, segment_ids=ids, causal=True, **options)
    out.backward(out.detach())
    torch.cuda.synchronize()
"""
SANITIZED_CALLS = {
    "plain": "[step(d, deterministic=fixed) for d in (64, 128, 256) for fixed in (False, True)]",
    "fp8": "[step(d, attend=fp8_attention) for d in (64, 128)]",
    "synchronous": "step(64, torch.float32)",
    "functions": "step(64, bias=leaf(2, 333, 333), sinks=leaf(2), dropout=0.1, "
    "mask_mod=lambda b, h, i, j: (i + j) % 200 < 150)",
}


@pytest.fixture(params=["memcheck", "racecheck", "synccheck"])
def sanitize(request):
    """Racecheck reports a block's third item, since one lane frees a mailbox for its warp."""
    if not shutil.which("compute-sanitizer"):
        pytest.skip("needs compute-sanitizer")
    sanitizer = ["compute-sanitizer", f"--tool={request.param}", "--error-exitcode=1"]

    def run(calls, **environment):
        # Without its cache, PyTorch gives each tensor an allocation of its own.
        environment["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"
        result = run_python(SANITIZED + calls, under=sanitizer, environment=environment)
        assert result.returncode == 0, result.stdout[:6000] + result.stderr
        assert "0 errors" in result.stdout

    return run


@pytest.mark.parametrize("calls", SANITIZED_CALLS)
def test_compute_sanitizer_finds_nothing(sanitize, calls):
    sanitize(SANITIZED_CALLS[calls])


@pytest.mark.parametrize("dim", [64, 80, 128])
def test_compute_sanitizer_finds_nothing_in_sums_of_dq(sanitize, dim):
    if capi.gpu(0).target != "sm_90a":
        pytest.skip("only Hopper's backward holds two methods")
    sanitize(f"step({dim})", ATTN_MLIR_SCHEDULES=force_sums(dim, is_packed=True))
