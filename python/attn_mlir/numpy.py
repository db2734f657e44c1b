"""Attention on NumPy arrays: forward only, on the CPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from attn_mlir import _arguments, _capi, _custom, _ir, _kernels
from attn_mlir._arguments import Corner, Window
from attn_mlir._scalars import Scalar, Trace

__all__ = ["attention"]

_NUMPY = _arguments.Framework(
    array_type=np.ndarray,
    array_name="numpy.ndarray",
    is_float=lambda dtype: dtype.name in _ir.FLOAT_TYPES,
    is_integer=lambda dtype: dtype.kind in "iu",
)


def _addressable(array: NDArray[Any]) -> NDArray[Any]:
    """Copies an array whose elements are byte-swapped, or not a whole number of them apart."""
    size = array.itemsize
    if array.dtype.isnative and not any(n % size for n in (array.ctypes.data, *array.strides)):
        return array
    return array.astype(array.dtype.name)


def _describe(array: NDArray[Any]) -> _capi.Buffer:
    strides = [stride // array.itemsize for stride in array.strides]
    return array.ctypes.data, _capi.TYPE_CODES[array.dtype.name], array.shape, strides


_UFUNCS = {
    "absolute": "abs",
    "divide": "div",
    "equal": "eq",
    "greater": "gt",
    "greater_equal": "ge",
    "invert": "bitwise_not",
    "less": "lt",
    "less_equal": "le",
    "multiply": "mul",
    "negative": "neg",
    "not_equal": "ne",
    "power": "pow",
    "subtract": "sub",
    "clip": "clamp",
}


class _Scalar(Scalar):
    def __array_ufunc__(self, function: Any, _: str, *operands: Any, **options: Any) -> Scalar:
        return self.__array_function__(function, None, operands, options)

    def __array_function__(self, function: Any, _: Any, operands: Any, options: Any) -> Scalar:
        name = _UFUNCS.get(function.__name__, function.__name__)
        return self.trace.apply(name, *operands, **options)

    def __array__(self, *_: Any, **__: Any) -> Any:
        self.trace.refuse("an index into a NumPy array", "; pass it as bias or mask")


def _trace(name: str, function: Callable[..., Any] | None) -> str:
    if function is None:
        return ""
    body = Trace(name)
    body.scalar_type = _Scalar
    return body.finish(function(*body.arguments()))


def _check_custom(
    given: _custom.Arguments, q: NDArray[Any], k: NDArray[Any], corner: Corner | None
) -> tuple[_custom.Custom, dict[str, NDArray[Any]]]:
    custom, arrays = _custom.check(_NUMPY, given, q, k, corner)
    for name, array in arrays.items():
        if array.size == 0 and name != "sinks":
            array = np.zeros((1,) * array.ndim, array.dtype)
        arrays[name] = array.astype(_custom.readable_dtype(name, array), copy=False)
    if _custom.needs_diagonal(arrays, corner):
        arrays["diagonal"] = np.array([k.shape[1] - q.shape[1]], np.int32)
    if custom.dropout:
        arrays["seed"] = np.random.randint(-(2**31), 2**31, 2, np.int32)
    bodies = _trace("score_mod", given.score_mod), _trace("mask_mod", given.mask_mod)
    return custom._replace(score_mod=bodies[0], mask_mod=bodies[1]).with_arrays(arrays), arrays


def attention(
    q: NDArray[Any],
    k: NDArray[Any],
    v: NDArray[Any],
    *,
    segment_ids: NDArray[Any] | None = None,
    kv_segment_ids: NDArray[Any] | None = None,
    causal: bool = False,
    window: Window | None = None,
    corner: Corner | None = None,
    scale: float | None = None,
    softcap: float | None = None,
    bias: NDArray[Any] | None = None,
    mask: NDArray[Any] | None = None,
    alibi_slopes: NDArray[Any] | None = None,
    sinks: NDArray[Any] | None = None,
    dropout: float = 0.0,
    score_mod: Callable[..., Any] | None = None,
    mask_mod: Callable[..., Any] | None = None,
    deterministic: bool = False,
    return_lse: bool = False,
) -> Any:
    """Attention over [batch, length, heads, head size] arrays.

    The arguments and results are those of `attn_mlir.torch.attention`. The dtype is float16,
    float32, or the bfloat16 of `ml_dtypes`. NumPy has no way to trace an index into an array, so
    `score_mod` and `mask_mod` can read none. Dropout draws its seed from `numpy.random`.
    """
    _arguments.check_flag("deterministic", deterministic)
    _arguments.check_flag("return_lse", return_lse)
    options = _arguments.check_batched(
        _NUMPY, q, k, v, segment_ids, kv_segment_ids, causal, window, corner, scale
    )
    given = {"segment_ids": segment_ids, "kv_segment_ids": kv_segment_ids}
    ids = {name: array for name, array in given.items() if array is not None}
    id_types = tuple(array.dtype.name for array in ids.values())
    extra = softcap, bias, mask, alibi_slopes, sinks, dropout, score_mod, mask_mod
    custom = None
    arrays: dict[str, NDArray[Any]] = {}
    if not _custom.is_plain(*extra):
        custom, arrays = _check_custom(_custom.Arguments(*extra), q, k, corner)
    variant = _ir.Variant(
        q.dtype.name,
        *_ir.static_sizes(q.shape, v.shape),
        options,
        id_types,
        few_queries=_ir.has_few_queries(q.shape, k.shape),
        custom=custom,
    )
    program = _kernels.get_program(variant, _capi.CPU)

    inputs = {"q": q, "k": k, "v": v, **ids, **arrays}
    operands = {name: _addressable(array) for name, array in inputs.items()}
    batch, length, heads, _ = q.shape
    out = np.empty((batch, length, heads, v.shape[3]), operands["q"].dtype)
    lse = np.empty((batch, heads, length), np.float32)
    operands |= {"out": out, "lse": lse}
    allocate = partial(np.empty, dtype=np.uint8)
    program.run(program.encode(operands, _describe), allocate, lambda array: array.ctypes.data)
    return (out, lse) if return_lse else out
