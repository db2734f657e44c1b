"""The forward and backward programs, and the planner, as PyTorch operators."""

import functools
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch._ops import OpOverload

from attn_mlir import _capi, _ir, _kernels
from attn_mlir._arguments import Framework, Options

DTYPE_NAMES = {
    dtype: name
    for name in (*_ir.FLOAT_TYPES, *_ir.INTEGER_TYPES)
    if (dtype := getattr(torch, name, None)) is not None
}
_INDEX_CODE = 0
_TYPE_CODES = {getattr(torch, name): code for name, code in _capi.TYPE_CODES.items()}
_FLOATS = tuple(t for t, name in DTYPE_NAMES.items() if name in _ir.FLOAT_TYPES)
_INTEGERS = tuple(t for t, name in DTYPE_NAMES.items() if name in _ir.INTEGER_TYPES)
TORCH = Framework(
    array_type=Tensor,
    array_name="torch.Tensor",
    is_float=lambda dtype: dtype in _FLOATS,
    is_integer=lambda dtype: dtype in _INTEGERS,
)


class Call(NamedTuple):
    """The arguments that the forward and the backward share, with the tensors first."""

    q: Tensor
    k: Tensor
    v: Tensor
    segment_ids: Tensor | None = None
    kv_segment_ids: Tensor | None = None
    offsets: Tensor | None = None
    kv_offsets: Tensor | None = None
    plan: Tensor | None = None
    kv_plan: Tensor | None = None
    causal: bool = False
    left: int | None = None
    right: int | None = None
    bottom_right: bool = False
    scale: float | None = None
    deterministic: bool = False
    shift: int | None = None
    """Added to each row's diagonal, at run time."""


TENSOR_FIELDS = Call._fields.index("causal")
"""How many of a call's fields, from the first, hold tensors."""
_INPUTS = Call._fields[:TENSOR_FIELDS]
_SAVED = ("out", "lse", "dout", "dlse")
_MASK_SCHEMA = "bool causal, int? left, int? right, bool bottom_right"
SHARED_SCHEMA = (
    f"Tensor q, Tensor k, Tensor v, {', '.join(f'Tensor? {name}' for name in _INPUTS[3:])},"
    f" {_MASK_SCHEMA}, float? scale, bool deterministic, SymInt? shift"
)
_TENSORS, _SHARED = slice(len(_INPUTS)), slice(len(Call._fields))
_OFFSETS = slice(5, 7)


def describe(operand: Tensor | int) -> _capi.Buffer:
    if isinstance(operand, int):
        return operand, _INDEX_CODE, (), ()
    return operand.data_ptr(), _TYPE_CODES.get(operand.dtype, -1), operand.shape, operand.stride()


def _type_names(first: Tensor | None, second: Tensor | None) -> tuple[str, ...]:
    if first is None:
        return ()
    if second is None:
        return (DTYPE_NAMES[first.dtype],)
    return DTYPE_NAMES[first.dtype], DTYPE_NAMES[second.dtype]


def variant_of(call: Call, **others: Any) -> _ir.Variant:
    """`others` holds the fields of `Variant` that a `Call` does not give."""
    return _ir.Variant(
        DTYPE_NAMES[call.q.dtype],
        *_ir.static_sizes(call.q.shape, call.v.shape),
        Options(call.causal, call.left, call.right, call.bottom_right, call.scale),
        _type_names(call.segment_ids, call.kv_segment_ids),
        _type_names(call.offsets, call.kv_offsets),
        planned=call.plan is not None,
        shifted=call.shift is not None,
        few_queries="gradients" not in others and _ir.has_few_queries(call.q.shape, call.k.shape),
        **others,
    )


def check_devices(names: Sequence[str], tensors: Sequence[Any]) -> None:
    device = tensors[0].device
    for name, tensor in zip(names, tensors, strict=False):
        if tensor is not None and tensor.device != device:
            raise ValueError(
                f"{name} is on {tensor.device}, but must be on {names[0]}'s device, {device}"
            )


@cache
def _rocm_gpu(index: int) -> _capi.Device:
    """The runtime's own list would be of NVIDIA's cards, on a machine that has both makes."""
    properties = torch.cuda.get_device_properties(index)
    return _capi.Device(properties.name, properties.gcnArchName.split(":")[0], index)


def _get_device(device: torch.device) -> _capi.Device:
    gpu = _rocm_gpu if torch.version.hip else _capi.gpu
    return _capi.CPU if device.index is None else gpu(device.index)


def get_program(variant: _ir.Variant | _ir.PlanVariant, device: torch.device) -> _capi.Program:
    return _kernels.get_program(variant, _get_device(device))


