"""`fp8_attention` for PyTorch."""

from typing import Any

import torch
from torch import Tensor

from attn_mlir.core import fp8, quantization
from attn_mlir.core.spec import Arrays, Spec, dtype_name
from attn_mlir.runtime import capi
from attn_mlir.torch import internals, operators
from attn_mlir.torch.framework import TORCH, autocast, check_devices, describe, get_device


def _run_detached(spec: Spec, arrays: Arrays) -> Arrays:
    return operators.run(spec, {name: x.detach() for name, x in arrays.items()})


@internals.constant
def _get_format(device: torch.device) -> str:
    return capi.get_float8_dtypes(get_device(device).target)[0]


class _StraightThrough(torch.autograd.Function):
    """Attends over `tensors`, which begin with q, k and v in FP8, and gives those three's gradients
    to the originals."""

    generate_vmap_rule = True

    @staticmethod
    def forward(spec: Spec, names: str, q: Tensor, k: Tensor, v: Tensor, *tensors: Tensor) -> Any:
        arrays = dict(zip(names.split(), tensors, strict=True))
        return tuple(operators.run(spec, quantization.get_operands(arrays)).values())

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        spec, arrays = inputs[0], dict(zip(inputs[1].split(), inputs[5:], strict=True))
        operands = quantization.get_operands(arrays)
        results = dict(zip(describe(spec, operands).results, output, strict=True))
        operators.save(ctx, spec, arrays, results)
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> Any:
        if seeds[0] is None:
            return (None,) * len(ctx.needs_input_grad)
        wanted = ctx.needs_input_grad[2:5] + ctx.needs_input_grad[8:]
        spec, arrays = operators.prepare_backward(ctx, wanted, seeds[0])
        arrays |= quantization.quantize_backward(_run_detached, spec, arrays)
        found = operators.run(spec, quantization.get_operands(arrays))
        gradients = [found.get(f"d{name}") for name in ctx.operands]
        return None, None, *gradients[:3], None, None, None, *gradients[3:]


def fp8_attention(q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Tensor:
    """`attention` on bfloat16 or float16 tensors, with every product in FP8.

    Each call chooses scales for each document and KV head, so there is no state. `options` are
    those of `attention`, but for `dropout` and `return_lse`.
    """
    spec, arrays = fp8.check_call(TORCH, fp8.HALVES, autocast({"q": q, "k": k, "v": v}), options)
    q, k, v = arrays["q"], arrays["k"], arrays["v"]
    spec = spec._replace(result_dtype=dtype_name(q.dtype), saves=operators.needs_gradients(arrays))
    dtype = _get_format(check_devices(arrays))
    arrays |= quantization.quantize_forward(_run_detached, spec, arrays, dtype)
    out: Tensor = _StraightThrough.apply(spec, " ".join(arrays), q, k, v, *arrays.values())[0]
    return out
