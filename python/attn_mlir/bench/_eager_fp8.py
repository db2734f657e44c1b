"""Eager PyTorch's `fp8_attention` beside our own bf16, forward plus backward."""

import statistics
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from attn_mlir.bench._machine import Machine
from attn_mlir.bench._workloads import Workload
from attn_mlir.torch import attention, fp8_attention

# Rounding alone gives random operands about half of this.
_LARGEST_ERROR = 0.15
_WARM_UP = 2

Step = Callable[[], Sequence[Tensor]]


def make_steps(w: Workload, device: torch.device) -> tuple[Step, Step]:
    """In bf16 and in FP8, on the same operands. Each gives `out` and the three gradients."""
    *leaves, dout = (
        torch.randn(w.shape(heads), device=device, dtype=torch.bfloat16, requires_grad=True)
        for heads in (w.heads, w.kv_heads, w.kv_heads, w.heads)
    )
    ids = None
    if w.packed:
        rows = [torch.repeat_interleave(torch.tensor(row)) for row in w.documents]
        ids = torch.stack(rows).to(device, torch.int32)
    window = None if w.window is None else (w.window - 1, 0)

    def step(attend: Callable[..., Tensor]) -> Sequence[Tensor]:
        out = attend(*leaves, segment_ids=ids, causal=w.causal, window=window)
        return out.detach(), *torch.autograd.grad(out, leaves, dout)

    return partial(step, attention), partial(step, fp8_attention)


def _find_errors(wide: Step, narrow: Step) -> list[float]:
    pairs = ((x.float(), y.float()) for x, y in zip(wide(), narrow(), strict=True))
    return [((y - x).norm() / x.norm()).item() for x, y in pairs]


def report(workloads: Sequence[Workload], machine: Machine, runs: int) -> None:
    """Prints each workload's times and errors, and the mean gain of those that are right."""
    gains = []
    for w in workloads:
        steps = make_steps(w, machine.device)
        errors = _find_errors(*steps)
        shown = "errors of out, dQ, dK, dV: " + ", ".join(f"{error:.1%}" for error in errors)
        if not all(error <= _LARGEST_ERROR for error in errors):
            print(f"{w.name}: wrong, with {shown}", flush=True)
            continue
        times = machine.time_ms(steps * (_WARM_UP + runs))[2 * _WARM_UP :]
        wide, narrow = statistics.median(times[::2]), statistics.median(times[1::2])
        gains.append(wide / narrow)
        print(
            f"{w.name}: bf16 {wide:.2f} ms, FP8 {narrow:.2f} ms, gain {gains[-1]:.2f}; {shown}",
            flush=True,
        )
    if gains:
        print(f"mean gain {statistics.geometric_mean(gains):.2f}, least {min(gains):.2f}")
