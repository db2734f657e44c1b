"""States one call of attention in the `attn` dialect."""

import math
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from attn_mlir import _custom, _fp8
from attn_mlir._arguments import Options

FLOAT_TYPES = {
    "float16": "f16",
    "bfloat16": "bf16",
    "float32": "f32",
    "float64": "f64",
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e5m2": "f8E5M2",
    "float8_e4m3fnuz": "f8E4M3FNUZ",
    "float8_e5m2fnuz": "f8E5M2FNUZ",
}
INTEGER_TYPES = {
    f"{sign}int{bits}": f"{sign}i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)
}

# A larger factor would multiply the variants of a kernel for little gain.
_LARGEST_GROUP = 8

PLAN_FIELDS = 3
_PLAN = dict.fromkeys(("plan", "kv_plan"), f"tensor<?x{PLAN_FIELDS}x?xi32>")


class Variant(NamedTuple):
    """All that a compilation depends on. Batch, lengths, head counts and strides stay dynamic."""

    dtype: str
    qk_dim: int
    v_dim: int
    group_size: int
    options: Options
    segment_ids: tuple[str, ...] = ()
    """The dtypes of the queries' ids and, if they have their own, of the keys'."""
    offsets: tuple[str, ...] = ()
    gradients: tuple[bool, ...] = ()
    """Whether dq, dk and dv are wanted; empty for the forward."""
    has_dlse: bool = False
    deterministic: bool = False
    planned: bool = False
    shifted: bool = False
    """Whether the diagonal has a run-time shift, `position - kv_position`."""
    few_queries: bool = False
    custom: _custom.Custom | None = None
    fp8: _fp8.Types | None = None


class PlanVariant(NamedTuple):
    """The same for making a plan."""

    options: Options
    segment_ids: tuple[str, ...]
    offsets: tuple[str, ...]


class Sizes(NamedTuple):
    """What else it depends on, for a target whose shapes are static."""

    batch: int
    length: int
    kv_length: int
    heads: int
    kv_heads: int
    offsets: int


def static_sizes(q_shape: Sequence[int], v_shape: Sequence[int]) -> tuple[int, int, int]:
    """`qk_dim`, `v_dim` and `group_size`."""
    group = q_shape[2] // v_shape[2] if q_shape[2] and v_shape[2] else 1
    return q_shape[3], v_shape[3], math.gcd(group, _LARGEST_GROUP)


def has_few_queries(q_shape: Sequence[int], k_shape: Sequence[int]) -> bool:
    """Whether a forward call gains by sharing each query's keys among several blocks.

    The lengths of an export from JAX may be symbols, and then it is not known to.
    """
    length, kv_length = q_shape[1], k_shape[1]
    is_known = isinstance(length, int) and isinstance(kv_length, int)
    return is_known and 0 < length <= 16 and kv_length >= 1024


def _index_types(name: str, dtypes: Sequence[str], shape: str) -> dict[str, str]:
    pairs = zip((name, f"kv_{name}"), dtypes, strict=False)
    return {operand: f"tensor<{shape}x{INTEGER_TYPES[dtype]}>" for operand, dtype in pairs}


def _band_masks(options: Options) -> list[str]:
    corner = "from bottom_right" if options.bottom_right else "from top_left"
    sides = {"left": options.left, "right": options.right}
    window = " ".join(f"{side}({size})" for side, size in sides.items() if size is not None)
    masks = [f"attn.mask.causal {corner}"] if options.causal else []
    return [*masks, f"attn.mask.window {window} {corner}"] if window else masks


def _join_values(types: dict[str, str]) -> str:
    return ", ".join(f"%{name}" for name in types)


def _join_types(types: dict[str, str]) -> str:
    return ", ".join(types.values())


class _Function:
    """The text of a function, as it is put together."""

    def __init__(self) -> None:
        self.parameters: dict[str, str] = {}
        self.captures: set[str] = set()
        """The parameters that a program must call by the same names."""
        self.lines: list[str] = []
        self.sizes: Sizes | None = None

    def define(self, op: str) -> str:
        name = f"%{len(self.lines)}"
        self.lines.append(f"{name} = {op}")
        return name

    def define_function(self, op: str, body: str) -> str:
        score = "%score: f32, " if op == "attn.score" else ""
        block = f"^bb0({score}%b: i32, %h: i32, %i: i32, %j: i32):\n{textwrap.indent(body, '  ')}"
        return self.define(f"{op} {{\n{block}\n}}".replace("\n", "\n    "))

    def take(self, types: dict[str, str]) -> str:
        """Adds parameters, and lists them with their types."""
        self.parameters |= types
        return f"{_join_values(types)} : {_join_types(types)}"

    def module(self, results: dict[str, str], op: str, schedules: str = "") -> str:
        sizes = self.sizes and ", ".join(f"{k} = {n}" for k, n in self.sizes._asdict().items())
        entries = {"schedules": schedules, "sizes": sizes}
        listed = ", ".join(f"tile.{name} = {{{text}}}" for name, text in entries.items() if text)
        attributes = f"attributes {{{listed}}} " if listed else ""
        parameters = ", ".join(
            f"%{name}: {type_}" + (f' loc("{name}")' if name in self.captures else "")
            for name, type_ in self.parameters.items()
        )
        lines = [
            f"module {attributes}{{",
            f"  func.func @attention({parameters}) -> ({_join_types(results)}) {{",
            *(f"    {line}" for line in self.lines),
            f"    {_join_values(results)} = {op} loc(unknown)",
            f"    return {_join_values(results)} : {_join_types(results)}",
            "  }",
            "}\n",
        ]
        return "\n".join(lines)


