"""What a kernel depends on, and what the compiler makes of that."""

import functools
import json
import math
import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from attn_mlir.core.spec import BROADCASTING, Arrays, Interface, Spec, dtype_name
from attn_mlir.runtime import capi

# A larger factor would multiply the variants of a kernel for little gain.
_LARGEST_GROUP = 24
# These have no such factor, but fill tiles in two parts, which short documents gain by.
_ODD_GROUPS = (5, 7)
_LARGEST_I32 = 2**31 - 1
# With so few tokens a request, or rows a KV head, a paged cache's bandwidth is the limit.
_FEW_TOKENS, _FEW_ROWS = 4, 64
# No kernel takes more keys at a step.
_LONGEST_RUN = 128

Operand = tuple[str, str, tuple[int | None, ...]]
"""A name, a dtype, and a shape that is None but where it broadcasts."""


class Variant(NamedTuple):
    """All that a compilation depends on. Batch, lengths, head counts and strides stay dynamic."""

    spec: Spec
    dtype: str
    head_size: int
    v_head_size: int
    group_size: int = 1
    operands: tuple[Operand, ...] = ()
    """Besides q, and besides k and v if they have its dtype."""
    numbers: tuple[str, ...] = ()
    """The spec's fields whose values the kernel takes when it runs."""
    few_queries: bool = False
    page_multiple: int = 1
    appends: bool = False
    """Whether the call only writes into a paged cache."""
    any_layout: bool = False
    """Whether a paged cache is read by elements, as its address or its strides demand."""

    def encode(self, **others: object) -> str:
        """The record of docs/reference/runtime.md."""
        fields = self.spec._asdict() | self._asdict() | others
        del fields["spec"], fields["operands"], fields["shift"]
        arrays = {name: {"dtype": dtype, "shape": shape} for name, dtype, shape in self.operands}
        lists = {name: getattr(self.spec, name).split() for name in ("gradients", "tangents")}
        return json.dumps(fields | {"arrays": arrays} | lists)

    def build(self, schedules: str = "", sizes: Mapping[str, int] | None = None) -> str:
        """A module with one op. `schedules` is the inside of `tile.schedules`."""
        return capi.build_call(self.encode(schedules=schedules, sizes=sizes or {}))

    def erase_window(self) -> "Variant":
        """Without the sizes that matter only to the choice of a tuned schedule."""
        sides: dict[str, Any] = {side: 0 for side in ("left", "right") if side in self.numbers}
        if self.spec.causal:
            sides["right"] = None
        return self._replace(spec=self.spec._replace(**sides))

    def backward(self, gradients: str = "q k v", deterministic: bool = False) -> "Variant":
        spec = self.spec._replace(saves=True, gradients=gradients, deterministic=deterministic)
        return self._replace(spec=spec, few_queries=False)


def list_operands(arrays: Arrays) -> tuple[Operand, ...]:
    def describe(name: str, array: Any) -> Operand:
        shape = [1 if name in BROADCASTING and size == 1 else None for size in array.shape]
        return name, dtype_name(array.dtype), tuple(shape)

    usual = [n for n in "qkv" if n in arrays and arrays[n].dtype == arrays["q"].dtype]
    return tuple(describe(name, array) for name, array in arrays.items() if name not in usual)


def _has_few_queries(length: Any, kv_length: Any) -> bool:
    """Whether a forward call gains by sharing each query's keys among several blocks.

    The lengths of an export from JAX may be symbols, and then it is not known to.
    """
    is_known = isinstance(length, int) and isinstance(kv_length, int)
    return is_known and 0 < length <= 16 and kv_length >= 1024


def _find_group_size(group: int, is_packed: bool) -> int:
    return group if is_packed and group in _ODD_GROUPS else math.gcd(group, _LARGEST_GROUP)