def launch(
    program: _capi.Program,
    device: torch.device,
    arguments: bytes,
    workspace: int = 0,
    workspace_size: int = 0,
) -> int:
    # The caching allocator reuses a block only on the stream that it was made for, so the
    # workspace may be dropped as soon as the work is enqueued.
    def allocate(size: int) -> Tensor:
        return torch.empty(size, dtype=torch.uint8, device=device)

    if device.index is None:
        stream, threads = 0, torch.get_num_threads()
    else:
        stream, threads = torch._C._cuda_getCurrentRawStream(device.index), 0
    return program.run(
        arguments, allocate, Tensor.data_ptr, stream, threads, workspace, workspace_size
    )


def run(
    variant: _ir.Variant | _ir.PlanVariant, device: torch.device, operands: dict[str, Any]
) -> None:
    program = get_program(variant, device)
    launch(program, device, program.encode(operands, describe))


def operands_of(call: Call, **others: Tensor | None) -> dict[str, Any]:
    """By the names of the program's parameters."""
    return dict(zip(_INPUTS, call, strict=False), position=call.shift, kv_position=0, **others)


def allocate_results(*arguments: Any) -> tuple[Tensor, Tensor]:
    check_devices(_INPUTS, arguments)
    q, _, v = arguments[:3]
    batch, length, heads, _ = q.shape
    out = q.new_empty((batch, length, heads, v.shape[3]))
    return out, q.new_empty((batch, heads, length), dtype=torch.float32)


def _backward_variant(call: Call, wanted: Sequence[bool], has_dlse: bool) -> _ir.Variant:
    deterministic = call.deterministic or torch.are_deterministic_algorithms_enabled()
    return variant_of(call, gradients=tuple(wanted), has_dlse=has_dlse, deterministic=deterministic)


def _forward(*arguments: Any) -> tuple[Tensor, Tensor]:
    out, lse = allocate_results(*arguments)
    call = Call._make(arguments)
    variant, wanted = variant_of(call), [t.requires_grad for t in arguments[:3]]
    if out.is_cuda and any(wanted):
        backward = _backward_variant(call, wanted, has_dlse=False)
        _kernels.prepare_together(variant, backward, _get_device(out.device))
    run(variant, out.device, operands_of(call, out=out, lse=lse))
    return out, lse


def _allocate_gradients(*arguments: Any) -> tuple[Tensor, ...]:
    """An operator's results cannot be optional, so those not wanted are empty."""
    check_devices((*_INPUTS, *_SAVED), arguments[_TENSORS] + arguments[_SHARED.stop :])
    pairs = zip(arguments[:3], arguments[-1], strict=True)
    return tuple(t.new_empty(t.shape if wanted else (0,)) for t, wanted in pairs)


def _backward(*arguments: Any) -> tuple[Tensor, ...]:
    *shared, out, lse, dout, dlse, wanted = arguments
    call = Call._make(shared)
    dq, dk, dv = _allocate_gradients(*arguments)
    variant = _backward_variant(call, wanted, has_dlse=dlse is not None)
    operands = operands_of(call, out=out, lse=lse, dout=dout, dlse=dlse, dq=dq, dk=dk, dv=dv)
    run(variant, out.device, operands)
    return dq, dk, dv


def _index_names(indices: Tensor) -> tuple[str, str]:
    name = "segment_ids" if indices.dim() == 2 else "offsets"
    return name, f"kv_{name}"


def _allocate_plan(
    indices: Tensor, kv_indices: Tensor | None, length: int, kv_length: int, *_: Any
) -> tuple[Tensor, ...]:
    check_devices(_index_names(indices), (indices, kv_indices))
    batch = indices.shape[0] if indices.dim() == 2 else 1
    shapes = ((batch, _ir.PLAN_FIELDS, tokens) for tokens in (length, kv_length))
    return tuple(indices.new_empty(shape, dtype=torch.int32) for shape in shapes)


def _plan(
    indices: Tensor, kv_indices: Tensor | None, length: int, kv_length: int, *masks: Any
) -> tuple[Tensor, ...]:
    """`indices` holds segment ids or, if it is 1-D, offsets."""
    plan, kv_plan = _allocate_plan(indices, kv_indices, length, kv_length)
    types = _type_names(indices, kv_indices)
    variant = _ir.PlanVariant(
        Options(*masks), *((types, ()) if indices.dim() == 2 else ((), types))
    )
    operands = dict(zip(_index_names(indices), (indices, kv_indices), strict=True))
    run(variant, plan.device, operands | {"plan": plan, "kv_plan": kv_plan})
    return plan, kv_plan


