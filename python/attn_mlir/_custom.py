"""What a call adds to plain attention, for every framework.

Each built-in is a small score or mask function, written as a user would write it.
"""

import numbers
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from attn_mlir._arguments import Array, Framework
from attn_mlir._scalars import Scalar, Table, Trace

ELEMENTS = {
    "bool": "i1",
    "int8": "i8",
    "int16": "i16",
    "int32": "i32",
    "int64": "i64",
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
}
"""The dtypes that kernels read. `readable_dtype` has one for most others."""

_WIDER = {"uint8": "int16", "uint16": "int32", "uint32": "int64", "float64": "float32"}
_PAIRWISE = ("bias", "mask")

ORIGINS = {"batch": "origin_b", "heads": "origin_h", "queries": "origin_i", "keys": "origin_j"}
"""For a call on a part of an axis: an int32 array whose first element functions see added to it."""


class Arguments(NamedTuple):
    """As the user gave them."""

    softcap: Any = None
    bias: Any = None
    mask: Any = None
    alibi_slopes: Any = None
    sinks: Any = None
    dropout: Any = 0.0
    score_mod: Any = None
    mask_mod: Any = None

    def given(self) -> list[str]:
        names = [name for name, value in zip(self._fields, self, strict=True) if value is not None]
        is_off = isinstance(self.dropout, (float, int)) and self.dropout == 0
        return [name for name in names if name != "dropout" or not is_off]


def is_plain(
    softcap: object,
    bias: object,
    mask: object,
    alibi_slopes: object,
    sinks: object,
    dropout: object,
    score_mod: object,
    mask_mod: object,
) -> bool:
    """Whether these `Arguments` give nothing. Every call asks, so it is spelled out."""
    return (
        softcap is None
        and bias is None
        and mask is None
        and alibi_slopes is None
        and sinks is None
        and score_mod is None
        and mask_mod is None
        and type(dropout) in (float, int)
        and dropout == 0
    )


class Operand(NamedTuple):
    table: Table
    broadcasts: tuple[bool, ...] = ()
    """For a bias or a mask: whether each dimension has size 1."""


class Custom(NamedTuple):
    """All of it that a compilation depends on."""

    softcap: float | None = None
    dropout: float = 0.0
    score_mod: str = ""
    """The traced body, or empty."""
    mask_mod: str = ""
    operands: tuple[Operand, ...] = ()
    gradients: tuple[str, ...] = ()
    """The operands whose gradients are wanted."""

    @property
    def uses_indices(self) -> bool:
        """If not, a part of the batch, the heads or the tokens can be computed as a whole is."""
        return bool(self.operands or self.mask_mod or re.search(r"%[bhij]\b", self.score_mod))

    def with_arrays(self, arrays: Mapping[str, Array]) -> "Custom":
        return self._replace(operands=tuple(_describe(*item) for item in arrays.items()))


def dtype_name(array: Array) -> str:
    return str(getattr(array.dtype, "name", array.dtype)).removeprefix("torch.")


def readable_dtype(name: str, array: Array) -> str:
    dtype = _WIDER.get(dtype_name(array), dtype_name(array))
    if dtype not in ELEMENTS:
        raise TypeError(f"{name} has dtype {array.dtype}, but must be one of {', '.join(ELEMENTS)}")
    return dtype


def table_of(name: str, array: Array) -> Table:
    return Table(name, ELEMENTS[dtype_name(array)], len(array.shape))


def _describe(name: str, array: Array) -> Operand:
    broadcasts = tuple(size == 1 for size in array.shape) if name in _PAIRWISE else ()
    return Operand(table_of(name, array), broadcasts)


class Captures:
    """Names the arrays that a user's function reads. `prepare` makes one fit for a kernel."""

    def __init__(self, function: str, prepare: Callable[[str, Any], Any]) -> None:
        self.arrays: dict[str, Any] = {}
        self._function, self._prepare = function, prepare
        self._seen: list[Any] = []

    def __call__(self, array: Any) -> Table:
        number = next((n for n, seen in enumerate(self._seen) if seen is array), len(self._seen))
        name = f"{self._function}_{number}"
        if number == len(self._seen):
            self.arrays[name] = self._prepare(f"an array that {self._function} reads", array)
            self._seen.append(array)
        return table_of(name, self.arrays[name])


