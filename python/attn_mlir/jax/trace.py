"""Traces `score_mod` and `mask_mod`, by replaying their jaxprs on symbolic scalars.

A value of the replay is a NumPy array of scalars, a part of a captured array, or an ordinary array
that no argument affects. JAX computes the last kind, and kernels read it.
"""

import functools
import itertools
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Literal
from jax.lax import GatherScatterMode, RoundingMethod

from attn_mlir.core import arguments
from attn_mlir.core.framework import Framework
from attn_mlir.core.scalars import MOST_ELEMENTS, OPERATIONS, Scalar, Trace
from attn_mlir.core.spec import Arrays

_NAMES = {
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor", "not")},
    "add_any": "add",
    "max": "maximum",
    "min": "minimum",
    "rem": "fmod",
    "logistic": "sigmoid",
    "is_finite": "isfinite",
    "shift_left": "bitwise_left_shift",
    "shift_right_arithmetic": "bitwise_right_shift",
    "shift_right_logical": "logical_right_shift",
}
# Spelled out in primitives, the first two hide their intervals from the compiler, and the others
# have another slope at their corners.
_WHOLE_FUNCTIONS = ("floor_divide", "remainder", "relu", "relu6")
_REDUCTIONS = {"sum": "add", "prod": "mul", **{n: _NAMES[n] for n in ("max", "min", "and", "or")}}
_JAX_FOLDER = os.path.dirname(jax.__file__) + os.sep
_RESHAPES = ("squeeze", "reshape", "broadcast_in_dim", "copy", "copy_p", "pvary", "reshard")


class _Trace(Trace):
    # As JAX does. `_Replay` adds the other modes.
    clamps_reads = True

    def __init__(self, framework: Framework, name: str) -> None:
        super().__init__(name)
        self._framework = framework

    def prepare(self, array: Any) -> Any:
        what = f"an array that {self.name} reads"
        array = arguments.make_readable(self._framework, what, array, None)
        return jax.lax.stop_gradient(array) if self.name == "mask_mod" else array


class _Part(NamedTuple):
    array: Any
    indices: tuple[Any, ...]
    """None for a dimension that is still whole."""
    fills: tuple[tuple[Scalar, Any], ...] = ()
    """Whether an index is out of range, and what the element then is."""


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, _Part) or (isinstance(value, np.ndarray) and value.dtype == object)


def _is_from_jax(closed: Any) -> bool:
    return _JAX_FOLDER in (closed.jaxpr.debug_info.func_src_info or "")


def _box(scalar: Scalar, shape: Sequence[int] = ()) -> Any:
    boxed = np.empty(shape, object)
    boxed.fill(scalar)
    return boxed


