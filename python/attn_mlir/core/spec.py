"""The one value that flows from a public call to the runtime: a `Spec` and named arrays."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

Corner = Literal["top_left", "bottom_right"]
Window = tuple[int | None, int | None]

Arrays = dict[str, Any]
"""A framework's arrays, by the names of docs/reference/runtime.md. There is always a `q`."""

FLOATS = ("float16", "bfloat16", "float32", "float64")
FLOAT8S = ("float8_e4m3fn", "float8_e5m2", "float8_e4m3fnuz", "float8_e5m2fnuz")
INTEGERS = tuple(f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
BROADCASTING = ("bias", "mask", "alibi_slopes")


class Spec(NamedTuple):
    """All of a call but its arrays. Each field has a type that a PyTorch operator can take."""

    causal: bool = False
    left: int | None = None
    right: int | None = None
    bottom_right: bool = False
    shift: int | None = None
    """Added to each query's index, in masks and in functions."""
    scale: float | None = None
    softcap: float | None = None
    dropout: float = 0.0
    score_mod: str = ""
    """The traced function, or empty."""
    mask_mod: str = ""
    deterministic: bool = False
    saves: bool = False
    """Whether the forward gives, and the backward takes, more than `out` and `lse`."""
    gradients: str = ""
    """The names of the arrays to differentiate by, between spaces. If any, it is the backward."""
    result_dtype: str = ""
    """Of `out` or of the gradients, if it is not q's."""
    plans: bool = False
    """Whether the call only makes a plan. Its `q` and `k` then give nothing but their sizes."""
    tangents: str = ""
    """The names of the arrays that have a tangent, which is called after them with a "t" in front.
    If any, the call differentiates the forward or the backward along these."""
    max_score: str = ""
    """Empty, or of what the forward also gives the largest score: "heads" or "rows"."""
    invariant: bool = False
    paged: bool = False
    """Whether `k` and `v` are the pools of a paged cache."""
    row_sums: bool = False
    """Whether a backward gives the sums along its rows, and no gradients."""
    quantizes: bool = False
    """Whether the call only rounds `dout`, or else q, k and v, to FP8."""


Runner = Callable[[Spec, Arrays], Arrays]
"""Gives a call's results, in either direction."""


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """A batch's masks, ready for every layer and for the backward. Its fields are private.

    It is a snapshot: later changes to the ids or offsets that it was made of do not reach it.
    """

    _spec: Spec
    _arrays: Arrays
    _corner: Corner | None


class Shaped(NamedTuple):
    """Stands for an array whose elements do not matter."""

    shape: tuple[Any, ...]
    dtype: Any


class Interface(NamedTuple):
    """What the compiler says of a call."""

    axes: Mapping[str, tuple[str | int, ...]]
    """Of each operand and result. A number is a fixed size."""
    results: Mapping[str, str]
    """Their dtypes, in order."""
    tables: tuple[str, ...]
    """The operands that functions read. Any of them may be given a batch axis."""
    indices: tuple[str, ...]
    """The axes whose indices functions see."""

    def infer_results(self, arrays: Arrays) -> dict[str, Shaped]:
        sizes: dict[str | int, Any] = {}
        for name in reversed(arrays):
            sizes.update(zip(self.axes[name], arrays[name].shape, strict=False))
        if "keys" in sizes:
            sizes["queries_and_keys"] = sizes["queries"] + sizes["keys"]
        return {
            name: Shaped(tuple(sizes.get(axis, axis) for axis in self.axes[name]), dtype)
            for name, dtype in self.results.items()
        }


def has_diagonal(spec: Spec) -> bool:
    return spec.causal or spec.left is not None or spec.right is not None


def dtype_name(dtype: Any) -> str:
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")
