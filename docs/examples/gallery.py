"""Kinds of attention that are no argument of `attention`, in a few lines each.

Each function returns keywords for `attn_mlir.torch.attention`. FlexAttention takes the same
`score_mod` and `mask_mod`. Run this file to draw the masks, as SVG files in the current folder.
"""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from attn_mlir.torch import draw_mask


def prefix_lm(prefix_lengths: Tensor) -> dict[str, Any]:
    """Every token sees its row's prefix, and the rest is causal. This solves to intervals."""
    return {"mask_mod": lambda b, h, i, j: (j < prefix_lengths[b]) | (j <= i)}


def chunked(size: int) -> dict[str, Any]:
    """Causal within each chunk of tokens. This solves to intervals too."""
    return {"mask_mod": lambda b, h, i, j: (i // size == j // size) & (j <= i)}


def neighbourhood(width: int, radius: int) -> dict[str, Any]:
    """A pixel of a row-major image sees the square around it. This gets a list of blocks."""

    def is_near(b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
        rows, columns = i // width - j // width, i % width - j % width
        return (rows.abs() <= radius) & (columns.abs() <= radius)

    return {"mask_mod": is_near}


def relative_bias(table: Tensor) -> dict[str, Any]:
    """A learned bias for each head and distance, from a table of [heads, 2 * reach + 1]."""
    reach = table.shape[1] // 2

    def add_bias(score: Tensor, b: Tensor, h: Tensor, i: Tensor, j: Tensor) -> Tensor:
        return score + table[h, (i - j).clamp(-reach, reach) + reach]

    return {"score_mod": add_bias}


def custom_score(gains: Tensor) -> dict[str, Any]:
    """`custom_score.mlir`: causal, with a learned gain for each head and a cap of 30."""
    return {
        "score_mod": lambda score, b, h, i, j: 30 * torch.tanh(score * gains[h] / 30),
        "mask_mod": lambda b, h, i, j: j <= i,
    }


if __name__ == "__main__":
    for name, keywords in {
        "prefix_lm": prefix_lm(torch.tensor([700])),
        "chunked": chunked(600),
        "neighbourhood": neighbourhood(64, 5),
    }.items():
        Path(f"{name}.svg").write_text(draw_mask(2048, **keywords))
