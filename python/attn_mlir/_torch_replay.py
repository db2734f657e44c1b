"""Repeats a forward call on new tensors of the same layouts, in little of the host's time.

A trip through PyTorch's dispatcher and back into Python takes longer than the launches do. So
where nothing is watching the dispatcher, a call that the operator has run once is run directly.
"""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from attn_mlir import _capi, _torch_ops
from attn_mlir._torch_ops import Call, Forward

_MOST_REPLAYS = 256
_TENSOR_FIELDS = Call._fields.index("causal")
_RESULTS = ("out", "lse")
# Dispatch modes, tracers and functional transforms each add a key to a thread's set.
_PLAIN_KEYS = (
    torch._C.DispatchKeySet(torch._C.DispatchKey.BackendSelect)
    | torch._C.DispatchKeySet(torch._C.DispatchKey.ADInplaceOrView)
).raw_repr()


class _Replay:
    def __init__(self, call: Call, program: _capi.Program, out: Tensor, lse: Tensor) -> None:
        self._variant, self._device = _torch_ops.variant_of(call), out.device
        self._get_inputs = attrgetter(*program.parameter_names[: -len(_RESULTS)])
        operands = call._asdict() | {"out": out, "lse": lse}
        self._arguments = program.encode(operands, _torch_ops.describe)
        self._shapes = tuple(out.shape), tuple(lse.shape)
        self._workspace_size = 0

    def __call__(self, call: Call) -> tuple[Tensor, Tensor]:
        out = call.q.new_empty(*self._shapes[0])
        lse = call.q.new_empty(*self._shapes[1], dtype=torch.float32)
        addresses = list(map(Tensor.data_ptr, (*self._get_inputs(call), out, lse)))
        self._workspace_size = _torch_ops.launch(
            _torch_ops.get_program(self._variant, self._device),
            self._device,
            _capi.relocate(self._arguments, addresses),
            self._workspace_size,
        )
        return out, lse


class _Replayed(torch.autograd.Function):
    """Takes a call's fields, and then its replay."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Any:
        call = Call._make(arguments[:-1])
        results = arguments[-1](call)
        Forward.setup_context(ctx, call, results)
        return results

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Any, ...]:
        return *Forward.backward(ctx, *grads), None


_replays: dict[tuple[Any, ...], _Replay] = {}


def is_watched() -> bool:
    return (
        torch._C._dispatch_tls_local_include_set().raw_repr() | _PLAIN_KEYS != _PLAIN_KEYS
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._autograd._profiler_enabled()
        or torch.autograd.forward_ad._current_level >= 0
    )


def _get_signature(call: Call) -> tuple[Any, ...] | None:
    """All of a call but its addresses and values; None if it has more than plain tensors."""
    signature: list[Any] = list(call)
    for index, field in enumerate(call[:_TENSOR_FIELDS]):
        if field is not None:
            if type(field) is not Tensor or field.is_neg():
                return None
            signature[index] = field.shape, field.stride(), field.dtype, field.device
    return tuple(signature)


def _record(signature: tuple[Any, ...], call: Call, out: Tensor, lse: Tensor) -> None:
    program = _torch_ops.get_program(_torch_ops.variant_of(call), out.device)
    others = [n for n in program.parameter_names if not torch.is_tensor(getattr(call, n, None))]
    if tuple(others) == _RESULTS:
        if len(_replays) >= _MOST_REPLAYS:
            _replays.clear()
        _replays[signature] = _Replay(call, program, out, lse)


def is_possible() -> bool:
    return not (torch.compiler.is_compiling() or is_watched())


def repeat(call: Call) -> tuple[Tensor, Tensor] | None:
    """None unless a call like this one has run, so its tensors need not have been checked."""
    signature = _get_signature(call)
    if not signature or not (replay := _replays.get(signature)):
        return None
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*call):
        results: tuple[Tensor, Tensor] = _Replayed.apply(*call, replay)
        return results
    return replay(call)


def forward(call: Call, dispatch: Callable[[Call], tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
    """Runs `dispatch`, unless there is a replay."""
    if not is_possible():
        return dispatch(call)
    if results := repeat(call):
        return results
    out, lse = dispatch(call)
    if not out.is_meta and (signature := _get_signature(call)):
        _record(signature, call, out, lse)
    return out, lse
