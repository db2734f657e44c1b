"""Calls a function on traced values while `torch.compile` is reading it.

That compiler compares an object of ours with a symbolic number by itself, and finds them unequal.
So there the function gets tensors that stand for the values, and a mode follows what it does.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch._dynamo.comptime import ComptimeContext, comptime
from torch.fx import Node
from torch.overrides import TorchFunctionMode

_NUMBER = "attn_mlir_stand_in"
_answers: list[tuple[str, int]] = []


def _get_node(context: ComptimeContext) -> Node:
    proxy: Any = context.get_local("tensor").as_proxy()
    node: Node = proxy.node
    return node


def _mark(context: ComptimeContext) -> None:
    _get_node(context).meta[_NUMBER] = context.get_local("number").as_python_constant()


def _find_source(context: ComptimeContext) -> None:
    node = _get_node(context)
    if node.target is operator.abs and _NUMBER in node.all_input_nodes[0].meta:
        _answers.append(("abs", node.all_input_nodes[0].meta[_NUMBER]))
        return
    affected = [other for other in node.graph.nodes if _NUMBER in other.meta]
    for other in affected:
        affected.extend(other.users)
    _answers.append((f"the graph's {node.name}" if node in affected else "", 0))


def _take_answer() -> tuple[str, int]:
    return _answers.pop()


torch.compiler.assume_constant_result(_take_answer)


def _get_hidden_operation(tensor: Tensor) -> tuple[str, int]:
    """Its name and its operand's number, if the compiler made `tensor` without telling the mode.

    It does so for Python's `abs`. Any other gets a name that tracing refuses.
    """
    comptime(_find_source)
    return _take_answer()


class StandIns(TorchFunctionMode):
    """`evaluate` applies an operation, by name, to operands among which is a `traced` one."""

    def __init__(
        self, traced: tuple[type, ...], evaluate: Callable[..., Any], device: torch.device
    ) -> None:
        super().__init__()
        self._traced, self._evaluate, self._device = traced, evaluate, device
        self._values: dict[Tensor, Any] = {}

    def call(self, function: Callable[..., Any], values: Sequence[Any]) -> Any:
        tensors = [self._wrap(value) for value in values]
        with self:
            result = function(*tensors)
        return self._unwrap(result)

    def _wrap(self, value: Any) -> Tensor:
        tensor = torch.zeros(value.shape, dtype=value.dtype, device=self._device)
        number = len(self._values)  # noqa: F841 (`_mark` reads it)
        comptime(_mark)
        self._values[tensor] = value
        return tensor

    def _unwrap(self, value: Any) -> Any:
        if isinstance(value, (tuple, list)):
            return tuple(self._unwrap(item) for item in value)
        if not isinstance(value, Tensor):
            return value
        if value in self._values:
            return self._values[value]
        name, number = _get_hidden_operation(value)
        return self._evaluate(name, list(self._values.values())[number]) if name else value

    def _is_traced(self, value: Any) -> bool:
        if isinstance(value, tuple):
            return any(self._is_traced(item) for item in value)
        return isinstance(value, self._traced)

    def __torch_function__(
        self, function: Any, _: Any, operands: Any = (), options: Any = None
    ) -> Any:
        name, options = function.__name__, options or {}
        values = self._unwrap(operands)
        keywords = {key: self._unwrap(value) for key, value in options.items()}
        if not self._is_traced((*values, *keywords.values())):
            return function(*operands, **options)
        if function is Tensor.where:
            values = values[1], values[0], *values[2:]
        result = self._evaluate(name, *values, **keywords)
        if name.endswith("_") and not name.endswith("__") and operands[0] in self._values:
            self._values[operands[0]] = result
        return self._wrap(result)
