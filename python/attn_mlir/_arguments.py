"""Checks on the arguments of `attention`, for every framework.

They cover what the call means. What a target can do is for the compiler to say.
`torch.compile` traces this module, so sizes may be symbolic: they are only compared.
"""

import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

Corner = Literal["top_left", "bottom_right"]
Window = tuple[int | None, int | None]

KEYWORDS = ("segment_ids", "kv_segment_ids", "causal", "window", "corner", "scale", "deterministic")
"""Those that every kind of `attention` takes."""

LARGEST_F32 = 3.4028234663852886e38
# No row is this long, and the compiler's arithmetic on it cannot overflow.
_OPEN_WINDOW = 1 << 60


class Array(Protocol):
    @property
    def shape(self) -> Sequence[int]: ...

    @property
    def dtype(self) -> Any: ...


class Options(NamedTuple):
    """The checked arguments that are not arrays."""

    causal: bool = False
    left: int | None = None
    right: int | None = None
    bottom_right: bool = False
    scale: float | None = None


class Framework(NamedTuple):
    array_type: Any
    array_name: str
    is_float: Callable[[Any], bool]
    is_integer: Callable[[Any], bool]


def check_flag(name: str, value: object) -> None:
    if value is not True and value is not False:
        raise TypeError(f"{name} is {value!r}, but must be True or False")


def check_keywords(keywords: Iterable[str], allowed: Sequence[str]) -> None:
    for name in keywords:
        if name not in allowed:
            raise TypeError(f"{name} is no argument here; the options are {', '.join(allowed)}")


def check_array(
    framework: Framework, name: str, array: Array, axes: Sequence[str]
) -> Sequence[int]:
    """Returns its shape."""
    if not isinstance(array, framework.array_type):
        raise TypeError(f"{name} is a {type(array).__name__}, but must be a {framework.array_name}")
    shape: Sequence[int] = array.shape
    if len(shape) != len(axes):
        raise ValueError(f"{name} has shape {list(shape)}, but must be [{', '.join(axes)}]")
    return shape


def check_integers(framework: Framework, name: str, array: Array, axes: Sequence[str]) -> None:
    check_array(framework, name, array, axes)
    if not framework.is_integer(array.dtype):
        raise TypeError(f"{name} has dtype {array.dtype}, but must hold integers")


def check_operands(framework: Framework, q: Array, k: Array, v: Array, flat: bool = False) -> None:
    axes = ("tokens", "heads", "head size") if flat else ("batch", "length", "heads", "head size")
    q_shape = check_array(framework, "q", q, axes)
    k_shape = check_array(framework, "k", k, axes)
    v_shape = check_array(framework, "v", v, axes)
    dtype = q.dtype
    for name, array in (("k", k), ("v", v)):
        if array.dtype != dtype:
            raise TypeError(f"{name} has dtype {array.dtype}, but must have q's, {dtype}")
    if not framework.is_float(dtype):
        raise TypeError(f"q has dtype {dtype}, but must be float16, bfloat16 or float32")
    if not flat and k_shape[0] != q_shape[0]:
        raise ValueError(f"k has batch size {k_shape[0]}, but must have q's, {q_shape[0]}")
    if k_shape[-1] != q_shape[-1]:
        raise ValueError(f"k has head size {k_shape[-1]}, but must have q's, {q_shape[-1]}")
    if tuple(v_shape)[:-1] != tuple(k_shape)[:-1]:
        raise ValueError(
            f"v has shape {list(v_shape)}, but must match k's, {list(k_shape)},"
            " in all but the head size"
        )
    heads, kv_heads = q_shape[-2], k_shape[-2]
    if heads != 0 and (kv_heads == 0 or heads % kv_heads != 0):
        raise ValueError(
            f"k has {kv_heads} heads, but must have a divisor of q's {heads};"
            f" the layout is [{', '.join(axes)}]"
        )


def check_segments(
    framework: Framework, q: Array, k: Array, ids: Array | None, kv_ids: Array | None
) -> None:
    if ids is None:
        if kv_ids is not None:
            raise ValueError("kv_segment_ids is given, so segment_ids must be given too")
        return
    for name, array, owner in (("segment_ids", ids, q), ("kv_segment_ids", kv_ids, k)):
        if array is not None:
            check_integers(framework, name, array, ("batch", "length"))
            if tuple(array.shape) != tuple(owner.shape)[:2]:
                raise ValueError(
                    f"{name} has shape {list(array.shape)}, but must be"
                    f" [batch, length] = {list(owner.shape[:2])}"
                )
    if kv_ids is None and q.shape[1] != k.shape[1]:
        raise ValueError(
            f"kv_segment_ids is None, but is needed for {q.shape[1]} queries and {k.shape[1]} keys"
        )


