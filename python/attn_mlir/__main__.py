"""`python -m attn_mlir`: prints versions and devices, and checks a kernel on each device."""

import argparse
import importlib.metadata
import platform
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import attn_mlir
from attn_mlir import _cache, _capi, _ir, _tools
from attn_mlir._arguments import Options
from attn_mlir.numpy import _describe

_OTHER_PACKAGES = ("numpy", "torch", "triton", "jax", "jaxlib", "transformers")
_LENGTH, _HEADS, _HEAD_SIZE = 200, 2, 64
# Of the largest result: about ten roundings to float16.
_TOLERANCE = 5e-3

Arrays = dict[str, NDArray[Any]]


def _version_of(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return "not installed"


def _draw_inputs() -> Arrays:
    rng, shape = np.random.default_rng(0), (1, _LENGTH, _HEADS, _HEAD_SIZE)
    ids = np.repeat(np.arange(3, dtype=np.int32), [130, 7, _LENGTH - 137])[None]
    floats = {name: rng.normal(size=shape).astype(np.float16) for name in ("q", "k", "v", "dout")}
    return {**floats, "segment_ids": ids}


def _compute_exactly(inputs: Arrays) -> Arrays:
    q, k, v, dout = (inputs[n].astype(np.float64).swapaxes(1, 2) for n in ("q", "k", "v", "dout"))
    ids, scale = inputs["segment_ids"], _HEAD_SIZE**-0.5
    weights = np.exp(scale * q @ k.swapaxes(2, 3)) * np.tril(ids == ids.T)
    weights /= weights.sum(3, keepdims=True)
    out = weights @ v
    dscores = scale * weights * (dout @ v.swapaxes(2, 3) - (dout * out).sum(3, keepdims=True))
    results = {
        "out": out,
        "dq": dscores @ k,
        "dk": dscores.swapaxes(2, 3) @ q,
        "dv": weights.swapaxes(2, 3) @ dout,
    }
    return {name: result.swapaxes(1, 2) for name, result in results.items()}


def _measure_error(device: _capi.Device) -> float:
    """Of packed causal attention and its gradients, relative to each result's size."""
    inputs = _draw_inputs()
    exact = _compute_exactly(inputs)
    operands = inputs | {name: np.full_like(inputs["q"], np.nan) for name in exact}
    operands["lse"] = np.empty((1, _HEADS, _LENGTH), np.float32)
    forward = _ir.Variant("float16", _HEAD_SIZE, _HEAD_SIZE, 1, Options(causal=True), ("int32",))
    for variant in (forward, forward._replace(gradients=(True, True, True))):
        # Not from the cache, so that the compiler is checked too.
        kernel = _capi.compile_source(_ir.build_module(variant), device.target)
        _capi.Program(kernel, device).run_and_wait(operands, _describe)
    errors = [abs(operands[name] - want).max() / abs(want).max() for name, want in exact.items()]
    return float(np.max(errors))


def _check(device: _capi.Device) -> bool:
    name = "CPU" if device is _capi.CPU else f"GPU {device.ordinal}, {device.name}"
    print(f"self-check on {name} ({device.target}): ", end="", flush=True)
    try:
        error = _measure_error(device)
    except (ValueError, RuntimeError) as failure:
        print(f"FAILED: {failure}")
        return False
    passed = error <= _TOLERANCE
    print(f"{'ok' if passed else 'FAILED'}, with a relative error of {error:.1e}")
    return passed


def main() -> int:
    argparse.ArgumentParser("python -m attn_mlir", description=__doc__).parse_args()
    print(f"attn-mlir {attn_mlir.__version__}")
    print(f"Python {platform.python_version()} on {platform.platform()}")
    for package in _OTHER_PACKAGES:
        print(f"{package}: {_version_of(package)}")
    try:
        print(f"build: {_capi.build_id()}")
    except (ImportError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    print(f"targets: {', '.join(_capi.target_names())}")
    print(f"kernel cache: {_cache.directory()}")
    print(f"ptxas: {_tools.find_ptxas() or 'not found; --emit=object and the tuner need it'}")
    print(f"GPUs: {_capi.gpu_count()}")
    devices = _capi.CPU, *map(_capi.gpu, range(_capi.gpu_count()))
    passed = [_check(device) for device in devices]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
