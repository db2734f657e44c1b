"""One kernel call on one device, as a JAX primitive with a lowering for each platform."""

import hashlib
import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import mlir
from jax.sharding import PartitionSpec

from attn_mlir import _capi, _fp8, _ir, _jax_tpu, _kernels
from attn_mlir._arguments import Options
from attn_mlir._custom import ORIGINS, Custom

Arrays = dict[str, jax.Array]
"""Operands or results, by their names in the IR."""

_CUSTOM_CALL = "attn_mlir_run"
# What `jax.export` compiles for on a machine without a GPU.
_ABSENT_GPU = _capi.Device("sm_90a", "sm_90a")

_QUERIES, _KEYS = ("queries", "heads"), ("keys", "kv_heads")
AXES: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("q", "dq"), (*_QUERIES, "qk_dim")),
    **dict.fromkeys(("k", "dk"), (*_KEYS, "qk_dim")),
    **dict.fromkeys(("v", "dv"), (*_KEYS, "v_dim")),
    **dict.fromkeys(("out", "dout"), (*_QUERIES, "v_dim")),
    **dict.fromkeys(("lse", "dlse"), ("heads", "queries")),
    "segment_ids": ("queries",),
    "kv_segment_ids": ("keys",),
}
"""Each array's axes after its batch axes, of which `vmap` makes more than one."""


class Call(NamedTuple):
    """All of a call but its arrays."""

    options: Options
    deterministic: bool = False
    gradients: tuple[str, ...] = ()
    """The operands whose gradients are wanted; none for the forward."""
    shift: int = 0
    """Added to each query's diagonal."""
    custom: Custom | None = None
    fp8: _fp8.Types | None = None


Runner = Callable[[Call, Arrays], Arrays]


def batch_shape(operands: Arrays) -> tuple[int, ...]:
    return operands["q"].shape[: -len(AXES["q"])]


def result_shapes(call: Call, operands: Arrays) -> dict[str, jax.ShapeDtypeStruct]:
    shape_of: Callable[..., jax.ShapeDtypeStruct] = jax.ShapeDtypeStruct
    if call.fp8:
        dtype = call.fp8.gradients or call.fp8.out
        plain = result_shapes(call._replace(fp8=None), operands)
        _, amaxes = _fp8.count_numbers(is_backward=bool(call.gradients))
        typed = {n: r if n == "lse" else shape_of(r.shape, dtype) for n, r in plain.items()}
        return typed | {"amaxes": shape_of((amaxes,), np.float32)}
    if call.gradients:
        return {f"d{n}": shape_of(operands[n].shape, operands[n].dtype) for n in call.gradients}
    q, v = operands["q"], operands["v"]
    *batch, length, heads, _ = q.shape
    return {
        "out": shape_of((*batch, length, heads, v.shape[-1]), q.dtype),
        "lse": shape_of((*batch, heads, length), np.float32),
    }


def _variant_of(call: Call, operands: Arrays) -> _ir.Variant:
    q, v = operands["q"], operands["v"]
    ids = (operands[name] for name in ("segment_ids", "kv_segment_ids") if name in operands)
    custom = call.custom and call.custom._replace(
        gradients=tuple(name for name in call.gradients if name not in AXES)
    )
    return _ir.Variant(
        q.dtype.name,
        *_ir.static_sizes(q.shape, v.shape),
        call.options,
        segment_ids=tuple(array.dtype.name for array in ids),
        gradients=tuple(name in call.gradients for name in "qkv") if call.gradients else (),
        has_dlse="dlse" in operands,
        deterministic=call.deterministic and bool(call.gradients),
        shifted=call.shift != 0,
        few_queries=not call.gradients and _ir.has_few_queries(q.shape, v.shape),
        custom=custom,
        fp8=call.fp8,
    )


def _call_runtime(
    find_device: Callable[[], _capi.Device],
    variant: _ir.Variant,
    operands: Mapping[str, jax.Array | int],
    results: Mapping[str, jax.ShapeDtypeStruct],
) -> Sequence[jax.Array]:
    """The call holds its whole kernel, so a program that JAX has saved needs no other state."""
    program = _kernels.get_program(variant, find_device())
    inputs = [operands[name] for name in program.parameter_names if name not in results]
    arrays = [value for value in inputs if not isinstance(value, int)]
    scalars = np.array([value for value in inputs if isinstance(value, int)], np.int64)
    digest = hashlib.sha256(program.file).hexdigest()
    run = jax.ffi.ffi_call(_CUSTOM_CALL, list(results.values()))
    return run(*arrays, kernel=program.file, digest=digest, scalars=scalars)