def _check_number(name: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, numbers.Real)):
        raise TypeError(f"{name} is {value!r}, but must be a number")
    return float(value)


def _check_array(framework: Framework, name: str, array: Array, full: Sequence[int]) -> None:
    if not isinstance(array, framework.array_type):
        raise TypeError(f"{name} is a {type(array).__name__}, but must be a {framework.array_name}")
    if name == "mask" and dtype_name(array) != "bool":
        raise TypeError(f"mask has dtype {array.dtype}, but must be bool; add numbers as bias")
    if name != "mask" and not framework.is_float(array.dtype):
        advice = "; pass booleans as mask" if name == "bias" else ""
        raise TypeError(f"{name} has dtype {array.dtype}, but must hold floats{advice}")
    shape = list(array.shape)
    if name == "sinks":
        if shape != list(full):
            raise ValueError(f"sinks has shape {shape}, but must be [heads] = {list(full)}")
        return
    fits = len(shape) <= len(full)
    for size, whole in zip(reversed(shape), reversed(full), strict=False):
        fits = fits and (size == whole or size == 1)
    if not fits:
        axes = ", ".join(("batch", "heads", "Sq", "Skv")[: len(full)])
        raise ValueError(f"{name} has shape {shape}, but must broadcast to [{axes}] = {list(full)}")


def check(
    framework: Framework, given: Arguments, q: Array, k: Array, corner: object
) -> tuple[Custom, dict[str, Any]]:
    """The numbers, and the built-ins' arrays at their full ranks. Traces nothing."""
    softcap = None if given.softcap is None else _check_number("softcap", given.softcap)
    if softcap is not None and not 1e-30 < softcap < 1e30:
        raise ValueError(f"softcap is {softcap}, but must be positive, from 1e-30 to 1e30")
    dropout = _check_number("dropout", given.dropout)
    if not 0 <= dropout < 1:
        raise ValueError(f"dropout is {dropout}, but must be at least 0 and less than 1")
    for name, function in (("score_mod", given.score_mod), ("mask_mod", given.mask_mod)):
        if function is not None and not callable(function):
            raise TypeError(f"{name} is a {type(function).__name__}, but must be a function")

    pairs = q.shape[0], q.shape[2], q.shape[1], k.shape[1]
    if given.alibi_slopes is not None and corner is None and pairs[2] != pairs[3]:
        raise ValueError(
            f"corner is None, but alibi_slopes with {pairs[2]} queries and {pairs[3]} keys needs"
            " 'top_left' or 'bottom_right'"
        )
    arrays = {}
    for name, array, full in (
        ("bias", given.bias, pairs),
        ("mask", given.mask, pairs),
        ("alibi_slopes", given.alibi_slopes, pairs[:2]),
        ("sinks", given.sinks, pairs[1:2]),
    ):
        if array is not None:
            _check_array(framework, name, array, full)
            arrays[name] = array[(None,) * (len(full) - len(array.shape))]
    return Custom(softcap, dropout), arrays


def needs_diagonal(arrays: Mapping[str, Any], corner: object) -> bool:
    """Whether kernels need the array `diagonal`: [Skv - Sq], of int32."""
    return "alibi_slopes" in arrays and corner == "bottom_right"


def refuse(given: Arguments, where: str) -> None:
    if names := given.given():
        raise ValueError(f"{names[0]} is not supported {where}")


def refuse_pairwise(keywords: Mapping[str, Any]) -> None:
    for name, function in zip(_PAIRWISE, ("score_mod", "mask_mod"), strict=True):
        if keywords.get(name) is not None:
            raise ValueError(f"{name} is not supported with context parallelism; use {function}")


