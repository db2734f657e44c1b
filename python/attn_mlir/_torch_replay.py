"""Repeats a forward call on new tensors of the same layouts, in little of the host's time.

A trip through PyTorch's dispatcher and back into Python takes longer than the launches do. So
where nothing is watching the dispatcher, a call that the operator has run once is run directly.
"""

from collections.abc import Callable, Hashable, Sequence
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor

from attn_mlir import _capi, _torch_ops
from attn_mlir._torch_ops import TENSOR_FIELDS, Call, Forward

_MOST_REPLAYS = 256
_RESULTS = ("out", "lse")
# Dispatch modes, tracers and functional transforms each add a key to a thread's set.
_PLAIN_KEYS = (
    torch._C.DispatchKeySet(torch._C.DispatchKey.BackendSelect)
    | torch._C.DispatchKeySet(torch._C.DispatchKey.ADInplaceOrView)
).raw_repr()


class Replay:
    """Takes `inputs`, the tensor fields of a `Call`. They must have the recorded layouts."""

    def __init__(self, call: Call, program: _capi.Program, out: Tensor, lse: Tensor) -> None:
        self.constants = call[TENSOR_FIELDS:]
        self._variant, self._device = _torch_ops.variant_of(call), out.device
        names = program.parameter_names[: -len(_RESULTS)]
        self._select = itemgetter(*map(Call._fields.index, names))
        operands = call._asdict() | {"out": out, "lse": lse}
        self._arguments = program.encode(operands, _torch_ops.describe)
        self._out_shape, self._lse_shape = tuple(out.shape), tuple(lse.shape)
        self._lse_size = lse.nbytes
        self._workspace_size = 0

    def repeat(self, inputs: Sequence[Any], wants_lse: bool) -> Any:
        """Returns `out` and `lse`, which may be None unless it is wanted."""
        if (
            inputs[0].requires_grad or inputs[1].requires_grad or inputs[2].requires_grad
        ) and torch.is_grad_enabled():
            return _Replayed.apply(*inputs, self)
        return self.run(inputs, wants_lse)

    def run(self, inputs: Sequence[Any], wants_lse: bool) -> tuple[Tensor, Tensor | None]:
        q, device, workspace_size = inputs[0], self._device, self._workspace_size
        out = q.new_empty(*self._out_shape)
        lse = q.new_empty(*self._lse_shape, dtype=torch.float32) if wants_lse else None
        # An unwanted `lse` goes in front of the workspace, which saves an allocation.
        front = 0 if wants_lse else self._lse_size
        scratch = torch.empty(front + workspace_size, dtype=torch.uint8, device=device)
        tensors = *self._select(inputs), out, scratch if lse is None else lse
        self._workspace_size = _torch_ops.launch(
            _torch_ops.get_program(self._variant, device),
            device,
            _capi.relocate(self._arguments, list(map(Tensor.data_ptr, tensors))),
            scratch.data_ptr() + front,
            workspace_size,
        )
        return out, lse


class _Replayed(torch.autograd.Function):
    """Takes a replay's inputs, and then the replay."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Any:
        inputs, replay = arguments[:-1], arguments[-1]
        results = replay.run(inputs, wants_lse=True)
        Forward.setup_context(ctx, inputs + replay.constants, results)
        return results

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> tuple[Any, ...]:
        return *Forward.backward(ctx, *grads)[:TENSOR_FIELDS], None


replays: dict[Hashable, Replay] = {}
"""By signature: all that a call's checks and its program depend on."""


def is_watched() -> bool:
    return (
        torch._C._dispatch_tls_local_include_set().raw_repr() | _PLAIN_KEYS != _PLAIN_KEYS
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._autograd._profiler_enabled()
        or torch.autograd.forward_ad._current_level >= 0
    )


def is_possible() -> bool:
    return not (torch.compiler.is_compiling() or is_watched())


def get_layouts(tensors: Sequence[object]) -> Hashable:
    """All of them but their addresses and values; None unless each is a plain tensor or None."""
    layouts: list[Hashable] = []
    for tensor in tensors:
        if tensor is None:
            layouts.append(None)
        elif type(tensor) is Tensor and not tensor.is_neg():
            layouts.append((tensor.shape, tensor.stride(), tensor.dtype, tensor.device))
        else:
            return None
    return tuple(layouts)


def record(signature: Hashable, call: Call, out: Tensor, lse: Tensor) -> None:
    """Keeps a call that has run, if it can be repeated."""
    if out.is_meta or get_layouts(call[:TENSOR_FIELDS]) is None:
        return
    program = _torch_ops.get_program(_torch_ops.variant_of(call), out.device)
    others = [n for n in program.parameter_names if not torch.is_tensor(getattr(call, n, None))]
    if tuple(others) == _RESULTS:
        if len(replays) >= _MOST_REPLAYS:
            replays.clear()
        replays[signature] = Replay(call, program, out, lse)


def forward(call: Call, dispatch: Callable[[Call], tuple[Tensor, Tensor]]) -> Any:
    """Runs `dispatch` on a checked call, unless there is a replay."""
    if not is_possible():
        return dispatch(call)
    inputs = call[:TENSOR_FIELDS]
    signature = get_layouts(inputs), call[TENSOR_FIELDS:]
    if replay := replays.get(signature):
        return replay.repeat(inputs, wants_lse=True)
    results = dispatch(call)
    record(signature, call, *results)
    return results