def define(name: str, function: Callable[..., Any], schema: str) -> OpOverload:
    """Like `torch.library.custom_op`, whose first call takes seconds to import the compiler."""
    untraced = functools.cache(partial(torch.compiler.disable, function))

    def call(*arguments: Any) -> Any:
        return (untraced() if "torch._dynamo" in sys.modules else function)(*arguments)

    torch.library.define(f"attn_mlir::{name}", schema, tags=(torch.Tag.pt2_compliant_tag,))
    torch.library.impl(f"attn_mlir::{name}", ("cpu", "cuda"), call)
    op: OpOverload = getattr(torch.ops.attn_mlir, name).default
    return op


forward_op = define("attention_forward", _forward, f"({SHARED_SCHEMA}) -> (Tensor, Tensor)")
backward_op = define(
    "attention_backward",
    _backward,
    f"({SHARED_SCHEMA}, Tensor out, Tensor lse, Tensor dout, Tensor? dlse, bool[] wanted)"
    " -> (Tensor, Tensor, Tensor)",
)
plan_op = define(
    "plan",
    _plan,
    f"(Tensor indices, Tensor? kv_indices, SymInt length, SymInt kv_length, {_MASK_SCHEMA})"
    " -> (Tensor, Tensor)",
)
torch.library.register_fake(plan_op, _allocate_plan)
torch.library.register_fake(forward_op, allocate_results)
torch.library.register_fake(backward_op, _allocate_gradients)


class Forward(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(*arguments: Any) -> Any:
        return forward_op(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.save_for_backward(*inputs[_TENSORS], *output)
        ctx.constants = inputs[_TENSORS.stop :]
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Tensor | None, ...]:
        *tensors, out, lse = ctx.saved_tensors
        dout, dlse = grads
        if dout is None:
            dout = torch.zeros_like(out)
        wanted = list(ctx.needs_input_grad[:3])
        op = Backward.apply if is_transformed() else backward_op
        results = op(*tensors, *ctx.constants, out, lse, dout, dlse, wanted)
        gradients = [grad if keep else None for grad, keep in zip(results, wanted, strict=True)]
        return *gradients, *[None] * (_SHARED.stop - len(gradients))

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise NotImplementedError("attn_mlir's attention has no forward-mode derivative")


class Backward(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(*arguments: Any) -> Any:
        return backward_op(*arguments)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        raise NotImplementedError("attn_mlir's attention has no second derivative")

    jvp = backward


def is_transformed() -> bool:
    """An operator's own formula is refused by `torch.func`, and skipped by forward mode."""
    return torch.autograd.forward_ad._current_level >= 0 or (
        not torch.compiler.is_compiling() and torch._C._are_functorch_transforms_active()
    )


def forward(*arguments: Any) -> tuple[Tensor, Tensor]:
    op: Callable[..., Any] = forward_op
    if is_transformed():
        # PyTorch 2.11 fails obscurely when it traces this function's `jvp`.
        is_traced = torch.compiler.is_compiling()
        op = torch.compiler.disable(Forward.apply) if is_traced else Forward.apply
    results: tuple[Tensor, Tensor] = op(*arguments)
    return results


def _map_op(
    op: Callable[..., Sequence[Tensor]], info: Any, dims: Sequence[Any], *arguments: Any
) -> tuple[tuple[Tensor, ...], tuple[int | None, ...]]:
    """The rule of `vmap`: the mapped dimension joins the batch."""
    count = info.batch_size

    def mapped_first(tensor: Tensor, dim: int | None) -> Tensor:
        return tensor.expand(count, *tensor.shape) if dim is None else tensor.movedim(dim, 0)

    pairs = zip(arguments, dims, strict=True)
    mapped = [mapped_first(a, dim) if isinstance(a, Tensor) else a for a, dim in pairs]
    if any(dim is not None for dim in dims[_OFFSETS]):
        # A whole batch shares its offsets, so different ones need separate calls.
        calls = [op(*(a[n] if isinstance(a, Tensor) else a for a in mapped)) for n in range(count)]
        results = tuple(torch.stack(column) for column in zip(*calls, strict=True))
        return results, (0,) * len(results)
    folded = [a.flatten(0, 1) if isinstance(a, Tensor) else a for a in mapped]
    folded[_OFFSETS] = arguments[_OFFSETS]
    sizes = mapped[0].shape[:2]
    results = tuple(r.unflatten(0, sizes) if r.dim() > 1 else r for r in op(*folded))
    return results, tuple(0 if r.dim() > 1 else None for r in results)


for _op, _function in ((forward_op, Forward), (backward_op, Backward)):
    torch.library.register_autograd(_op, _function.backward, setup_context=_function.setup_context)
    torch.library.register_vmap(_op, partial(_map_op, _op))
