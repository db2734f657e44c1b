"""Which tensor of a call carries which axis, and the call on a part of each axis."""

from collections.abc import Iterator, Mapping
from typing import Literal

from torch import Tensor

from attn_mlir import _custom, _torch_custom
from attn_mlir._torch_custom import Extras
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


def arrays(extras: Extras | None) -> Iterator[tuple[str, Tensor, Axes]]:
    """The same for the further tensors."""
    for name, tensor in extras.arrays.items() if extras else ():
        yield name, tensor, _custom.axes_of(name, tensor.shape)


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


def place(
    call: Call, extras: Extras | None, starts: Mapping[Axis, int], first_diagonal: int
) -> tuple[Call, Extras | None]:
    """Tells a call on a part of the tensors where that part starts in the whole."""
    origins = dict(starts)
    if "queries" in starts and (call.causal or call.left is not None or call.right is not None):
        shift = first_diagonal + starts["queries"] - starts.get("keys", 0)
        call = call._replace(shift=shift, bottom_right=False)
        # Functions see the shift in `i` too.
        origins["queries"] -= shift
    if extras is None:
        return call, None
    device = call.q.device
    indices = {_custom.ORIGINS[a]: _torch_custom.make_index(n, device) for a, n in origins.items()}
    return call, Extras(extras.custom, extras.arrays | indices)