def _define_mask(function: _Function, variant: Variant | PlanVariant) -> str | None:
    masks = _band_masks(variant.options)
    for op, indices in (
        ("segments", _index_types("segment_ids", variant.segment_ids, "?x?")),
        ("offsets", _index_types("offsets", variant.offsets, "?")),
    ):
        if indices:
            masks.append(f"attn.mask.{op} {function.take(indices)}")
    if not masks:
        return None
    return function.define(f"attn.mask.and {', '.join(map(function.define, masks))}")


def _define_custom(
    function: _Function, custom: _custom.Custom, mask: str | None
) -> tuple[str | None, list[str]]:
    """The mask with the functions added, and the op's other clauses."""
    types = {operand.table.name: operand.table.type for operand in custom.operands}
    function.parameters |= types
    function.captures.update(types)
    masks = [function.define_function("attn.mask.function", b) for b in _custom.mask_bodies(custom)]
    if masks:
        mask = function.define(f"attn.mask.and {', '.join([mask, *masks] if mask else masks)}")
    clauses = []
    if body := _custom.score_body(custom):
        clauses.append(f"score({function.define_function('attn.score', body)})")
    if "sinks" in types:
        clauses.append(f"sinks(%sinks : {types['sinks']})")
    if custom.dropout:
        keep = function.define_function("attn.mask.function", _custom.keep_body(custom))
        clauses.append(f"dropout({keep}, {custom.dropout:.17e})")
    if custom.gradients:
        clauses.append(f"wrt({function.take({name: types[name] for name in custom.gradients})})")
    return mask, clauses


def _build_plan(variant: PlanVariant) -> str:
    function = _Function()
    mask = _define_mask(function, variant)
    sizes = dict.fromkeys(("batch", "length", "kv_length"), "index")
    function.parameters |= sizes
    op = f"attn.plan {mask} sizes({_join_values(sizes)}) : {_join_types(_PLAN)}"
    return function.module(_PLAN, op)


def _tokens(dim: int, dtype: str) -> str:
    return f"tensor<?x?x?x{dim}x{FLOAT_TYPES[dtype]}>"


def build_module(
    variant: Variant | PlanVariant, schedules: str = "", sizes: Sizes | None = None
) -> str:
    """A module with one op. `schedules` is the inside of `tile.schedules`."""
    if isinstance(variant, PlanVariant):
        return _build_plan(variant)
    if variant.dtype in _fp8.FORMATS and not variant.fp8:
        raise TypeError(
            f"q has dtype {variant.dtype}, but must be float16, bfloat16 or float32;"
            " FP8 needs scales, which fp8_attention_forward takes"
        )
    dtypes = variant.fp8 or _fp8.Types(*[variant.dtype] * 3)
    dims = {"q": variant.qk_dim, "k": variant.qk_dim, "v": variant.v_dim}
    rows = "tensor<?x?x?xf32>"
    operands = {name: _tokens(dim, variant.dtype) for name, dim in dims.items()}
    results = {"out": _tokens(variant.v_dim, dtypes.out), "lse": rows}
    op, result_types = "attn.fwd", _join_types(results)
    if variant.gradients:
        wanted = zip(dims.items(), variant.gradients, strict=True)
        operands |= results | {"dout": _tokens(variant.v_dim, dtypes.dout)}
        results = {f"d{n}": _tokens(dim, dtypes.gradients) for (n, dim), keep in wanted if keep}
        op, result_types = "attn.bwd", " ".join(f"{name}({t})" for name, t in results.items())

    function = _Function()
    function.sizes = sizes
    function.take(operands)
    clauses = [f"group_size({variant.group_size})"]
    mask = _define_mask(function, variant)
    if variant.planned:
        mask = function.define(f"attn.mask.planned {mask}, {function.take(_PLAN)}")
    if variant.custom:
        mask, more = _define_custom(function, variant.custom, mask)
        clauses += more
        if grads := {f"d{name}": function.parameters[name] for name in variant.custom.gradients}:
            results |= grads
            result_types += f" grads({_join_types(grads)})"
    if variant.fp8:
        scales, amaxes = _fp8.count_numbers(is_backward=bool(variant.gradients))
        clauses.append(f"scales({function.take({'scales': f'tensor<{scales}xf32>'})})")
        results["amaxes"] = f"tensor<{amaxes}xf32>"
        result_types += f" amaxes({results['amaxes']})"
    if variant.few_queries:
        clauses.append("few_queries")
    if mask:
        clauses.append(f"mask({mask})")
    if variant.shifted:
        function.take({"position": "index", "kv_position": "index"})
        clauses.append("positions(%position, %kv_position)")
    if variant.options.scale is not None:
        clauses.append(f"scale({variant.options.scale:.17e})")
    if variant.has_dlse:
        clauses.append(f"dlse({function.take({'dlse': rows})})")
    if variant.deterministic:
        clauses.append("deterministic")
    signature = f"{_join_types(operands)} -> {result_types}"
    op = f"{op} {_join_values(operands)} {' '.join(clauses)} : {signature}"
    return function.module(results, op, schedules)