def axes_of(name: str, shape: Sequence[int]) -> tuple[Any, ...]:
    """For each dimension of an array, the axis that it is split with, or None."""
    if name == "sinks":
        return ("heads",)
    axes = [None] * len(shape)
    if name in (*_PAIRWISE, "alibi_slopes"):
        return ("batch" if shape[0] != 1 else None, "heads" if shape[1] != 1 else None, *axes[2:])
    return tuple(axes)


def _in_whole(trace: Trace, custom: Custom, letter: str) -> Any:
    """The index b, h, i or j, counted in the whole of a call that is split."""
    index = Scalar(trace, f"%{letter}", "i32")
    for operand in custom.operands:
        if operand.table.name == f"origin_{letter}":
            return index.add(trace.read(operand.table, 0))
    return index


def _place_in_whole(trace: Trace, custom: Custom, body: str) -> str:
    placed = re.sub(r"%([bhij])\b", lambda match: _in_whole(trace, custom, match[1]).name, body)
    return "\n".join([*trace.lines(), placed])


def _read_pair(trace: Trace, custom: Custom, operand: Operand) -> Any:
    indices = *trace.arguments()[-4:-2], *(_in_whole(trace, custom, letter) for letter in "ij")
    pairs = zip(indices, operand.broadcasts, strict=True)
    return trace.read(operand.table, *(0 if broadcasts else index for index, broadcasts in pairs))


def score_body(custom: Custom) -> str:
    """Softcap, then the biases, then the user's function; empty if there are none."""
    operands = {operand.table.name: operand for operand in custom.operands}
    trace = Trace("score_built_in")
    score: Any
    score, b, h, *_ = trace.arguments()
    if custom.softcap is not None:
        score = (score * (1 / custom.softcap)).tanh() * custom.softcap
    if "bias" in operands:
        score = score + _read_pair(trace, custom, operands["bias"])
    if "alibi_slopes" in operands:
        i, j = (_in_whole(trace, custom, letter) for letter in "ij")
        if "diagonal" in operands:
            i = i.add(trace.read(operands["diagonal"].table, 0))
        distance = i.convert("f32").sub(j.convert("f32")).abs()
        score = score - distance * trace.read(operands["alibi_slopes"].table, b, h)
    if not custom.score_mod:
        return trace.finish(score) if trace.lines() else ""
    return _place_in_whole(trace, custom, re.sub(r"%score\b", score.name, custom.score_mod))


def mask_bodies(custom: Custom) -> list[str]:
    bodies = [_place_in_whole(Trace("origin"), custom, custom.mask_mod)] if custom.mask_mod else []
    for operand in custom.operands:
        if operand.table.name == "mask":
            trace = Trace("mask_built_in")
            bodies.append(trace.finish(_read_pair(trace, custom, operand)))
    return bodies


def _fold(x: Any, bits: int) -> Any:
    return x ^ x.logical_right_shift(bits)


def _scramble(x: Any) -> Any:
    """Every bit of `x` reaches the high bits of the result."""
    return _fold(x * 0x7FEB352D, 15) * (0x846CA68B - 2**32)


def _hash(x: Any) -> Any:
    return _fold(_scramble(_fold(x, 16)), 16)


def keep_body(custom: Custom) -> str:
    """Dropout's generator: a hash of the seed and the pair, so every tiling draws the same mask.

    Most of the work is for each row. A pair costs two multiplications.
    """
    trace = Trace("dropout")
    b, h, i, j = (_in_whole(trace, custom, letter) for letter in "bhij")
    first, second = (trace.read(Table("seed", "i32", 1), n) for n in (0, 1))
    key = _hash(_hash(first.add(b)) ^ second)
    row = _hash(_hash(key + h) ^ i)
    column = _fold(j.mul(0x9E3779B9 - 2**32) + _hash(key ^ first), 16)
    draw: Scalar = _scramble(row ^ column)
    threshold = min(round(custom.dropout * 2**32), 2**32 - 1) - 2**31
    return trace.finish(draw.ge(threshold))
