"""Mask functions that know their blocks."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from attn_mlir.core import arguments, surveys
from attn_mlir.torch import calls, operators
from attn_mlir.torch.framework import TORCH, describe

_LARGEST_BLOCK = 1 << 30


def is_listed(
    b: Any, h: Any, i: Any, j: Any, counts: Tensor, columns: Tensor, size: tuple[int, int]
) -> Any:
    """The tracer takes this as one operation. On tensors, it searches the lists."""
    if torch.overrides.has_torch_function((b, h, i, j)):
        operands = b, h, i, j, counts, columns, size
        return torch.overrides.handle_torch_function(is_listed, operands[:4], *operands)
    row = i // size[0]
    place = tuple(x.clamp(max=n - 1) for x, n in zip((b, h, row), counts.shape, strict=True))
    is_used = torch.arange(columns.shape[3], device=columns.device) < counts[place][..., None]
    is_found = (is_used & (columns[place] == (j // size[1])[..., None])).any(-1)
    return is_found & (row < counts.shape[2])


def in_blocks(
    counts: Tensor, columns: Tensor, block_size: int | tuple[int, int]
) -> Callable[..., Any]:
    """A `mask_mod` that shows only the listed blocks of pairs, and so pays only for those.

    Args:
        counts: [batch, Hq, rows of blocks] integers: how many blocks each row lists. The batch and
            the heads may have size 1.
        columns: [batch, Hq, rows of blocks, capacity]: the numbers of those blocks, in any order.
        block_size: The queries and the keys of a block, or one number for both.
    """
    axes = "batch", "heads", "rows of blocks"
    shape = arguments.check_integers(TORCH, "counts", counts, axes)
    whole = arguments.check_integers(TORCH, "columns", columns, (*axes, "capacity"))
    if shape != whole[:3]:
        raise ValueError(
            f"counts has shape {list(shape)}, but must have one for each list in columns, whose"
            f" shape is {list(whole)}"
        )
    sizes = tuple(block_size) if isinstance(block_size, (tuple, list)) else (block_size,) * 2
    if len(sizes) != 2:
        raise TypeError(f"block_size is {block_size!r}, but must be an integer or a pair of them")
    for side in sizes:
        arguments.check_integer("block_size", side, 1, TORCH.integer_types)
    size = min(sizes[0], _LARGEST_BLOCK), min(sizes[1], _LARGEST_BLOCK)
    if whole[3] == 0:
        columns = columns.new_full((*shape, 1), -1)
    counts, columns = (
        x if x.dtype == torch.int32 else x.long().clamp(-1, _LARGEST_BLOCK).int()
        for x in (counts, columns)
    )
    return lambda b, h, i, j: is_listed(b, h, i, j, counts, columns, size)


def plan_mask(
    mask_mod: Callable[..., Any],
    batch: int,
    heads: int,
    length: int,
    kv_length: int,
    *,
    device: torch.device | str,
) -> Callable[..., Any]:
    """The same mask, with its hidden and its wholly visible blocks worked out once.

    Calls with up to these sizes then evaluate `mask_mod` only in the other blocks. The tensors that
    it reads must keep their values.
    """
    given = {
        "mask_mod": mask_mod, "score_mod": None,
        "batch": batch, "heads": heads, "length": length, "kv_length": kv_length,
    }  # fmt: skip
    plan = surveys.plan_mask
    if calls.breaks_graph(given):
        plan = torch.compiler.disable(plan)
    with torch.no_grad():
        return plan(TORCH, describe, operators.run, given, torch.empty(0, device=device))
