"""Attention on NumPy arrays: forward only, on the CPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from attn_mlir import _arguments, _capi, _ir, _kernels
from attn_mlir._arguments import Corner, Window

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
    sinks: NDArray[Any] | None = None,
    dropout: float = 0.0,
    score_mod: Callable[..., Any] | None = None,
    mask_mod: Callable[..., Any] | None = None,
    deterministic: bool = False,
    return_lse: bool = False,
) -> Any:
    """Attention over [batch, length, heads, head size] arrays.

    The arguments and results are those of `attn_mlir.torch.attention`. The dtype is float16,
    float32, or the bfloat16 of `ml_dtypes`.
    """
    _arguments.refuse_unbuilt(softcap, bias, sinks, dropout, score_mod, mask_mod)
    _arguments.check_flag("deterministic", deterministic)
    _arguments.check_flag("return_lse", return_lse)
    options = _arguments.check_batched(
        _NUMPY, q, k, v, segment_ids, kv_segment_ids, causal, window, corner, scale
    )
    given = {"segment_ids": segment_ids, "kv_segment_ids": kv_segment_ids}
    ids = {name: array for name, array in given.items() if array is not None}
    id_types = tuple(array.dtype.name for array in ids.values())
    variant = _ir.Variant(q.dtype.name, *_ir.static_sizes(q.shape, v.shape), options, id_types)
    program = _kernels.get_program(variant, _capi.CPU)

    inputs = {"q": q, "k": k, "v": v, **ids}
    operands = {name: _addressable(array) for name, array in inputs.items()}
    batch, length, heads, _ = q.shape
    out = np.empty((batch, length, heads, v.shape[3]), operands["q"].dtype)
    lse = np.empty((batch, heads, length), np.float32)
    operands |= {"out": out, "lse": lse}
    allocate = partial(np.empty, dtype=np.uint8)
    program.run(program.encode(operands, _describe), allocate, lambda array: array.ctypes.data)
    return (out, lse) if return_lse else out
