"""FP8 attention for PyTorch: two operators, and a differentiable call that manages the scales."""

import math
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from attn_mlir import _capi, _fp8, _torch_calls, _torch_ops
from attn_mlir._torch_ops import DTYPE_NAMES, SHARED_SCHEMA, TENSOR_FIELDS, TORCH, Call

_SHARED = len(Call._fields)


def _allocate_results(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    *_, scales, dtype = arguments
    out, lse = _torch_ops.allocate_results(*arguments)
    amaxes = scales.new_empty(len(_fp8.FORWARD_AMAXES))
    return out.new_empty(out.shape, dtype=dtype), lse, amaxes


def _forward(*arguments: Any) -> tuple[Tensor, Tensor, Tensor]:
    call = Call._make(arguments[:_SHARED])
    out, lse, amaxes = _allocate_results(*arguments)
    variant = _torch_ops.variant_of(call, fp8=_fp8.Types(DTYPE_NAMES[out.dtype]))
    tensors = {"scales": arguments[_SHARED], "out": out, "lse": lse, "amaxes": amaxes}
    _torch_ops.run(variant, out.device, _torch_ops.operands_of(call, **tensors))
    return out, lse, amaxes


def _allocate_gradients(*arguments: Any) -> tuple[Tensor, ...]:
    scales, out, lse, dout, wanted, dtype = arguments[_SHARED:]
    _torch_ops.check_devices(("q", "out", "lse", "dout"), (arguments[0], out, lse, dout))
    pairs = zip(arguments[:3], wanted, strict=True)
    gradients = (t.new_empty(t.shape if keep else (0,), dtype=dtype) for t, keep in pairs)
    return *gradients, scales.new_empty(len(_fp8.BACKWARD_AMAXES))


def _backward(*arguments: Any) -> tuple[Tensor, ...]:
    call = Call._make(arguments[:_SHARED])
    *saved, wanted, dtype = arguments[_SHARED:]
    _torch_ops.check_devices(Call._fields, call[:TENSOR_FIELDS])
    results = _allocate_gradients(*arguments)
    names = ("scales", "out", "lse", "dout", "dq", "dk", "dv", "amaxes")
    tensors = dict(zip(names, (*saved, *results), strict=True))
    dtypes = tensors["out"].dtype, tensors["dout"].dtype, dtype
    variant = _torch_ops.variant_of(
        call,
        gradients=tuple(wanted),
        deterministic=call.deterministic or torch.are_deterministic_algorithms_enabled(),
        fp8=_fp8.Types._make(DTYPE_NAMES[t] for t in dtypes),
    )
    _torch_ops.run(variant, call.q.device, _torch_ops.operands_of(call, **tensors))
    return results


forward_op = _torch_ops.define(
    "fp8_attention_forward",
    _forward,
    f"({SHARED_SCHEMA}, Tensor scales, ScalarType dtype) -> (Tensor, Tensor, Tensor)",
)
backward_op = _torch_ops.define(
    "fp8_attention_backward",
    _backward,
    f"({SHARED_SCHEMA}, Tensor scales, Tensor out, Tensor lse, Tensor dout, bool[] wanted,"
    " ScalarType dtype) -> (Tensor, Tensor, Tensor, Tensor)",
)
torch.library.register_fake(forward_op, _allocate_results)
torch.library.register_fake(backward_op, _allocate_gradients)


def _check_call(
    dtypes: tuple[str, ...], q: Tensor, k: Tensor, v: Tensor, options: Mapping[str, Any]
) -> Call:
    call = _torch_calls.check_call(q, k, v, **_fp8.check_keywords(options))
    _fp8.check_dtype("q", call.q.dtype, dtypes)
    return call


def _check_result_dtype(name: str, given: object, default: torch.dtype) -> torch.dtype:
    dtype = default if given is None else given
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"{name} is to have dtype {dtype!r}, but that must be a torch.dtype")
    _fp8.check_result_dtype(name, dtype)
    return dtype