class _Replay:
    def __init__(self, trace: Trace) -> None:
        self.trace = trace

    def run(self, closed: Any, arguments: Sequence[Any]) -> list[Any]:
        jaxpr = closed.jaxpr
        names = (*jaxpr.constvars, *jaxpr.invars)
        values = dict(zip(names, (*closed.consts, *arguments), strict=True))

        def get(atom: Any) -> Any:
            return atom.val if isinstance(atom, Literal) else values[atom]

        for equation in jaxpr.eqns:
            results = self._evaluate(equation, [get(atom) for atom in equation.invars])
            values.update(zip(equation.outvars, results, strict=True))
        return [get(atom) for atom in jaxpr.outvars]

    def unbox(self, value: Any) -> Any:
        """What a `Trace` takes for a value of one element."""
        if isinstance(value, _Part):
            value = self._spread(value, ()).item()
        if isinstance(value, jax.Array) and value.dtype == np.uint32 and value.size == 1:
            return self._read(_Part(value, (0,) * max(value.ndim, 1)))
        is_constant = not isinstance(value, jax.Array) and np.size(value) == 1
        return np.asarray(value).item() if is_constant else value

    def _read(self, part: _Part) -> Scalar:
        value = self.trace.read(part.array, *part.indices)
        if part.array.dtype == np.uint32 and value.element == "i32":
            # Without 64-bit types, JAX hands over just the bits.
            value = value.convert("i64").bitwise_and(2**32 - 1)
        for is_outside, fill in reversed(part.fills):
            value = self.trace.apply("where", is_outside, fill, value)
        return value

    def _evaluate(self, equation: Any, operands: list[Any]) -> Sequence[Any]:
        name, parameters = equation.primitive.name, equation.params
        if name in ("jit", "closed_call", "custom_jvp_call"):
            return self._call(name, parameters, operands)
        if not any(map(_is_symbolic, operands)):
            return self._compute(equation, operands)

        shape, shapes = equation.outvars[0].aval.shape, [x.aval.shape for x in equation.invars]
        # From JAX 0.12, a function such as `searchsorted` stays one primitive until it is lowered.
        if type(parameters.get("_prim")).__module__.startswith("jax._src.numpy"):
            expand = jax.make_jaxpr(partial(equation.primitive.to_lojax, **parameters))
            return self.run(expand(*(x.aval for x in equation.invars)), operands)
        if name == "scan":
            return self._unroll(equation, operands)
        if name in ("dynamic_slice", "slice", "gather"):
            return [self._index(name, parameters, operands, shapes[0], shape)]
        if (
            name in _RESHAPES
            and isinstance(operands[0], _Part)
            and np.prod(shape) == np.prod(shapes[0])
        ):
            return operands[:1]
        if name == "unstack":
            rows = np.moveaxis(self._spread(operands[0], shapes[0]), parameters["axis"], 0)
            return [np.asarray(row, object).reshape(shape) for row in rows]
        if len(equation.outvars) != 1:
            self.trace.refuse(name)
        arrays = list(map(self._spread, operands, shapes))
        if (arranged := self._arrange(name, parameters, arrays, shape)) is not None:
            return [np.asarray(arranged, object).reshape(shape)]
        return [self._broadcast(name, parameters, arrays)]

    def _spread(self, value: Any, shape: Sequence[int]) -> Any:
        """As a NumPy array of what a `Trace` takes."""
        if _is_symbolic(value) and not isinstance(value, _Part):
            return value
        sizes = shape
        if isinstance(value, _Part):
            pairs = zip(value.array.shape, value.indices, strict=True)
            sizes = [size for size, index in pairs if index is None]
        if not 0 < np.prod(sizes) <= MOST_ELEMENTS:
            advice = f"; index it to a scalar, or to a vector of at most {MOST_ELEMENTS} elements"
            self.trace.refuse(f"a whole array of shape {list(sizes)}", advice)
        elements = np.empty(np.prod(sizes, dtype=int), object)
        for number, place in enumerate(itertools.product(*map(range, sizes))):
            if isinstance(value, _Part):
                free = iter(place)
                indices = tuple(next(free) if index is None else index for index in value.indices)
                elements[number] = self._read(value._replace(indices=indices))
            elif isinstance(value, jax.Array) and len(elements) > 1:
                elements[number] = self._read(_Part(value, place))
            else:
                elements[number] = self.unbox(
                    value if len(elements) == 1 else np.asarray(value)[place]
                )
        return elements.reshape(shape)

    def _broadcast(self, name: str, parameters: dict[str, Any], arrays: list[Any]) -> Any:
        rows = np.broadcast_arrays(*arrays)
        results = np.empty(rows[0].shape, object)
        for place in np.ndindex(results.shape):
            results[place] = self._apply(name, parameters, [row[place] for row in rows])
        return results

    def _arrange(self, name: str, parameters: Any, arrays: list[Any], shape: Any) -> Any:
        """None for an elementwise primitive."""
        first = arrays[0]
        if name in ("concatenate", "stack"):
            return getattr(np, name)(arrays, parameters.get("dimension", parameters.get("axis")))
        if name == "broadcast_in_dim":
            sizes = dict(zip(parameters["broadcast_dimensions"], first.shape, strict=True))
            return np.broadcast_to(
                first.reshape([sizes.get(n, 1) for n in range(len(shape))]), shape
            )
        if (name in _RESHAPES and parameters.get("dimensions") is None) or name == "squeeze":
            return first
        if name == "dot_general" and not parameters["dimension_numbers"][1][0]:
            lift = np.frompyfunc(self.trace.lift, 1, 1)
            return np.tensordot(lift(first), lift(arrays[1]), parameters["dimension_numbers"][0])
        if name.startswith("reduce_") and (operation := _REDUCTIONS.get(name[7:])):
            combine = np.frompyfunc(functools.partial(self.trace.apply, operation), 2, 1)
            for axis in sorted(parameters["axes"], reverse=True):
                first = np.asarray(combine.reduce(first, axis), object)
            return first
        if name in _RESHAPES:
            self.trace.refuse("a reshape that transposes")
        return None

    def _unroll(self, equation: Any, operands: list[Any]) -> Sequence[Any]:
        """A loop of a fixed length that only carries values, as in `searchsorted`."""
        body = equation.params["jaxpr"]
        # JAX's releases count a scan's operands in different ways, but all give an axis more to
        # those that it steps through.
        outer = [x.aval.shape for x in (*equation.invars, *equation.outvars)]
        if outer != [aval.shape for aval in (*body.in_avals, *body.out_avals)]:
            self.trace.refuse("a scan over an array")
        count = len(operands) - len(equation.outvars)
        constants, carried = operands[:count], operands[count:]
        for _ in range(equation.params["length"]):
            carried = self.run(body, [*constants, *carried])
        return carried

    def _call(self, name: str, parameters: dict[str, Any], operands: list[Any]) -> Sequence[Any]:
        closed = parameters.get("jaxpr") or parameters["call_jaxpr"]
        is_whole = parameters.get("name") in _WHOLE_FUNCTIONS and _is_from_jax(closed)
        if is_whole and any(map(_is_symbolic, operands)):
            arrays = map(self._spread, operands, [aval.shape for aval in closed.in_avals])
            return [self._broadcast(parameters["name"], {}, list(arrays))]
        # The compiler differentiates the body, which a user's own rule may contradict.
        has_users_rule = name == "custom_jvp_call" and not _is_from_jax(closed)
        if has_users_rule and self.trace.name == "score_mod":
            self.trace.refuse("a function with a custom_jvp rule")
        return self.run(closed, operands)

    def _compute(self, equation: Any, operands: list[Any]) -> Sequence[Any]:
        primitive = equation.primitive
        if any(isinstance(operand, jax.Array) for operand in operands):
            results = primitive.bind(*operands, **equation.params)
            return results if primitive.multiple_results else [results]
        # What follows from literals alone stays a constant.
        with jax.ensure_compile_time_eval():
            results = primitive.bind(*operands, **equation.params)
        return [np.asarray(r) for r in (results if primitive.multiple_results else [results])]

    def _apply(self, name: str, parameters: dict[str, Any], x: list[Any]) -> Any:
        trace: Any = self.trace
        if name == "convert_element_type":
            return trace.lift(x[0]).cast(np.dtype(parameters["new_dtype"]).name)
        if name == "select_n" and len(x) == 3:
            return trace.apply("where", x[0], x[2], x[1])
        if name == "clamp":
            return trace.apply("clamp", x[1], x[0], x[2])
        if name == "relu6":
            return trace.apply("where", trace.apply("ge", x[0], 6), 6, trace.apply("relu", x[0]))
        if name == "integer_pow":
            return trace.apply("pow", x[0], parameters["y"])
        if name == "div" and trace.promote(*x)[0].element != "f32":
            return trace.apply("div", *x, rounding_mode="trunc")
        if name == "round" and parameters["rounding_method"] == RoundingMethod.AWAY_FROM_ZERO:
            value = trace.lift(x[0])
            return trace.apply(
                "where",
                (value - value.trunc()).abs() == 0.5,
                value + value.sign() * 0.5,
                value.round(),
            ).round()
        if name in ("lt_to", "le_to"):
            # In this order, NaN comes after every number.
            lhs, rhs = trace.promote(*(x if name == "lt_to" else reversed(x)))
            is_less = lhs < rhs
            if lhs.element == "f32":
                is_less |= rhs.isnan() & ~lhs.isnan()
            return is_less if name == "lt_to" else ~is_less
        if _NAMES.get(name, name) not in OPERATIONS:
            trace.refuse(name)
        return trace.apply(_NAMES.get(name, name), *x)

    def _index(
        self, name: str, parameters: Any, operands: list[Any], whole_shape: Any, shape: Any
    ) -> Any:
        source, starts = operands[0], operands[1:]
        sizes = parameters.get("slice_sizes")
        if name == "slice":
            starts = parameters["start_indices"]
            sizes = np.subtract(parameters["limit_indices"], starts)
        elif name == "gather" and (isinstance(operands[1], _Part) or np.ndim(operands[1]) == 1):
            dims = parameters["dimension_numbers"].start_index_map
            if np.prod(shape) != np.prod(sizes):
                self.trace.refuse("a gather of several elements")
            given = dict(zip(dims, self._spread(operands[1], [len(dims)]), strict=True))
            starts = [_box(given[dim]) if dim in given else 0 for dim in range(len(sizes))]
        elif name == "gather":
            self.trace.refuse("a gather of several elements")
        if not _is_symbolic(source):
            source = _Part(source, (None,) * np.ndim(source))
        is_read = isinstance(source, _Part) and len(sizes) == sum(i is None for i in source.indices)
        is_plain = all(step == 1 for step in parameters.get("strides") or ())
        if not (is_read and is_plain):
            return self._cut(parameters, self._spread(source, whole_shape), starts, sizes).reshape(
                shape
            )

        indices, fills, mode = list(source.indices), source.fills, parameters.get("mode")
        whole = [dim for dim, index in enumerate(indices) if index is None]
        cuts = [slice(None)] * len(sizes)
        for number, (dim, start, size) in enumerate(zip(whole, starts, sizes, strict=True)):
            if size == 1:
                index = self.trace.lift(self.unbox(start))
                # JAX has counted from the end already, and a read would do so again.
                indices[dim] = self.trace.apply("maximum", index, 0)
                if mode == GatherScatterMode.FILL_OR_DROP:
                    is_outside = index.lt(0).bitwise_or(index.ge(source.array.shape[dim]))
                    fills += ((is_outside, self.unbox(parameters["fill_value"])),)
            elif size != source.array.shape[dim]:
                if _is_symbolic(start) or isinstance(start, jax.Array):
                    self.trace.refuse("a slice whose start is traced")
                first = min(max(int(start), 0), whole_shape[number] - size)
                cuts[number] = slice(first, first + size)
        part = _Part(source.array, tuple(indices), fills)
        if any(cut != slice(None) for cut in cuts):
            kept = [1 if size == 1 else full for size, full in zip(sizes, whole_shape, strict=True)]
            return self._spread(part, kept)[tuple(cuts)].reshape(shape)
        return part if any(index is None for index in indices) else _box(self._read(part), shape)

    def _cut(self, parameters: Any, array: Any, starts: Any, sizes: Any) -> Any:
        """Of a vector that the function has computed."""
        steps = parameters.get("strides") or [1] * array.ndim
        for axis, (start, size, step) in enumerate(zip(starts, sizes, steps, strict=True)):
            start, last = self.unbox(start), array.shape[axis] - size
            places = range(last + 1) if not isinstance(start, int) else [min(max(start, 0), last)]
            chosen, *others = (array.take(range(n, n + size, step), axis) for n in places)
            for place, other in zip(places[1:], others, strict=True):
                is_reached = _box(self.trace.apply("ge", start, place))
                chosen = self._broadcast("where", {}, [is_reached, other, chosen])
            if parameters.get("mode") == GatherScatterMode.FILL_OR_DROP:
                is_outside = _box(
                    self.trace.apply("lt", start, 0).bitwise_or(self.trace.apply("gt", start, last))
                )
                fill = self._spread(parameters["fill_value"], ())
                chosen = self._broadcast("where", {}, [is_outside, fill, chosen])
            array = chosen
        return array


def trace(framework: Framework, name: str, function: Callable[..., Any]) -> tuple[str, Arrays]:
    body = _Trace(framework, name)
    scalars = body.arguments()
    types = [np.float32(0) if x.element == "f32" else np.int32(0) for x in scalars]
    try:
        closed = jax.make_jaxpr(function)(*types)
    except (jax.errors.JAXTypeError, jax.errors.JAXIndexError) as error:
        advice = "; use jnp.where for branches, and jax.Array for tables"
        body.refuse(f"a traced value in Python or NumPy ({type(error).__name__})", advice)
    if [aval.shape for aval in closed.out_avals] != [()]:
        raise TypeError(f"{name} returns {closed.out_avals}, but must return one scalar")
    replay = _Replay(body)
    (result,) = replay.run(closed, [_box(scalar) for scalar in scalars])
    return body.finish(replay.unbox(result)), body.arrays
