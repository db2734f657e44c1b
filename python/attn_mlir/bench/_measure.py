"""Checks and times several contenders on one workload."""

import itertools
import random
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor

from attn_mlir.bench import _check
from attn_mlir.bench._contenders import Contender, UnsupportedError
from attn_mlir.bench._machine import Action, Machine
from attn_mlir.bench._workloads import Workload


@dataclass(frozen=True)
class Method:
    dtype: torch.dtype
    gradients: str = "qkv"
    """Which of q, k and v get one; with none, only the forward is measured."""
    runs: int = 20
    clear_cache: bool = False
    check: bool = True
    breakdown: bool = False

    @property
    def directions(self) -> tuple[str, ...]:
        return ("forward", "backward") if self.gradients else ("forward",)


@dataclass
class Timing:
    median_ms: float
    spread: float
    """The distance between the quartiles, as a share of the median."""
    kernels_ms: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, times: list[float]) -> "Timing":
        low, median, high = statistics.quantiles(times, n=4, method="inclusive")
        return cls(median, (high - low) / median)


@dataclass
class Result:
    contender: str
    failure: str | None = None
    first_call_s: float | None = None
    relative_error: float | None = None
    extra_bytes: int | None = None
    timings: dict[str, Timing] = field(default_factory=dict)

    @property
    def total_ms(self) -> float:
        return sum(timing.median_ms for timing in self.timings.values())


class Inputs:
    """One set of random operands."""

    def __init__(self, w: Workload, device: torch.device, method: Method) -> None:
        def draw(heads: int) -> Tensor:
            return torch.randn(w.shape(heads), device=device, dtype=method.dtype)

        self.operands = {"q": draw(w.heads), "k": draw(w.kv_heads), "v": draw(w.kv_heads)}
        self.out_grad = draw(w.heads)
        self.wanted = [self.operands[name].requires_grad_() for name in method.gradients]

    @property
    def forward_bytes(self) -> int:
        return sum(t.nbytes for t in self.operands.values())


class Entrant:
    """A contender that is ready to be timed on any of the input sets."""

    def __init__(self, contender: Contender, w: Workload, device: torch.device) -> None:
        self.scope = contender.scope
        self._attention = contender.prepare(w, device)
        self._graphs: dict[Inputs, Tensor] = {}

    def forward(self, inputs: Inputs) -> Tensor:
        return self._attention(*inputs.operands.values())

    def backward(self, inputs: Inputs) -> Sequence[Tensor]:
        # Unlike `Tensor.backward`, this adds nothing to `.grad`.
        out = self._graphs[inputs]
        return torch.autograd.grad(out, inputs.wanted, inputs.out_grad, retain_graph=True)

    def record_graph(self, inputs: Inputs) -> None:
        self._graphs[inputs] = self.forward(inputs)

    def run(self, inputs: Inputs) -> list[Tensor]:
        """The output, and then the wanted gradients."""
        out = self.forward(inputs)
        if not inputs.wanted:
            return [out]
        return [out, *torch.autograd.grad(out, inputs.wanted, inputs.out_grad)]

    def action(self, direction: str, inputs: Inputs) -> Action:
        return partial(self.forward if direction == "forward" else self.backward, inputs)


class Race:
    def __init__(self, w: Workload, machine: Machine, method: Method) -> None:
        self._workload, self._machine, self._method = w, machine, method
        self._entrants: list[tuple[Entrant, Result]] = []
        torch.manual_seed(0)
        self.sets = [Inputs(w, machine.device, method)]
        if not method.clear_cache:
            # Between two uses of a set, the others alone overflow the cache.
            others = machine.cache_bytes // self.sets[0].forward_bytes + 1
            self.sets += [Inputs(w, machine.device, method) for _ in range(others)]
        self._expected = None
        if method.check:
            first = self.sets[0]
            q, k, v = first.operands.values()
            self._expected = _check.reference(w, q, k, v, first.out_grad)

    def enter(self, contender: Contender) -> Result | None:
        """Runs and checks a contender. None means that it does not apply to the workload."""
        result = Result(contender.name)
        try:
            with contender.scope():
                self._entrants.append((self._qualify(contender, result), result))
        except UnsupportedError:
            return None
        except _check.WrongResultError as error:
            result.failure = f"wrong: {error}"
        except (RuntimeError, ValueError) as error:
            result.failure = f"failed: {error}"
        return result

    def _qualify(self, contender: Contender, result: Result) -> Entrant:
        machine, first = self._machine, self.sets[0]
        machine.synchronize()
        began = time.perf_counter()
        entrant = Entrant(contender, self._workload, machine.device)
        results = entrant.run(first)
        machine.synchronize()
        result.first_call_s = time.perf_counter() - began
        if self._expected is not None:
            names = ["out", *(f"d{name}" for name in self._method.gradients)]
            named = dict(zip(names, results, strict=True))
            result.relative_error = _check.verify(named, self._expected)
        if (peak := machine.peak_bytes(partial(entrant.run, first))) is not None:
            result.extra_bytes = peak - sum(t.nbytes for t in results)
        if self._method.gradients:
            for inputs in self.sets:
                entrant.record_graph(inputs)
        return entrant

    def run(self) -> None:
        """Fills in the timings of the contenders that qualified."""
        method = self._method
        heats = list(itertools.product(range(len(self._entrants)), method.directions))
        # A fresh order in each round: no one always follows the kernel that heats the chip most.
        shuffler = random.Random(0)
        warm_up = 2
        order = [
            h for _ in range(warm_up + method.runs) for h in shuffler.sample(heats, len(heats))
        ]
        times = self._machine.time_ms(self._actions(order))
        counted = list(zip(order, times, strict=True))[warm_up * len(heats) :]
        for index, direction in heats:
            entrant, result = self._entrants[index]
            timing = Timing.of([ms for heat, ms in counted if heat == (index, direction)])
            if method.breakdown:
                with entrant.scope():
                    action = entrant.action(direction, self.sets[0])
                    timing.kernels_ms = self._machine.kernels_ms(action)
            result.timings[direction] = timing

    def _actions(self, order: list[tuple[int, str]]) -> Iterator[Action]:
        filler_bytes = 4 * self._machine.cache_bytes if self._method.clear_cache else 0
        filler = torch.empty(filler_bytes, dtype=torch.int8, device=self._machine.device)
        for (index, direction), inputs in zip(order, itertools.cycle(self.sets)):
            entrant, _ = self._entrants[index]
            filler.zero_()
            with entrant.scope():
                yield entrant.action(direction, inputs)
