"""Compares every element of a contender's results with unfused f32 attention."""

import itertools
from collections.abc import Iterator

import torch
from torch import Tensor

from attn_mlir.bench._workloads import Workload

_SCORES_AT_ONCE = 1 << 27

# Rounding to bf16 alone costs about 0.003 by both measures. The first catches a small fault
# everywhere, the second a large one anywhere.
_RELATIVE_L2_LIMIT = 0.015
_RELATIVE_MAX_LIMIT = 0.04


class WrongResultError(Exception):
    pass


def _blocks(w: Workload) -> Iterator[tuple[int, slice, slice]]:
    """Each block of queries, as its batch row, its range, and the range of keys it may see."""
    for row, lengths in enumerate(w.documents):
        for start, end in itertools.pairwise([0, *itertools.accumulate(lengths)]):
            step = max(1, _SCORES_AT_ONCE // (w.heads * (end - start)))
            for first in range(start, end, step):
                last = min(end, first + step)
                first_key = max(start, first - w.window + 1) if w.window else start
                yield row, slice(first, last), slice(first_key, last if w.causal else end)


def reference(w: Workload, q: Tensor, k: Tensor, v: Tensor, out_grad: Tensor) -> dict[str, Tensor]:
    """`out`, `dq`, `dk` and `dv` in f32, a block of scores at a time."""
    like = {"out": q, "dq": q, "dk": k, "dv": v}
    results = {name: torch.zeros_like(t, dtype=torch.float32) for name, t in like.items()}
    index = torch.arange(w.length, device=q.device)
    for row, queries, keys in _blocks(w):
        blocks = (q[row, queries], k[row, keys], v[row, keys])
        qb, kb, vb = (block.detach().float().requires_grad_() for block in blocks)
        grouped = qb.unflatten(1, (w.kv_heads, -1)) * w.dim**-0.5
        scores = torch.einsum("ihgd,jhd->hgij", grouped, kb)
        if w.causal:
            behind = index[queries, None] - index[keys]
            hidden = (behind < 0) | (behind >= (w.window or w.length))
            scores = scores.masked_fill(hidden, -torch.inf)
        out = torch.einsum("hgij,jhd->ihgd", scores.softmax(-1), vb).flatten(1, 2)
        dq, dk, dv = torch.autograd.grad(out, (qb, kb, vb), out_grad[row, queries].float())
        results["out"][row, queries] = out.detach()
        results["dq"][row, queries] = dq
        results["dk"][row, keys] += dk
        results["dv"][row, keys] += dv
    return results


def verify(results: dict[str, Tensor], expected: dict[str, Tensor]) -> float:
    """Returns the largest relative L2 error, or raises if any result is wrong."""
    largest, faults = 0.0, []
    for name, result in results.items():
        want = expected[name]
        error = result.detach().float() - want
        # A gradient of zero, as with one key a row, is a difference of terms of about size 1.
        size = want if want.any() else torch.ones_like(want)
        l2 = float(torch.linalg.vector_norm(error) / torch.linalg.vector_norm(size))
        peak = float(error.abs().max() / size.abs().max())
        if not (l2 <= _RELATIVE_L2_LIMIT and peak <= _RELATIVE_MAX_LIMIT):
            faults.append(f"{name} is off by {l2:.2g} (L2) and {peak:.2g} (largest)")
        largest = max(largest, l2)
    if faults:
        raise WrongResultError("; ".join(faults))
    return largest
