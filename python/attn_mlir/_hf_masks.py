"""Reads the mask functions of Hugging Face Transformers, without evaluating them.

Transformers composes a mask from a few closures. Each is known here by its code object, and any
other is refused.
"""

import dataclasses
import inspect
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

import torch
from torch import Tensor
from transformers import masking_utils

_NOT_A_TENSOR = (
    "the model computes with its attention mask itself, which attn_mlir does not support;"
    " use attn_implementation='eager'"
)


@dataclasses.dataclass(eq=False)
class Mask:
    """What one forward pass of a model hands to its layers, in place of a dense mask."""

    causal: bool = False
    left: int | None = None
    right: int | None = None
    length: int | None = None
    """How many queries it was made for."""
    kv_length: int | None = None
    """How many of the keys count. A static cache has unused ones after these."""
    is_real: Tensor | None = None
    """[batch, kv_length]: false for the keys that are padding."""
    documents: Tensor | None = None
    """[batch, Sq]: the ids that Transformers found for a packed batch."""
    positions: Tensor | None = None
    """The model's `position_ids`, for layers that do not pass them on."""
    arguments: dict[bool, dict[str, Any]] = dataclasses.field(default_factory=dict)
    """The masks as `attention` takes them, by whether a layer's attention is across sequences.

    The first layer works them out for the rest.
    """

    # With a static cache, `generate` makes the mask and the model then treats it as a tensor.
    ndim = 4

    def contiguous(self) -> "Mask":
        return self

    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{_NOT_A_TENSOR} (it asked for {name})")

    def _refuse(self, _: object) -> NoReturn:
        raise TypeError(_NOT_A_TENSOR)

    __add__ = __radd__ = __getitem__ = _refuse

    @property
    def has_diagonal(self) -> bool:
        return self.causal or self.left is not None or self.right is not None

    def narrow_window(self, left: int, right: int | None) -> None:
        self.left = left if self.left is None else min(left, self.left)
        if right is not None:
            self.right = right if self.right is None else min(right, self.right)


def _code_made_by(factory: str, *arguments: Any) -> object:
    """None if this release of Transformers has no such factory."""
    make = getattr(masking_utils, factory, None)
    return make and make(*arguments).__code__


_AND = _code_made_by("and_masks")
_BEHIND = _code_made_by("sliding_window_overlay", 1)
_AROUND = _code_made_by("sliding_window_bidirectional_overlay", 1)
_PACKED = _code_made_by("packed_sequence_mask_function", None)
_REMAPPED = _code_made_by("remap_positions_for_packed_sequence", None, None)


def _captured(function: Any, name: str) -> Any:
    return function.__closure__[function.__code__.co_freevars.index(name)].cell_contents


def _absorb(mask: Mask, function: Callable[..., Any]) -> None:
    code = getattr(function, "__code__", function)
    if function is masking_utils.causal_mask_function:
        mask.causal = True
    elif code is _AND:
        for part in _captured(function, "mask_functions"):
            _absorb(mask, part)
    elif code is _BEHIND:
        mask.narrow_window(_captured(function, "sliding_window") - 1, None)
    elif code is _AROUND:
        size = _captured(function, "sliding_window")
        mask.narrow_window(size, size)
    elif code is _PACKED:
        mask.documents = _captured(function, "packed_sequence_mask")
    elif code is _REMAPPED:
        # Counting from each document's start moves no causal mask or window.
        _absorb(mask, _captured(function, "mask_function"))
    elif function is not masking_utils.bidirectional_mask_function:
        name = getattr(function, "__qualname__", repr(function)).partition(".<locals>")[0]
        raise ValueError(
            f"the model's mask uses {name}, which attn_mlir does not support; it has causal,"
            " bidirectional, sliding-window, padding and packed masks"
        )


def _find_positions(builder: FrameType) -> Any:
    """The `position_ids` of Transformers' mask builder, or else of the model that called it.

    A builder tells nothing of them beside a cache or a padding mask, and many models give it none.
    """
    if builder.f_locals.get("encoder_hidden_states") is not None:
        return None
    for frame in (builder, _find_model(builder)):
        names, _, _, values = inspect.getargvalues(frame)
        if "position_ids" in names and values.get("position_ids") is not None:
            return values["position_ids"]
    return None


def _find_model(builder: FrameType) -> FrameType:
    """The nearest method: a builder may have decorators, and may be called by another."""
    frame = builder
    while frame.f_back and "self" not in frame.f_code.co_varnames:
        frame = frame.f_back
    return frame


def describe_mask(
    *,
    q_length: int,
    kv_length: int,
    q_offset: int | Tensor = 0,
    kv_offset: int = 0,
    mask_function: Callable[..., Any] = masking_utils.causal_mask_function,
    attention_mask: Tensor | Mask | None = None,
    **_: Any,
) -> Mask:
    """The entry in `AttentionMaskInterface`. Offsets are the first query's and key's positions."""
    if isinstance(attention_mask, Mask):
        return attention_mask
    mask = Mask(length=q_length)
    if not torch.compiler.is_compiling():
        mask.positions = _find_positions(sys._getframe(1))
    _absorb(mask, mask_function)
    if mask.has_diagonal:
        # Only a static cache gives a tensor here, and reading it waits for the device.
        through_last_query = int(q_offset) + q_length - kv_offset
        if through_last_query > kv_length or (through_last_query < kv_length and not mask.causal):
            raise ValueError(
                f"the model's last query is at key {through_last_query} of {kv_length},"
                " but attn_mlir's causal and window masks need it at the last key in use"
            )
        kv_length = through_last_query
    mask.kv_length = kv_length
    if attention_mask is not None:
        if attention_mask.dim() != 2:
            raise ValueError(
                f"attention_mask has shape {list(attention_mask.shape)},"
                " but attn_mlir needs [batch, keys]"
            )
        is_real = attention_mask[:, kv_offset : kv_offset + kv_length].bool()
        mask.is_real = torch.nn.functional.pad(is_real, (0, kv_length - is_real.shape[1]))
    return mask
