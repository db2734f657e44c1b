"""Which tensor of a call carries which axis, and the call on a part of each axis."""

from collections.abc import Iterator, Mapping
from typing import Literal

from torch import Tensor

from attn_mlir._torch_ops import Call

Axis = Literal["batch", "heads", "kv_heads", "queries", "keys"]
Axes = tuple[Axis | None, ...]

OUT: Axes = ("batch", "queries", "heads", None)
LSE: Axes = ("batch", "heads", "queries")

_AXES: dict[str, Axes] = {
    "q": OUT,
    "k": ("batch", "keys", "kv_heads", None),
    "v": ("batch", "keys", "kv_heads", None),
    "segment_ids": ("batch", "queries"),
    "kv_segment_ids": ("batch", "keys"),
    "plan": ("batch", None, "queries"),
    "kv_plan": ("batch", None, "keys"),
}


def tensors(call: Call) -> Iterator[tuple[str, Tensor, Axes]]:
    """Each tensor's name, value and axes. A dimension with no axis is never split."""
    for name, value in zip(call._fields, call, strict=True):
        if isinstance(value, Tensor):
            yield name, value, _AXES.get(name, (None,) * value.dim())


def separate_ids(call: Call) -> Call:
    """Gives the keys ids of their own, which can then be split in another way than the queries'."""
    if call.kv_segment_ids is None:
        return call._replace(kv_segment_ids=call.segment_ids)
    return call


def index(axes: Axes, parts: Mapping[Axis, slice]) -> tuple[slice, ...]:
    return tuple(parts[axis] if axis and axis in parts else slice(None) for axis in axes)


def diagonal(call: Call, q_length: int, kv_length: int) -> int:
    """The first query's diagonal, given the global lengths."""
    return kv_length - q_length if call.bottom_right else 0


def place(call: Call, starts: Mapping[Axis, int], first_diagonal: int) -> Call:
    """Tells a call on a part of the tensors where that part starts in the whole."""
    if "queries" in starts and (call.causal or call.left is not None or call.right is not None):
        shift = first_diagonal + starts["queries"] - starts.get("keys", 0)
        call = call._replace(shift=shift, bottom_right=False)
    return call
