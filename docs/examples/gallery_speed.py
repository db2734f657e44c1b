"""Times the gallery against compiled FlexAttention, and decoding against a copy, on a CUDA GPU.

Usage: python gallery_speed.py [--alone] [--with-host] [ENTRY ...]

FlexAttention's block mask is made once, outside the timing. Ours is planned in every call.
Calls are queued ahead of the device, as in a model. `--with-host` lets the device wait for them.
"""

import argparse
import math
import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import gallery
import torch
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

from attn_mlir.torch import attention

BATCH, LENGTH, HEADS, DIM = 2, 8192, 16, 128
HEAD_START_CYCLES = 100_000_000


def milliseconds(action: Callable[[], object], with_host: bool = False) -> float:
    """The median of three runs of back-to-back calls, each of about 40 ms."""

    def run(repeats: int) -> float:
        start, stop = (torch.Event("cuda", enable_timing=True) for _ in range(2))
        if not with_host:
            torch.cuda._sleep(HEAD_START_CYCLES)
        start.record()
        for _ in range(repeats):
            action()
        stop.record()
        stop.synchronize()
        return start.elapsed_time(stop) / repeats

    run(1)
    repeats = math.ceil(40 / run(1))
    return statistics.median(run(repeats) for _ in range(3))


def draw(*shape: int) -> Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def make_entries() -> dict[str, tuple[dict[str, Any], list[Tensor]]]:
    """Each entry's keywords, and the tensors that it learns."""
    table = torch.randn(HEADS, 257, device="cuda", requires_grad=True)
    gains = torch.ones(HEADS, device="cuda", requires_grad=True)
    prefixes = torch.tensor([1000, 3000], device="cuda", dtype=torch.int32)
    return {
        "causal": ({"causal": True}, []),
        "causal_mod": ({"mask_mod": lambda b, h, i, j: j <= i}, []),
        "prefix_lm": (gallery.prefix_lm(prefixes), []),
        "chunked": (gallery.chunked(2048), []),
        "neighbourhood": (gallery.neighbourhood(64, 6), []),
        "relative_bias": (gallery.relative_bias(table), [table]),
        "frozen_bias": (gallery.relative_bias(table.detach()), []),
        "custom_score": (gallery.custom_score(gains), [gains]),
        "frozen_score": (gallery.custom_score(gains.detach()), []),
        "softcap": ({"causal": True, "softcap": 30.0}, []),
        "alibi": ({"causal": True, "alibi_slopes": torch.rand(HEADS, device="cuda") / 99}, []),
        "dropout": ({"causal": True, "dropout": 0.1}, []),
    }


def with_flex(score_mod: Any = None, mask_mod: Any = None) -> Callable[..., Tensor]:
    blocks = mask_mod and create_block_mask(mask_mod, BATCH, None, LENGTH, LENGTH, device="cuda")
    torch.compiler.reset()
    compiled: Any = torch.compile(flex_attention, dynamic=False)
    return lambda *x: compiled(*(t.transpose(1, 2) for t in x), score_mod, blocks).transpose(1, 2)


def time_entry(
    name: str, keywords: dict[str, Any], learned: list[Tensor], options: argparse.Namespace
) -> None:
    timed = partial(milliseconds, with_host=options.with_host)
    q, k, v, dout = (draw(BATCH, LENGTH, HEADS, DIM) for _ in range(4))
    wanted = [t.requires_grad_() for t in (q, k, v)] + learned

    def step(function: Callable[..., Tensor]) -> list[Tensor]:
        out = function(q, k, v)
        return [out, *torch.autograd.grad(out, wanted, dout)]

    ours = partial(attention, **keywords)
    forward, total = timed(partial(ours, q, k, v)), timed(partial(step, ours))
    line = f"{name}: {total:.2f} ms (forward {forward:.2f})"
    if not options.alone and all(keyword.endswith("_mod") for keyword in keywords):
        flex = with_flex(**keywords)
        pairs = zip(step(ours), step(flex), strict=True)
        distance = max(((x - y).float().norm() / y.float().norm()).item() for x, y in pairs)
        other = timed(partial(step, flex))
        line += (
            f"; FlexAttention {other:.2f} ms, {other / total:.2f}x; they differ by {distance:.0e}"
        )
    print(line, flush=True)


def time_decoding() -> None:
    k, v = (draw(8, 32768, 8, DIM) for _ in range(2))
    copy = torch.empty_like(k)
    bandwidth = 2 * k.nbytes / milliseconds(partial(copy.copy_, k)) / 1e9
    for heads in (8, 32, 64):
        taken = milliseconds(partial(attention, draw(8, 1, heads, DIM), k, v))
        share = 2 * k.nbytes / taken / 1e9 / bandwidth
        print(f"decode, {heads} heads: {taken:.3f} ms, {share:.2f} of {bandwidth:.2f} TB/s")


if __name__ == "__main__":
    entries = make_entries()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--alone", action="store_true", help="leave FlexAttention out")
    parser.add_argument("--with-host", action="store_true", help="include waits for the host")
    parser.add_argument("names", nargs="*", default=[*entries, "decode"], metavar="ENTRY")
    arguments = parser.parse_args()
    for entry in arguments.names:
        if entry == "decode":
            time_decoding()
        else:
            time_entry(entry, *entries[entry], arguments)
