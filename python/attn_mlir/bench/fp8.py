"""Compares FP8 attention with our own bf16, and with cuDNN's FP8. Needs a Hopper GPU.

Times are of forward plus backward, and errors are relative, in the L2 norm. The eager part times
PyTorch's `fp8_attention`, whose errors are against bf16. The other part runs under `jax.jit`. There
cuDNN gets our operands and scales, none of which is 1, and errors are against float64.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from jax._src.cudnn import fused_attention_stablehlo as cudnn
from numpy.typing import NDArray

from attn_mlir.bench import _eager_fp8
from attn_mlir.bench._machine import Gpu
from attn_mlir.bench._workloads import Workload, select
from attn_mlir.core import fp8
from attn_mlir.jax import attention, fp8_attention, fp8_attention_forward

_WORKLOADS = (
    "dense-8k",
    "causal-8k",
    "causal-16k-gqa",
    "packed-long",
    "packed-mixed",
    "packed-short",
)
_OPERAND_SCALE, _SCALE = 48, 64
_RESULTS = ("o", "dQ", "dK", "dV")
_ROUNDS, _CALLS = 7, 10


def _ours(q: Any, k: Any, v: Any, params: Any, **masks: Any) -> Any:
    out, _, amax_s, amax_o = fp8_attention_forward(q, k, v, params, **masks)
    return out, amax_s, amax_o


def _cudnn(q: Any, k: Any, v: Any, params: Any, causal: bool) -> Any:
    mask = cudnn.MaskType.CAUSAL if causal else cudnn.MaskType.NO_MASK
    return cudnn.dot_product_attention(
        q, k, v, scale=q.shape[3] ** -0.5, mask_type=mask, use_fp8=True, fp8_params=params
    )


@partial(jax.jit, static_argnums=(0, 1))
def _differentiate_scaled(
    forward: Any, causal: bool, tensors: Any, params: Any, **ids: Any
) -> tuple[Any, dict[str, Any]]:
    """The results and the amaxes."""
    *operands, dout = tensors
    (out, *amaxes), pull = jax.vjp(partial(forward, causal=causal, **ids), *operands, params)
    *gradients, found = pull((dout, *map(jnp.zeros_like, amaxes)))
    named = dict(zip(fp8.FORWARD_AMAXES, amaxes, strict=True))
    return (out, *gradients), named | {name: found[name] for name in fp8.BACKWARD_AMAXES}


@partial(jax.jit, static_argnums=(0, 1))
def _differentiate(attend: Any, causal: bool, tensors: Any, **ids: Any) -> Any:
    *operands, dout = tensors
    out, pull = jax.vjp(partial(attend, causal=causal, **ids), *operands)
    return out, pull(dout)


@partial(jax.jit, static_argnums=(0, 1))
def _draw(w: Workload, dtype: Any, factor: float) -> list[jax.Array]:
    keys = jax.random.split(jax.random.key(0), 4)
    pairs = zip(keys, (w.heads, w.kv_heads, w.kv_heads, w.heads), strict=True)
    return [(factor * jax.random.normal(key, w.shape(heads))).astype(dtype) for key, heads in pairs]


def _make_params() -> dict[str, jax.Array]:
    """XLA hands cuDNN's backward its scales in another order than JAX names them. That does no harm
    if all but those of q, k and v are equal."""
    numbers = {name: 1 / _SCALE if "descale" in name else _SCALE for name in fp8.SCALES}
    numbers |= {f"descale_{name}": 1 / _OPERAND_SCALE for name in "qkv"}
    numbers |= dict.fromkeys(fp8.BACKWARD_AMAXES, 0)
    return {name: jnp.asarray(np.full((1, 1, 1, 1), x, np.float32)) for name, x in numbers.items()}


def _widen(array: jax.Array) -> NDArray[np.float64]:
    return np.asarray(array).astype(np.float64).swapaxes(1, 2)


def _compute_exactly(tensors: list[jax.Array], causal: bool) -> dict[str, NDArray[np.float64]]:
    q, k, v = (_widen(t) / _OPERAND_SCALE for t in tensors[:3])
    dout = _widen(tensors[3]) / _SCALE
    scale = q.shape[3] ** -0.5
    s = np.exp(scale * q @ k.swapaxes(2, 3))
    s = np.tril(s) if causal else s
    s /= s.sum(3, keepdims=True)
    o = s @ v
    dp = scale * s * (dout @ v.swapaxes(2, 3) - (dout * o).sum(3, keepdims=True))
    results = o, dp @ k, dp.swapaxes(2, 3) @ q, s.swapaxes(2, 3) @ dout
    return dict(zip(_RESULTS, results, strict=True)) | {"s": s, "dP": dp}


def _report_accuracy(causal: bool, length: int) -> None:
    w = Workload("", "", ((length,),), 2, 2, 128, causal)
    tensors = _draw(w, jnp.float8_e4m3fn, _OPERAND_SCALE)
    exact = _compute_exactly(tensors, causal)
    amaxes = {name: float(np.abs(array).max()) for name, array in exact.items()}
    params = _make_params()
    print(f"{'causal' if causal else 'dense'}, {length} tokens")
    print("  float64", *(f"amax_{name} {amax:.4g}" for name, amax in amaxes.items()))
    for label, forward in (("ours", _ours), ("cuDNN", _cudnn)):
        results, found = _differentiate_scaled(forward, causal, tensors, params)
        print(
            f"  {label:7}", *(f"amax_{n} {found[f'amax_{n}'].item():.4g}" for n in amaxes), end=""
        )
        for name, result in zip(_RESULTS, results, strict=True):
            miss = _widen(result) / _SCALE - exact[name]
            print(f" {name} {np.linalg.norm(miss) / np.linalg.norm(exact[name]):.2%}", end="")
        print(flush=True)


def _time_ms(step: Callable[[], Any]) -> float:
    began = time.perf_counter()
    jax.block_until_ready([step() for _ in range(_CALLS)])
    return (time.perf_counter() - began) / _CALLS * 1e3


def _report_speed(w: Workload) -> None:
    ids = {}
    if w.packed:
        rows = [np.repeat(np.arange(len(row), dtype=np.int32), row) for row in w.documents]
        ids["segment_ids"] = jnp.asarray(np.stack(rows))
    narrow, wide = _draw(w, jnp.float8_e4m3fn, _OPERAND_SCALE), _draw(w, jnp.bfloat16, 1)
    params = _make_params()
    steps = {
        "FP8": partial(_differentiate_scaled, _ours, w.causal, narrow, params, **ids),
        "cuDNN FP8": partial(_differentiate_scaled, _cudnn, w.causal, narrow, params),
        "bf16": partial(_differentiate, attention, w.causal, wide, **ids),
        "managed FP8": partial(_differentiate, fp8_attention, w.causal, wide, **ids),
    }
    if w.packed:
        del steps["cuDNN FP8"]
    # The first round compiles. Taking turns gives all the same clock speeds.
    _, *rounds = ([_time_ms(step) for step in steps.values()] for _ in range(1 + _ROUNDS))
    flops = w.flops("forward") + w.flops("backward")
    medians = zip(steps, map(statistics.median, zip(*rounds, strict=True)), strict=True)
    cells = (f"{name} {ms:.2f} ms, {flops / ms / 1e9:.0f} TFLOP/s" for name, ms in medians)
    print(f"{w.name}:", "; ".join(cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="*", default=_WORKLOADS, help="which ones to time")
    parser.add_argument("--length", type=int, default=2048, help="for the errors; 0 skips them")
    parser.add_argument("--only", choices=("eager", "jit"), help="run one of the two parts")
    options = parser.parse_args()
    # JAX takes most of the device's memory as it starts, so it comes second.
    if options.only != "jit":
        if not torch.cuda.is_available():
            parser.error("PyTorch finds no GPU")
        print(f"{torch.cuda.get_device_name()}, eager")
        _eager_fp8.report(select(options.workloads), Gpu(), _ROUNDS * _CALLS // 2)
        torch.cuda.empty_cache()
    if options.only == "eager":
        return
    if jax.default_backend() != "gpu":
        parser.error("JAX finds no GPU")
    print(f"{jax.devices()[0].device_kind}, under jax.jit")
    for causal in (False, True) if options.length else ():
        _report_accuracy(causal, options.length)
    for w in select(options.workloads):
        _report_speed(w)


if __name__ == "__main__":
    main()