def _describe_cache(arrays: Arrays) -> dict[str, Any]:
    """The fields of a variant that are chosen otherwise for a paged cache."""
    (_, length, heads, _), (_, page_size, kv_heads, _) = arrays["q"].shape, arrays["k"].shape
    group, (requests,) = max(heads // max(kv_heads, 1), 1), arrays["lengths"].shape
    # A flat batch may hide one long prompt among its requests.
    most = _FEW_TOKENS * requests if "offsets" in arrays else max(_FEW_TOKENS, _FEW_ROWS // group)
    has_one_page = "table" not in arrays or arrays["table"].shape[1] == 1
    return {
        "group_size": group,
        "few_queries": isinstance(length, int) and isinstance(most, int) and length <= most,
        "page_multiple": _LONGEST_RUN if has_one_page else math.gcd(page_size, _LONGEST_RUN),
    }


def _list_numbers(spec: Spec) -> dict[str, Any]:
    """The fields that a kernel can take as it runs, and what stands for each in a variant."""
    # A row's maximum is taken before the scale, so another scale needs another order of work.
    takes_scale = spec.scale is not None and 2.0**-60 <= spec.scale <= 2.0**60
    return {
        **({"scale": None} if takes_scale else {}),
        **({} if spec.left is None else {"left": spec.left}),
        **({} if spec.right is None or spec.causal else {"right": spec.right}),
        **({"dropout": 0.5} if spec.dropout else {}),
    }


def variant_of(spec: Spec, arrays: Arrays, is_static: bool = False) -> Variant:
    """With `is_static`, the kernel takes no number but the shift."""
    _, length, heads, head_size = arrays["q"].shape
    _, kv_length, kv_heads, v_head_size = arrays["k" if spec.plans else "v"].shape
    fields = {} if is_static else _list_numbers(spec)
    if spec.shift is not None:
        fields["shift"] = None
    if spec.gradients or spec.tangents:
        spec = spec._replace(invariant=False)
    is_packed = any(name.endswith(("ids", "offsets", "plan")) for name in arrays)
    variant = Variant(
        spec._replace(**fields, deterministic=spec.deterministic and bool(spec.gradients)),
        dtype_name(arrays["q"].dtype),
        head_size,
        v_head_size,
        _find_group_size(heads // kv_heads, is_packed) if heads and kv_heads else 1,
        list_operands(arrays),
        tuple(fields),
        not (spec.gradients or spec.tangents or spec.plans) and _has_few_queries(length, kv_length),
    )
    return variant._replace(**_describe_cache(arrays)) if spec.paged else variant


def variant_of_append(arrays: Arrays) -> Variant:
    size, dtype = arrays["pool"].shape[3], dtype_name(arrays["pool"].dtype)
    requests = {name: array for name, array in arrays.items() if name not in ("tokens", "pool")}
    return Variant(Spec(), dtype, size, size, operands=list_operands(requests), appends=True)


def _get_bits(number: float) -> int:
    return int.from_bytes(struct.pack("<f", number), "little")


def get_numbers(spec: Spec) -> dict[str, int]:
    """The arguments for a variant's `numbers`, by the names of the program's parameters."""
    fields = _list_numbers(spec)
    numbers: dict[str, int] = {
        n: min(fields[n], _LARGEST_I32) for n in ("left", "right") if n in fields
    }
    if spec.shift is not None:
        numbers |= {"position": spec.shift, "kv_position": 0}
    if spec.scale and "scale" in fields:
        numbers["scale"] = _get_bits(spec.scale)
        numbers["log2_scale"] = _get_bits(spec.scale * math.log2(math.e))
    if spec.dropout:
        numbers["kept_scale"] = _get_bits(1 / (1 - spec.dropout))
        numbers["threshold"] = min(round(spec.dropout * 2**32) - 2**31, _LARGEST_I32)
    return numbers


def outline(spec: Spec, arrays: Arrays, fix: Callable[[Any], int] = int) -> Variant:
    """A variant with the call's interface and no symbols. `fix` gives a head size's value."""
    general = Spec(
        dropout=0.5 if "seed" in arrays else 0.0,
        score_mod=spec.score_mod,
        mask_mod=spec.mask_mod,
        saves=spec.saves,
        gradients=spec.gradients,
        result_dtype=spec.result_dtype,
        plans=spec.plans,
        paged=spec.paged,
        tangents=spec.tangents,
        max_score=spec.max_score,
        row_sums=spec.row_sums,
        quantizes=spec.quantizes,
    )
    q, v = arrays["q"], arrays["k" if spec.plans else "v"]
    sizes = fix(q.shape[3]), fix(v.shape[3])
    return Variant(general, dtype_name(q.dtype), *sizes, 1, list_operands(arrays))


@functools.lru_cache(maxsize=1024)
def get_interface(variant: Variant) -> Interface:
    answer = json.loads(capi.describe_call(variant.encode()))
    return Interface(
        {name: tuple(axes) for name, axes in answer["axes"].items()},
        {result["name"]: result["dtype"] for result in answer["results"]},
        tuple(answer["tables"]),
        tuple(answer["indices"]),
    )


def describe(spec: Spec, arrays: Arrays) -> Interface:
    return get_interface(outline(spec, arrays))
