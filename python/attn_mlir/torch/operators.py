"""The forward and the backward as PyTorch operators, with their rules for autograd and `vmap`.

Both take a list of tensors, their names and a spec's fields, and give a list of tensors. The
planner and FP8's quantization are operators of the same form.
"""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.nn import Parameter
from torch.utils.flop_counter import register_flop_formula

from attn_mlir.core import batching
from attn_mlir.core import derivatives as core_derivatives
from attn_mlir.core.spec import Arrays, Runner, Shaped, Spec
from attn_mlir.torch import derivatives, internals, launches
from attn_mlir.torch.framework import TORCH, check_devices, describe

_TYPES = {bool: "bool", float: "float", str: "str", int | None: "SymInt?", float | None: "float?"}
_FIELDS = ", ".join(f"{_TYPES[kind]} {name}" for name, kind in Spec.__annotations__.items())
SCHEMA = f"(Tensor[] arrays, str names, {_FIELDS}) -> Tensor[]"


def _name(names: Iterable[str], values: Iterable[Any]) -> dict[str, Any]:
    return dict(zip(names, values, strict=True))


def _unpack(tensors: Sequence[Tensor], names: str, *fields: Any) -> tuple[Spec, Arrays]:
    return Spec(*fields), _name(names.split(), tensors)


def call_operator(spec: Spec, arrays: Arrays) -> Arrays:
    attend = _backward if spec.gradients else _forward
    operator = _plan if spec.plans else _quantize if spec.quantizes else attend
    results = operator(list(arrays.values()), " ".join(arrays), *spec)
    return _name(describe(spec, arrays).results, results)


def _launch(*operands: Any) -> list[Tensor]:
    spec, arrays = _unpack(*operands)
    return list(launches.find(spec, arrays).run(arrays).values())


def _allocate(*operands: Any) -> list[Tensor]:
    spec, arrays = _unpack(*operands)
    check_devices(arrays)
    shapes = describe(spec, arrays).infer_results(arrays).values()
    return [arrays["q"].new_empty(shape, dtype=getattr(torch, dtype)) for shape, dtype in shapes]


def _map(info: Any, dims: Sequence[Any], *operands: Any) -> tuple[list[Tensor], list[int]]:
    spec, arrays = _unpack(*operands)
    moved = {name: dim for name, dim in _name(arrays, dims[0]).items() if dim is not None}
    arrays |= {name: arrays[name].movedim(dim, 0) for name, dim in moved.items()}
    arrays, mapped = batching.replace_offsets(TORCH, spec, arrays, moved, info.batch_size)
    elements = {n: Shaped(t.shape[n in mapped :], t.dtype) for n, t in arrays.items()}
    batch = info.batch_size, elements["q"].shape[0]
    interface = describe(spec, elements)
    if batch[0] == 0:
        shapes = interface.infer_results(elements).values()
        results = [arrays["q"].new_empty(0, *s, dtype=getattr(torch, dtype)) for s, dtype in shapes]
    elif joined := batching.join(TORCH, interface, arrays, mapped, batch):
        folded = call_operator(spec, arrays | {n: t.flatten(0, 1) for n, t in joined.items()})
        unfolded = {name: tensor.unflatten(0, batch) for name, tensor in folded.items()}
        results = list(batching.split(unfolded, elements, batch).values())
    elif found := batching.run_as_heads(
        TORCH, partial(call_operator, spec), interface, arrays, mapped, batch[0]
    ):
        results = list(found.values())
    else:
        calls = (arrays | {name: arrays[name][n] for name in mapped} for n in range(batch[0]))
        rows = [call_operator(spec, call).values() for call in calls]
        results = [torch.stack(column) for column in zip(*rows, strict=True)]
    return results, [0] * len(results)


def save(ctx: Any, spec: Spec, arrays: Arrays, results: Arrays) -> None:
    """The backward takes the forward's operands, and all its results."""
    ctx.spec, ctx.operands, ctx.results = spec, tuple(arrays), tuple(results)
    if spec.tangents and not spec.gradients:
        arrays = arrays | {"out": results["out"]}
    elif not spec.gradients:
        arrays = arrays | results
    ctx.saved = tuple(arrays)
    ctx.save_for_backward(*arrays.values())


def _get_saved(ctx: Any) -> Arrays:
    return _name(ctx.saved, ctx.saved_tensors)


