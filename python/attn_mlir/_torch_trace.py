"""Traces `score_mod` and `mask_mod`, by calling them on scalars that PyTorch defers to."""

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from attn_mlir import _custom, _scalars
from attn_mlir._scalars import Scalar, Trace

_DTYPES = {"i1": torch.bool, "i32": torch.int32, "i64": torch.int64, "f32": torch.float32}
_CAST_METHODS = {"bool": "bool", "int": "int32", "long": "int64", "half": "float16"} | {
    "bfloat16": "bfloat16",
    "float": "float32",
    "double": "float64",
}
_ALIASES = _scalars.OPERATORS | {
    "absolute": "abs",
    "clip": "clamp",
    "divide": "div",
    "true_divide": "div",
    "multiply": "mul",
    "subtract": "sub",
    "negative": "neg",
    "min": "minimum",
    "max": "maximum",
    "greater": "gt",
    "greater_equal": "ge",
    "less": "lt",
    "less_equal": "le",
    "not_equal": "ne",
}
_FILLS = {"zeros": 0, "ones": 1}


class _Part:
    """A tensor with only its first indices given, as in `table[h]`."""

    def __init__(self, trace: Trace, tensor: Tensor, indices: tuple[Any, ...]) -> None:
        self._trace, self._tensor, self._indices = trace, tensor, indices
        self.shape = tensor.shape[len(indices) :]

    def __getitem__(self, more: Any) -> Any:
        more = more if isinstance(more, tuple) else (more,)
        return _index(self._trace, self._tensor, self._indices + more)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self._trace.refuse(f"{name} on a part of a tensor", "; index it to a scalar")


def _index(trace: Trace, tensor: Tensor, indices: tuple[Any, ...]) -> Any:
    if any(index is None or index is ... or isinstance(index, slice) for index in indices):
        trace.refuse("a slice beside a traced index")
    if len(indices) > tensor.dim():
        raise IndexError(f"{trace.name} gives {len(indices)} indices for {tensor.dim()} dimensions")
    if len(indices) < tensor.dim():
        return _Part(trace, tensor, indices)
    return trace.read(trace.capture(tensor), *indices)


def _find_scalar(values: Any) -> Scalar:
    flat = [x for value in values for x in (value if isinstance(value, (tuple, list)) else [value])]
    return next(value for value in flat if isinstance(value, Scalar))


def _fill(x: Scalar, value: float, *_: Any, dtype: Any = None, **__: Any) -> Scalar:
    filled = x.trace.lift(value)
    return filled.convert(x.element) if dtype is None else filled.to(dtype)


def _call(name: str, *operands: Any, **options: Any) -> Any:
    trace = _find_scalar((*operands, *options.values())).trace
    kind = name.removeprefix("new_").removesuffix("_like")
    if kind != name and kind in _FILLS:
        return _fill(operands[0], _FILLS[kind], **options)
    if kind != name and kind == "full":
        return _fill(operands[0], operands[-1], **options)
    if name == "getitem":
        tensor, indices = operands
        return _index(trace, tensor, indices if isinstance(indices, tuple) else (indices,))
    return trace.apply(_ALIASES.get(name, name), *operands, **options)


class _Scalar(Scalar):
    shape = torch.Size()

    @property
    def dtype(self) -> torch.dtype:
        return _DTYPES[self.element]

    def to(self, dtype: Any = None, **_: Any) -> Scalar:
        dtype = getattr(dtype, "dtype", dtype)
        if not isinstance(dtype, torch.dtype):
            return self
        return self.cast(str(dtype).removeprefix("torch."))

    type_as = to

    def where(self, condition: Any, other: Any) -> Scalar:
        return self.trace.apply("where", condition, self, other)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in _CAST_METHODS:
            return lambda: self.cast(_CAST_METHODS[name])
        return lambda *operands, **options: _call(name, self, *operands, **options)

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, operands: Any, options: Any = None) -> Any:
        if function is Tensor.where:
            operands = operands[1], operands[0], *operands[2:]
        name = function.__name__.partition(".")[0].removeprefix("special_").strip("_")
        return _call(name, *operands, **(options or {}))


class _Indexing(TorchFunctionMode):
    """`torch.compile` looks for a `__torch_function__` in an index, but not in a tuple of them."""

    def __torch_function__(
        self, function: Any, _: Any, operands: Any = (), options: Any = None
    ) -> Any:
        is_tuple = function is Tensor.__getitem__ and isinstance(operands[1], tuple)
        if is_tuple and any(isinstance(index, Scalar) for index in operands[1]):
            return _call("getitem", *operands)
        return function(*operands, **(options or {}))


def _fix(number: Any) -> Any:
    # The import is slow, but `torch.compile` has already made it.
    from torch.fx.experimental.symbolic_shapes import guard_scalar

    return guard_scalar(number) if isinstance(number, (int, float)) else number


def trace(
    name: str, function: Callable[..., Any], prepare: Callable[[str, Tensor], Tensor]
) -> tuple[str, dict[str, Tensor]]:
    """The body of `score_mod` or `mask_mod`, and the tensors that it reads."""

    def prepare_tensor(what: str, tensor: Any) -> Tensor:
        if not isinstance(tensor, Tensor):
            body.refuse(f"a {type(tensor).__name__} as a number")
        return prepare(what, tensor)

    captures = _custom.Captures(name, prepare_tensor)
    body = Trace(name, captures)
    body.scalar_type = _Scalar
    if torch.compiler.is_compiling():
        body.fix = _fix
    with _Indexing() if torch.compiler.is_compiling() else contextlib.nullcontext():
        result = function(*body.arguments())
    return body.finish(result), captures.arrays