def _gather(params: Mapping[str, Any], q: Tensor, is_backward: bool) -> Tensor:
    """Numbers are filled in on the device, since a copy from the host would wait for it."""
    scales = _fp8.list_scales(TORCH, params, is_backward)
    tensors = [s if isinstance(s, Tensor) else None for s in scales]
    _torch_ops.check_devices(("q", *_fp8.SCALES), (q, *tensors))
    filled = {
        s: q.new_full((1,), s, dtype=torch.float32) for s in scales if not isinstance(s, Tensor)
    }
    return torch.cat([s.reshape(1) if isinstance(s, Tensor) else filled[s] for s in scales])


@torch.no_grad()
def fp8_attention_forward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    fp8_params: Mapping[str, Tensor | float],
    *,
    out_dtype: torch.dtype | None = None,
    **options: Any,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """`attention` on FP8 tensors, with cuDNN's scales. Autograd does not follow it.

    Args:
        fp8_params: `descale_q`, `descale_k`, `descale_v`, `descale_s`, `scale_s` and `scale_o`,
            each a positive number, or a float32 tensor of one element on q's device.
        out_dtype: FP8 or 16 bits; by default q's.
        options: `segment_ids`, `kv_segment_ids`, `causal`, `window`, `corner` and `scale`.

    Returns:
        `out`, `lse`, `amax_s` and `amax_o`.
    """
    call = _check_call(_fp8.FORMATS, q, k, v, options)
    dtype = _check_result_dtype("out", out_dtype, q.dtype)
    out, lse, amaxes = forward_op(*call, _gather(fp8_params, q, is_backward=False), dtype)
    return out, lse, amaxes[0], amaxes[1]


@torch.no_grad()
def fp8_attention_backward(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    out: Tensor,
    lse: Tensor,
    dout: Tensor,
    fp8_params: Mapping[str, Tensor | float],
    *,
    grad_dtype: torch.dtype | None = None,
    wanted: str = "qkv",
    **options: Any,
) -> tuple[Any, ...]:
    """The gradients of `fp8_attention_forward`.

    Args:
        dout: FP8, of either format.
        fp8_params: The forward's, and `descale_o`, `descale_dO`, `descale_dP`, `scale_dQ`,
            `scale_dK`, `scale_dV` and `scale_dP`.
        grad_dtype: FP8 or 16 bits; by default dout's.
        wanted: The operands whose gradients are computed. The others' are None.
        options: The forward's, and `deterministic`.

    Returns:
        `dq`, `dk`, `dv`, `amax_dQ`, `amax_dK`, `amax_dV` and `amax_dP`.
    """
    call = _check_call(_fp8.FORMATS, q, k, v, options)
    _fp8.check_saved(TORCH, q, v, out, lse, dout)
    _fp8.check_wanted(wanted)
    dtype = _check_result_dtype("a gradient", grad_dtype, dout.dtype)
    scales, flags = _gather(fp8_params, q, is_backward=True), [name in wanted for name in "qkv"]
    *gradients, amaxes = backward_op(*call, scales, out, lse, dout, flags, dtype)
    return *(g if keep else None for g, keep in zip(gradients, flags, strict=True)), *amaxes


def _largest(sizes: Tensor, ids: Tensor | None) -> Tensor:
    """Of [batch, length, ...] magnitudes, without those of padding."""
    if sizes.numel() == 0:
        return sizes.new_zeros((), dtype=torch.float32)
    if ids is not None and ids.dtype.is_signed:
        sizes = sizes.masked_fill(ids[..., None] < 0, 0)
    return sizes.amax().float()


def _choose_scales(amaxes: Tensor, largest: float) -> Tensor:
    """Powers of two, so that scaling rounds nothing; NaN where an amax is not finite."""
    exponents = (largest / amaxes).log2().floor()
    return exponents.clamp(-_fp8.LARGEST_EXPONENT, _fp8.LARGEST_EXPONENT).exp2() + 0 * amaxes


