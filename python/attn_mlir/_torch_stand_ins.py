"""Calls a function on traced values while `torch.compile` is reading it.

That compiler compares an object of ours with a symbolic number by itself, and finds them unequal.
So there the function gets tensors that stand for the values, and a mode follows what it does.
What the compiler hides from a mode, it records in its graph: of that, Python's `abs` is followed
too, and the rest is refused.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.comptime import ComptimeContext, comptime
from torch._dynamo.utils import _disable_side_effect_safety_checks_for_current_subtracer
from torch.fx import Node
from torch.overrides import TorchFunctionMode

from attn_mlir._scalars import Trace

_NUMBER = "attn_mlir_stand_in"
_answers: list[Any] = []


def _get_node(context: ComptimeContext) -> Node:
    proxy: Any = context.get_local("tensor").as_proxy()
    node: Node = proxy.node
    return node


def _mark(context: ComptimeContext) -> None:
    _get_node(context).meta[_NUMBER] = context.get_local("number").as_python_constant()


def _ask_operand_of_abs(context: ComptimeContext) -> None:
    node = _get_node(context)
    is_abs = node.target is operator.abs
    _answers.append(node.all_input_nodes[0].meta.get(_NUMBER) if is_abs else None)


def _ask_hidden_operation(context: ComptimeContext) -> None:
    users = [user for node in context.graph().nodes if _NUMBER in node.meta for user in node.users]
    hidden = (user.name for user in users if user.target is not operator.abs or user.users)
    _answers.append(next(hidden, None))


def _take_answer() -> Any:
    return _answers.pop()


torch.compiler.assume_constant_result(_take_answer)


class StandIns(TorchFunctionMode):
    """`evaluate` applies one of PyTorch's functions to operands among which is a `traced` one."""

    def __init__(
        self, traced: tuple[type, ...], evaluate: Callable[..., Any], device: torch.device
    ) -> None:
        super().__init__()
        self._traced, self._evaluate, self._device = traced, evaluate, device
        self._values: dict[Tensor, Any] = {}

    def call(self, function: Callable[..., Any], trace: Trace) -> Any:
        # Within a checkpoint, entering a mode counts as a side effect, although it is left again.
        result = _disable_side_effect_safety_checks_for_current_subtracer(
            self._call, function, [self._wrap(value) for value in trace.arguments()]
        )
        comptime(_ask_hidden_operation)
        if hidden := _take_answer():
            trace.refuse(f"{hidden} under torch.compile")
        return self._unwrap(result)

    def _call(self, function: Callable[..., Any], tensors: Sequence[Tensor]) -> Any:
        with self:
            return function(*tensors)

    def _wrap(self, value: Any) -> Tensor:
        tensor = torch.zeros(value.shape, dtype=value.dtype, device=self._device)
        number = len(self._values)  # noqa: F841 (`_mark` reads it)
        comptime(_mark)
        self._values[tensor] = value
        return tensor

    def _unwrap(self, value: Any) -> Any:
        if isinstance(value, (tuple, list)):
            return tuple(self._unwrap(item) for item in value)
        return self._look_up(value) if isinstance(value, Tensor) else value

    def _look_up(self, tensor: Tensor) -> Any:
        if tensor not in self._values:
            comptime(_ask_operand_of_abs)
            if (number := _take_answer()) is None:
                return tensor
            self._values[tensor] = abs(list(self._values.values())[number])
        return self._values[tensor]

    def _is_traced(self, value: Any) -> bool:
        if isinstance(value, tuple):
            return any(self._is_traced(item) for item in value)
        return isinstance(value, self._traced)

    def __torch_function__(
        self, function: Any, _: Any, operands: Any = (), options: Any = None
    ) -> Any:
        values, options = self._unwrap(operands), options or {}
        keywords = {key: self._unwrap(value) for key, value in options.items()}
        if not self._is_traced((*values, *keywords.values())):
            return function(*operands, **options)
        return self._wrap(self._evaluate(function, *values, **keywords))