def check_offsets(
    framework: Framework, tokens: int, kv_tokens: int, offsets: Array, kv_offsets: Array | None
) -> None:
    check_integers(framework, "cu_seqlens", offsets, ("segments + 1",))
    if offsets.shape[0] == 0:
        raise ValueError(
            "cu_seqlens is empty, but must hold one more offset than there are segments"
        )
    if kv_offsets is not None:
        check_integers(framework, "kv_cu_seqlens", kv_offsets, ("segments + 1",))
        if kv_offsets.shape[0] != offsets.shape[0]:
            raise ValueError(
                f"kv_cu_seqlens has {kv_offsets.shape[0]} offsets,"
                f" but must have as many as cu_seqlens, {offsets.shape[0]}"
            )
    elif tokens != kv_tokens:
        raise ValueError(
            f"kv_cu_seqlens is None, but is needed for {tokens} queries and {kv_tokens} keys"
        )


def _check_window_side(name: str, size: object) -> int | None:
    if size is None:
        return None
    if isinstance(size, bool) or not isinstance(size, (int, numbers.Integral)):
        raise TypeError(f"window's {name} size is {size!r}, but must be an integer or None")
    if int(size) < 0:
        raise ValueError(
            f"window's {name} size is {size}, but must not be negative; None leaves a side open"
        )
    return int(size) if int(size) < _OPEN_WINDOW else None


def _check_scale(scale: object) -> float | None:
    if scale is None:
        return None
    if isinstance(scale, bool) or not isinstance(scale, (float, numbers.Real)):
        raise TypeError(f"scale is {scale!r}, but must be a number or None")
    if not abs(float(scale)) <= LARGEST_F32:
        raise ValueError(f"scale is {scale}, but must be finite in float32")
    return float(scale)


def check_options(
    causal: bool, window: Window | None, corner: Corner | None, scale: float | None
) -> Options:
    check_flag("causal", causal)
    left = right = None
    if window is not None:
        if not isinstance(window, (tuple, list)) or len(window) != 2:
            raise TypeError(f"window is {window!r}, but must be a pair (left, right) or None")
        left, right = _check_window_side("left", window[0]), _check_window_side("right", window[1])
    if corner not in (None, "top_left", "bottom_right"):
        raise ValueError(f"corner is {corner!r}, but must be 'top_left', 'bottom_right' or None")
    return Options(causal, left, right, corner == "bottom_right", _check_scale(scale))


def has_diagonal(options: Options) -> bool:
    return options.causal or options.left is not None or options.right is not None


def missing_corner(reason: str) -> ValueError:
    return ValueError(
        f"corner is None, but a causal or window mask with {reason} needs one:"
        " 'top_left' aligns the first query with the first key,"
        " and 'bottom_right' the last with the last"
    )


def check_batched(
    framework: Framework,
    q: Array,
    k: Array,
    v: Array,
    segment_ids: Array | None,
    kv_segment_ids: Array | None,
    causal: bool,
    window: Window | None,
    corner: Corner | None,
    scale: float | None,
) -> Options:
    check_operands(framework, q, k, v)
    check_segments(framework, q, k, segment_ids, kv_segment_ids)
    options = check_options(causal, window, corner, scale)
    if corner is None and has_diagonal(options) and q.shape[1] != k.shape[1]:
        raise missing_corner(f"{q.shape[1]} queries and {k.shape[1]} keys")
    return options


def check_varlen(
    framework: Framework,
    tokens: int,
    kv_tokens: int,
    offsets: Array,
    kv_offsets: Array | None,
    causal: bool,
    window: Window | None,
    corner: Corner | None,
    scale: float | None,
) -> Options:
    check_offsets(framework, tokens, kv_tokens, offsets, kv_offsets)
    options = check_options(causal, window, corner, scale)
    if corner is None and has_diagonal(options) and kv_offsets is not None:
        raise missing_corner("kv_cu_seqlens")
    return options