def _quantize(x: Tensor, scale: Tensor, ids: Tensor | None, dtype: torch.dtype) -> Tensor:
    # float16 cannot hold every scale. Padding might overflow, and becomes zero instead.
    factor = scale.to(x.dtype if x.dtype == torch.bfloat16 else torch.float32).view(1, 1, 1, 1)
    if ids is not None and ids.dtype.is_signed:
        factor = factor * (ids >= 0)[..., None, None]
    return (x * factor).to(dtype)


def _measure(x: Tensor, order: float, ids: Tensor | None) -> Tensor:
    dtype = torch.float32 if x.dtype == torch.float16 else None
    return _largest(torch.linalg.vector_norm(x, order, dim=3, dtype=dtype), ids)


def _formats_of(device: torch.device) -> tuple[torch.dtype, torch.dtype]:
    """For activations and for gradients."""
    target = _capi.CPU.target
    if torch.version.hip and device.type == "cuda":
        target = torch.cuda.get_device_properties(device).gcnArchName
    if target.startswith("gfx942"):
        return torch.float8_e4m3fnuz, torch.float8_e5m2fnuz
    return torch.float8_e4m3fn, torch.float8_e5m2


class _Managed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Any:
        call = Call._make(arguments)
        kv_ids = call.segment_ids if call.kv_segment_ids is None else call.kv_segment_ids
        pairs = (call.q, call.segment_ids), (call.k, kv_ids), (call.v, kv_ids)
        amaxes = torch.stack([_measure(x, math.inf, ids) for x, ids in pairs])
        dtype, _ = _formats_of(call.q.device)
        largest = torch.finfo(dtype).max
        scales = _choose_scales(amaxes, largest)
        operands = [_quantize(x, scales[n], ids, dtype) for n, (x, ids) in enumerate(pairs)]
        gathered = _gather(_fp8.manage_forward(scales.unbind(), largest), call.q, is_backward=False)
        out, lse, found = forward_op(*operands, *call[3:], gathered, call.q.dtype)
        ctx.save_for_backward(*operands, *call[3:5], gathered, found[0], out, lse)
        ctx.constants = arguments[5:]
        return out

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> Any:
        *tensors, gathered, amax_s, out, lse = ctx.saved_tensors
        call, (dout,) = Call(*tensors, *ctx.constants), grads
        params = dict(zip(_fp8.FORWARD_SCALES, gathered.unbind(), strict=True))
        norm = _measure(dout, 2, call.segment_ids)
        bound = _fp8.bound_dp(norm, params["descale_v"], call.scale, call.q, call.v)
        scales = _choose_scales(torch.stack([norm, bound]), _fp8.LARGEST_GRADIENT)
        dout = _quantize(dout, scales[0], call.segment_ids, _formats_of(out.device)[1])
        params = _fp8.manage_backward(params, amax_s, *scales.unbind())
        gathered = _gather(params, out, is_backward=True)
        wanted = list(ctx.needs_input_grad[:3])
        results = backward_op(*call, gathered, out, lse, dout, wanted, out.dtype)
        gradients = [g if keep else None for g, keep in zip(results[:3], wanted, strict=True)]
        return *gradients, *[None] * (_SHARED - 3)


def fp8_attention(q: Tensor, k: Tensor, v: Tensor, **options: Any) -> Tensor:
    """`attention` on bfloat16 or float16 tensors, with every product in FP8.

    Each call scales each tensor by its largest element outside padding, so there is no state.
    `options` are `segment_ids`, `kv_segment_ids`, `causal`, `window`, `corner`, `scale` and
    `deterministic`.
    """
    if _torch_ops.is_transformed():
        raise NotImplementedError("fp8_attention works under no vmap, torch.func or forward mode")
    out: Tensor = _Managed.apply(*_check_call(_fp8.HALVES, q, k, v, options))
    return out
