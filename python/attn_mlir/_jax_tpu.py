"""Follows a `tpu` kernel file in JAX: one `tpu_custom_call` for each of its kernels."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from attn_mlir import _ir, _kernels

_FORMAT_VERSION = 1

_DTYPES = {name: dtype for dtype, name in (_ir.FLOAT_TYPES | _ir.INTEGER_TYPES).items()}
_TARGETS = {
    "TPU v4": "tpu_v4",
    "TPU v5 lite": "tpu_v5e",
    "TPU v5e": "tpu_v5e",
    "TPU v5": "tpu_v5p",
    "TPU v5p": "tpu_v5p",
    "TPU v6 lite": "tpu_v6e",
    "TPU v6e": "tpu_v6e",
    "TPU7x": "tpu_v7x",
}


def read_programs(file: bytes) -> Any:
    """The programs of a TPU's `kernel` file."""
    header = re.match(rb'{"sha256":"([0-9a-f]{64})",', file)
    if not header:
        raise ValueError("not a TPU's kernel file: it does not start with a checksum")
    if hashlib.sha256(file[header.end() :]).hexdigest() != header[1].decode():
        raise ValueError("the kernel file is truncated or damaged: its checksum does not match")
    plan = json.loads(file)
    if plan["version"] != _FORMAT_VERSION:
        raise ValueError(
            f"the kernel file has format version {plan['version']},"
            f" and this release reads version {_FORMAT_VERSION}"
        )
    return plan["programs"]


def _find_target() -> str:
    """An export on a machine without a TPU is for every generation."""
    return _TARGETS.get(jax.devices()[0].device_kind, "tpu")


def _lay_out(array: jax.Array, view: Mapping[str, Any]) -> jax.Array:
    array = array.transpose(view["transpose"]).reshape(view["reshape"])
    margins = [(0, whole - size, 0) for size, whole in zip(array.shape, view["pad"], strict=True)]
    return jax.lax.pad(array, np.zeros((), array.dtype), margins)


def _restore(array: jax.Array, view: Mapping[str, Any], shape: Sequence[int]) -> jax.Array:
    array = array[tuple(slice(size) for size in view["reshape"])]
    order = view["transpose"]
    return array.reshape([shape[axis] for axis in order]).transpose(np.argsort(order).tolist())


def run(program: Mapping[str, Any], inputs: Sequence[jax.Array]) -> list[jax.Array]:
    """Runs a program of a kernel file. Inputs and outputs are in the order of its buffers."""
    buffers, given = program["buffers"], iter(inputs)
    arrays = [
        next(given) if b["role"] == "input" else jnp.zeros(b["shape"], _DTYPES[b["type"]])
        for b in buffers
    ]
    shape_of: Any = jax.ShapeDtypeStruct
    for call in program["calls"]:
        kernel = jax.ffi.ffi_call(
            "tpu_custom_call",
            [shape_of(view["pad"], arrays[view["buffer"]].dtype) for view in call["results"]],
            custom_call_api_version=1,
            legacy_backend_config=json.dumps(call["backend_config"]),
        )
        with jax.named_scope(call["name"]):
            results = kernel(*(_lay_out(arrays[view["buffer"]], view) for view in call["operands"]))
        for result, view in zip(results, call["results"], strict=True):
            arrays[view["buffer"]] = _restore(result, view, buffers[view["buffer"]]["shape"])
    return [array for array, b in zip(arrays, buffers, strict=True) if b["role"] == "output"]


def _narrow_ids(ids: Mapping[str, jax.Array]) -> dict[str, jax.Array]:
    """Kernels take int32. Where that might not hold every id, each becomes its rank."""
    if all(np.can_cast(array.dtype, np.int32) for array in ids.values()):
        return {name: array.astype(np.int32) for name, array in ids.items()}
    widest = f"uint{max(array.dtype.itemsize for array in ids.values()) * 8}"
    ordered = jnp.sort(jnp.concatenate([array.astype(widest).ravel() for array in ids.values()]))
    return {
        name: jnp.where(array < 0, -1, jnp.searchsorted(ordered, array.astype(widest)))
        for name, array in ids.items()
    }


def launch(
    variant: _ir.Variant,
    given: Mapping[str, jax.Array | int],
    results: Mapping[str, jax.ShapeDtypeStruct],
) -> Sequence[jax.Array]:
    operands = {n: jnp.int32(x) if isinstance(x, int) else x for n, x in given.items()}
    if not all(isinstance(size, int) for array in operands.values() for size in array.shape):
        raise ValueError("on a TPU, every size must be static")
    ids = _narrow_ids({name: a for name, a in operands.items() if name.endswith("segment_ids")})
    variant = variant._replace(segment_ids=("int32",) * len(ids))
    batch, length, heads, _ = operands["q"].shape
    _, kv_length, kv_heads, _ = operands["k"].shape
    offsets = len(operands.get("offsets", ()))
    sizes = _ir.Sizes(batch, length, kv_length, heads, kv_heads, offsets)
    file = _kernels.get_static_kernel(variant, _find_target(), sizes)
    (program,) = read_programs(file)
    # The queries' ids, offsets and position gain a prefix when the keys have their own.
    names = [b["name"].removeprefix("q_") for b in program["buffers"] if b["role"] == "input"]
    return run(program, [ids.get(name, operands[name]) for name in names])