def _drop_absent(names: Iterable[str], values: Iterable[Any]) -> Arrays:
    return {name: value for name, value in _name(names, values).items() if value is not None}


def prepare_backward(ctx: Any, wanted: Sequence[bool], dout: Tensor) -> tuple[Spec, Arrays]:
    """Of a forward. `wanted` has a flag for each of its operands."""
    names = itertools.compress(ctx.operands, wanted)
    return core_derivatives.pull(torch, ctx.spec, _get_saved(ctx), {"dout": dout}, names)


def _pull_back(runner: Runner, ctx: Any, wanted: Sequence[bool], seeds: Sequence[Any]) -> list[Any]:
    names, given = list(itertools.compress(ctx.operands, wanted)), _drop_absent(ctx.results, seeds)
    found = derivatives.pull_back(runner, ctx.spec, _get_saved(ctx), given, names)
    return [found.get(name) if name in names else None for name in ctx.operands]


def _save_operator(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    spec, arrays = _unpack(*inputs)
    save(ctx, spec, arrays, _name(describe(spec, arrays).results, output))
    ctx.set_materialize_grads(False)


def _pull_back_operator(ctx: Any, seeds: Sequence[Any]) -> Any:
    # Only a first derivative without a graph of its own is ever compiled.
    is_plain = not (ctx.spec.gradients or ctx.spec.tangents or torch.is_grad_enabled())
    gradients = _pull_back(call_operator if is_plain else run, ctx, ctx.needs_input_grad[0], seeds)
    return gradients, *[None] * (len(ctx.needs_input_grad) - 1)


def _count_flops(*operands: Any, **_: Any) -> int:
    """As PyTorch counts its own kernels: every pair within a sequence, whatever the masks."""
    spec, arrays = _unpack(*operands)
    (batch, length, heads, size), (_, kv_length, _, v_size) = arrays["q"].shape, arrays["v"].shape
    pairs, offsets = length * kv_length, arrays.get("offsets")
    if type(offsets) is Tensor and not offsets.is_meta:
        ends = (offsets, length), (arrays.get("kv_offsets", offsets), kv_length)
        lengths, kv_lengths = (tensor.long().clamp(0, end).diff() for tensor, end in ends)
        pairs = int((lengths * kv_lengths).sum())
    depth = 3 * size + 2 * v_size if spec.gradients else size + v_size
    # Each product has a tangent of two more.
    return int(2 * batch * heads * pairs * depth * (3 if spec.tangents else 1))


def _define(name: str) -> Any:
    """Like `torch.library.custom_op`, whose first call takes seconds to import the compiler."""
    torch.library.define(f"attn_mlir::{name}", SCHEMA, tags=(torch.Tag.pt2_compliant_tag,))
    torch.library.impl(f"attn_mlir::{name}", ("cpu", "cuda"), internals.untraced(_launch))
    operator = getattr(torch.ops.attn_mlir, name).default
    torch.library.register_fake(operator, _allocate)
    torch.library.register_vmap(operator, _map)
    torch.library.register_autograd(operator, _pull_back_operator, setup_context=_save_operator)
    return operator


_forward, _backward, _plan = map(_define, ("attention_forward", "attention_backward", "plan"))
_quantize = _define("quantize")
register_flop_formula([_forward.overloadpacket, _backward.overloadpacket], get_raw=True)(
    _count_flops
)


@dataclasses.dataclass(frozen=True)
class _Header:
    """A call without its tensors. Unlike a tuple, it is one leaf to `torch.func`."""

    spec: Spec
    names: str


class _Transformed(torch.autograd.Function):
    """The operators' rule once more, since `torch.func` refuses that of an operator."""

    generate_vmap_rule = True

    @staticmethod
    def forward(header: _Header, *tensors: Tensor) -> Any:
        return tuple(call_operator(*_unpack(tensors, header.names, *header.spec)).values())

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        _save_operator(ctx, (inputs[1:], inputs[0].names, *inputs[0].spec), output)
        tensors = _name(ctx.results, output) | _name(ctx.operands, inputs[1:])
        ctx.save_for_forward(*(tensors[name] for name in ctx.saved))

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> Any:
        return None, *_pull_back(run, ctx, ctx.needs_input_grad[1:], seeds)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        # PyTorch would take the outer tangents of this rule's results to be zero.
        if internals.list_transforms().count("Jvp") > 1:
            core_derivatives.refuse_nested_forward_mode()
        given, saved = _drop_absent(ctx.operands, tangents[1:]), _get_saved(ctx)
        found = derivatives.push_forward(run, ctx.spec, saved, given)
        # Under `vmap`, even a residue needs a tangent if it holds floats.
        others = (n for n in ctx.results if n not in found and saved[n].is_floating_point())
        found |= {name: torch.zeros_like(saved[name]) for name in others}
        return tuple(found.get(name) for name in ctx.results)


class _Direct(torch.autograd.Function):
    """The same rule around any way to run a call. `tensors` shows autograd the call's arrays."""

    @staticmethod
    def forward(ctx: Any, call: Any, *tensors: Tensor) -> Any:
        forward, ctx.runner, spec, arrays, results = call
        results.update(forward(arrays))
        save(ctx, spec, arrays, results)
        ctx.set_materialize_grads(False)
        return tuple(results.values())

    @staticmethod
    def backward(ctx: Any, *seeds: Any) -> Any:
        return None, *_pull_back(ctx.runner, ctx, ctx.needs_input_grad[1:], seeds)

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        core_derivatives.refuse_in("in a ring")


def differentiate(
    forward: Callable[[Arrays], Arrays], backward: Runner, spec: Spec, arrays: Arrays
) -> Arrays:
    """Calls `forward`, so that autograd later calls `backward`."""
    results: Arrays = {}

    outputs = _Direct.apply((forward, backward, spec, arrays, results), *arrays.values())
    return _name(results, outputs)


def needs_gradients(arrays: Arrays) -> bool:
    """Under `vmap`, a tensor does not show that it needs one."""
    return torch.is_grad_enabled() and (
        any(tensor.requires_grad for tensor in arrays.values()) or internals.is_transformed()
    )


def is_direct(arrays: Arrays) -> bool:
    """Whether the dispatcher would do nothing with these but call the kernel."""
    return all(
        type(t) in (Tensor, Parameter) and (t.is_cuda or t.is_cpu) and not t.is_neg()
        for t in arrays.values()
    )


def _run_on_duals(spec: Spec, arrays: Arrays) -> Arrays | None:
    """The forward and its tangents in one kernel. None if autograd has to ask for each in turn."""
    transforms = internals.list_transforms()
    is_innermost = transforms[-1:] in ([], ["Jvp"]) and "Jvp" not in transforms[:-1]
    # Only the forward's own kernel gives residues, the largest scores or invariant bits.
    is_plain = not (
        spec.gradients or spec.tangents or spec.saves or spec.max_score or spec.invariant
    )
    if not is_innermost or "Vmap" in transforms or not is_plain:
        return None
    duals = {name: forward_ad.unpack_dual(tensor) for name, tensor in arrays.items()}
    tangents = {n: d.tangent.to(d.primal.dtype) for n, d in duals.items() if d.tangent is not None}
    if not tangents:
        return None
    primals = {name: dual.primal for name, dual in duals.items()}
    found = run(*core_derivatives.push(spec, primals, tangents))
    return {name: forward_ad.make_dual(found[name], found[f"t{name}"]) for name in ("out", "lse")}


def run(spec: Spec, arrays: Arrays) -> Arrays:
    """Any call, differentiably.

    A trip through the dispatcher and back into Python takes longer than the launches do, so it is
    made only where something is watching.
    """
    is_traced = torch.compiler.is_compiling()
    if internals.is_forward_mode() and not is_traced and (results := _run_on_duals(spec, arrays)):
        return results
    is_recorded = needs_gradients(arrays)
    if is_recorded and spec.gradients and spec.tangents:
        arrays = derivatives.guard_hessian(spec, arrays)
    elif is_recorded and not (spec.gradients or spec.tangents):
        spec = spec._replace(saves=True)
    if not internals.is_watched() and is_direct(arrays):
        launch = launches.find(spec, arrays)
        return differentiate(launch.run, run, spec, arrays) if is_recorded else launch.run(arrays)
    if not internals.is_forward_mode() and (is_traced or not internals.is_transformed()):
        return call_operator(spec, arrays)
    # PyTorch 2.11 fails obscurely when it traces this function's `jvp`.
    apply = torch.compiler.disable(_Transformed.apply) if is_traced else _Transformed.apply
    outputs = apply(_Header(spec, " ".join(arrays)), *arrays.values())
    return _name(describe(spec, arrays).results, outputs)
