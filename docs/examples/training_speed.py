"""Times sparse masks, forward mode, second derivatives and a shared prompt, on a CUDA GPU.

Usage: python training_speed.py [ENTRY ...]
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from gallery_speed import draw, milliseconds
from torch import Tensor
from torch.nn.attention import flex_attention as flex

from attn_mlir import compat
from attn_mlir.torch import attention, plan_mask

HEADS, LENGTH, BLOCK = 16, 16384, 128
BACKENDS = ("TRITON", "FLASH")
MASKS: dict[str, Callable[..., Any]] = {
    "sinks": lambda b, h, i, j: (j <= i) & ((j < 128) | (i - j < 2048)),
    "bands": lambda b, h, i, j: (abs(i // 1024 - j // 1024) <= 1) | (j < 256),
}


def step(function: Callable[..., Tensor], operands: list[Tensor]) -> list[Tensor]:
    out = function(*operands)
    return [out, *torch.autograd.grad(out, operands, out.detach())]


def draw_heads_first() -> list[Tensor]:
    return [draw(1, LENGTH, HEADS, 128).transpose(1, 2).requires_grad_() for _ in range(3)]


def draw_blocks() -> flex.BlockMask:
    """Each row of each head has its own random tenth of the blocks."""
    rows = LENGTH // BLOCK
    columns = torch.rand(1, HEADS, rows, rows, device="cuda").argsort().int()
    counts = torch.full_like(columns[..., 0], round(rows / 10))
    # No block is partial, but without a function the FLASH back end would ignore the lists.
    lists = counts * 0, columns, counts, columns
    return flex.BlockMask.from_kv_blocks(*lists, BLOCK, mask_mod=lambda b, h, i, j: j <= i)


def with_function(mask_mod: Callable[..., Any]) -> Callable[..., Tensor]:
    return lambda *x: attention(*(t.transpose(1, 2) for t in x), mask_mod=mask_mod).transpose(1, 2)


def with_backend(block_mask: flex.BlockMask, backend: str) -> Callable[..., Any]:
    torch.compiler.reset()
    compiled = torch.compile(flex.flex_attention, dynamic=False)
    return partial(compiled, block_mask=block_mask, kernel_options={"BACKEND": backend})


def report(name: str, function: Callable[..., Any], operands: list[Tensor]) -> list[Tensor]:
    forward = milliseconds(partial(function, *operands))
    total = milliseconds(partial(step, function, operands))
    print(f"{name}: {total:.3f} ms (forward {forward:.3f})", flush=True)
    return step(function, operands)


def measure_distance(results: list[Tensor], others: list[Tensor]) -> float:
    pairs = zip(results, others, strict=True)
    return max(((x - y).float().norm() / y.float().norm()).item() for x, y in pairs)


def compare(name: str, ours: Callable[..., Any], block_mask: flex.BlockMask) -> None:
    operands = draw_heads_first()
    expected = report(f"{name}, ours", ours, operands)
    for backend in BACKENDS:
        try:
            theirs = report(f"{name}, {backend}", with_backend(block_mask, backend), operands)
        except Exception as error:
            print(f"{name}, {backend}: does not run: {str(error).splitlines()[0]}")
            continue
        print(f"  its results differ from ours by {measure_distance(expected, theirs):.0e}")


def time_blocks() -> None:
    block_mask = draw_blocks()
    compare("blocks", partial(compat.flex_attention, block_mask=block_mask), block_mask)


def time_masks() -> None:
    """FlexAttention's block mask is made once. We find the blocks in every call."""
    for name, mask_mod in MASKS.items():
        block_mask = flex.create_block_mask(mask_mod, None, None, LENGTH, LENGTH, device="cuda")
        compare(name, with_function(mask_mod), block_mask)


def time_planned_mask() -> None:
    """The first mask as a tensor, of which nothing is known without reading all of it."""
    tokens = torch.arange(LENGTH, device="cuda", dtype=torch.int32)
    visible, operands = MASKS["sinks"](0, 0, tokens[:, None], tokens), draw_heads_first()

    def mask_mod(b: Any, h: Any, i: Any, j: Any) -> Any:
        return visible[i, j]

    plan = partial(plan_mask, mask_mod, 1, HEADS, LENGTH, LENGTH, device="cuda")
    expected = report("tensor", with_function(mask_mod), operands)
    distance = measure_distance(
        report("tensor, planned", with_function(plan()), operands), expected
    )
    print(f"  the plan takes {milliseconds(plan):.3f} ms; results differ by {distance:.0e}")


def time_forward_mode() -> None:
    for size, causal in (128, False), (128, True), (64, False):
        tensors = [draw(2, 8192, 2048 // size, size) for _ in range(6)]
        point, direction = tuple(tensors[:3]), tuple(tensors[3:])
        attend = partial(attention, causal=causal)
        forward = milliseconds(partial(attend, *point))
        both = milliseconds(partial(torch.func.jvp, attend, point, direction))
        print(f"forward mode, {size=}, {causal=}: {both:.2f} ms, {both / forward:.2f} forwards")


def time_second_derivatives() -> None:
    def penalize(operands: list[Tensor]) -> None:
        out = attention(*operands, causal=True)
        grads = torch.autograd.grad(out, operands, out, create_graph=True)
        torch.autograd.grad(grads, operands, grads)

    for length in 8192, 32768:
        operands = [draw(1, length, 16, 128).requires_grad_() for _ in range(3)]
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        taken = milliseconds(partial(penalize, operands))
        peak = (torch.cuda.max_memory_allocated() - before) / 2**20
        plain = milliseconds(partial(step, partial(attention, causal=True), operands))
        print(f"penalty, {length=}: {taken:.1f} ms, {taken / plain:.1f} steps, {peak:.0f} MiB")


def time_shared_prompt() -> None:
    def time(batch: int, length: int, **options: Any) -> float:
        operands = [draw(batch, length, heads, 128).requires_grad_() for heads in (32, 8, 8)]
        return milliseconds(partial(step, partial(attention, causal=True, **options), operands))

    for prompt, count, each in (4096, 8, 1024), (1024, 16, 1024), (16384, 8, 512):
        sizes = torch.tensor([prompt] + [each] * count, device="cuda")
        parts = torch.arange(count + 1, device="cuda").repeat_interleave(sizes).int()

        def mask_mod(b: Any, h: Any, i: Any, j: Any, parts: Tensor = parts) -> Any:
            return (parts[j] == 0) | (parts[j] == parts[i])

        shared, repeated = time(1, len(parts), mask_mod=mask_mod), time(count, prompt + each)
        print(
            f"prompt of {prompt}, {count} completions of {each}: {shared:.2f} ms,"
            f" repeated {repeated:.2f} ms, {repeated / shared:.2f}x"
        )


ENTRIES: dict[str, Callable[[], None]] = {
    "blocks": time_blocks,
    "masks": time_masks,
    "planned_mask": time_planned_mask,
    "forward_mode": time_forward_mode,
    "second_derivatives": time_second_derivatives,
    "shared_prompt": time_shared_prompt,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(ENTRIES), metavar="ENTRY")
    for entry in parser.parse_args().names:
        ENTRIES[entry]()