def _first_gpu() -> _capi.Device:
    has_nvidia = _capi.gpu_count() and _capi.gpu(0).target.startswith("sm_")
    return _capi.gpu(0) if has_nvidia else _ABSENT_GPU


_LAUNCHERS: dict[str, Callable[..., Sequence[jax.Array]]] = {
    "cpu": partial(_call_runtime, lambda: _capi.CPU),
    "cuda": partial(_call_runtime, _first_gpu),
    "tpu": _jax_tpu.launch,
}


def _infer_types(*types: Any, call: Call, names: Sequence[str]) -> list[Any]:
    operands = dict(zip(names, types, strict=True))
    q = operands["q"]
    whole = q.sharding.update(spec=PartitionSpec())
    results = result_shapes(call, operands).values()
    return [q.update(shape=r.shape, dtype=r.dtype, sharding=whole) for r in results]


def _lower(launcher: Any, *arrays: jax.Array, call: Call, names: Sequence[str]) -> Any:
    operands = dict(zip(names, arrays, strict=True))
    scalars = {"position": call.shift, "kv_position": 0} if call.shift else {}
    return launcher(_variant_of(call, operands), operands | scalars, result_shapes(call, operands))


@partial(jax.jit, static_argnums=0)
def _bind(call: Call, operands: Arrays) -> list[jax.Array]:
    return list(_attention.bind(*operands.values(), call=call, names=tuple(operands)))


def _run_eagerly(*arrays: jax.Array, call: Call, names: Sequence[str]) -> Any:
    with jax.disable_jit(False):
        return _bind(call, dict(zip(names, arrays, strict=True)))


_attention = Primitive("attn_mlir_attention")
_attention.multiple_results = True
_attention.def_impl(_run_eagerly)
_attention.def_abstract_eval(_infer_types)
for _platform, _launcher in _LAUNCHERS.items():
    mlir.register_lowering(_attention, mlir.lower_fun(partial(_lower, _launcher)), _platform)
for _platform in ("cpu", "CUDA"):
    jax.ffi.register_ffi_target(_CUSTOM_CALL, jax.ffi.pycapsule(_capi.xla_handler()), _platform)


def run_whole(call: Call, operands: Arrays) -> Arrays:
    """For scales and amaxes, which are of whole arrays: no axis is split, or joins the batch."""

    def run_one(arrays: Arrays) -> Arrays:
        return dict(zip(result_shapes(call, arrays), _bind(call, arrays), strict=True))

    results: Arrays = jax.custom_batching.sequential_vmap(run_one)(operands)
    return results


def sees_indices(call: Call) -> bool:
    return call.custom is not None and call.custom.uses_indices


def with_arrays(call: Call, operands: Arrays) -> Call:
    """Tells a call's functions of the arrays that `operands` now has."""
    further = {name: array for name, array in operands.items() if name not in AXES}
    return call._replace(custom=call.custom and call.custom.with_arrays(further))


def place(call: Call, operands: Arrays, starts: Mapping[str, Any]) -> tuple[Call, Arrays]:
    """Tells a call on a part of some axes where that part starts. It may be a part of a part."""
    if not sees_indices(call):
        return call, operands
    operands = dict(operands)
    for axis, start in starts.items():
        name = ORIGINS[axis]
        operands[name] = operands.get(name, 0) + jax.numpy.full(1, start, np.int32)
    return with_arrays(call, operands), operands


def mappable(runner: Runner) -> Runner:
    """Adds a rule for `vmap`: the mapped axis becomes one more batch axis."""

    def run(call: Call, operands: Arrays) -> Arrays:
        def run_mapped(size: int, is_mapped: Any, arrays: Arrays) -> tuple[Arrays, Any]:
            shared = (name for name in arrays if not is_mapped[0][name])
            results = run(call, arrays | {n: jax.lax.broadcast(arrays[n], (size,)) for n in shared})
            return results, dict.fromkeys(results, True)

        if sees_indices(call):
            # Nothing may join a batch whose index functions see.
            function = jax.custom_batching.sequential_vmap(lambda arrays: runner(call, arrays))
        else:
            function = jax.custom_batching.custom_vmap(lambda arrays: runner(call, arrays))
            function.def_vmap(run_mapped)
        results: Arrays = function(operands)
        return results

    return run


@mappable
def run(call: Call, operands: Arrays) -> Arrays:
    batch = batch_shape(operands)
    folded = {
        name: a.reshape(math.prod(batch), *a.shape[len(batch) :]) if name in AXES else a
        for name, a in operands.items()
    }
    shapes = result_shapes(call, operands)
    results = zip(shapes.items(), _bind(call, folded), strict=True)
    return {name: array.reshape(wanted.shape) for (name, wanted), array in results}
