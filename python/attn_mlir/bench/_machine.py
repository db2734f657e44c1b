"""Clocks, memory counters and limits of the device under test."""

import platform
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, profile

from attn_mlir.torch import internals

Action = Callable[[], object]


@dataclass(frozen=True)
class Limits:
    """What a large matrix product and a large copy reach, for a workload's floor."""

    flops_per_second: float
    bytes_per_second: float


class Machine:
    """The CPU; a GPU overrides how time and memory are read."""

    def __init__(self) -> None:
        self.device = torch.device("cpu")
        self.name = f"{platform.machine()} CPU, {torch.get_num_threads()} threads"
        sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
        kib = [int(size.read_text().strip().removesuffix("K")) for size in sizes]
        self.cache_bytes = max(kib, default=32 << 10) << 10
        self.matrix_size, self.copy_bytes = 1024, 2 * self.cache_bytes

    def synchronize(self) -> None:
        pass

    def time_ms(self, actions: Iterable[Action]) -> list[float]:
        """Times each action. What the iterator does between them is not timed."""
        times = []
        for action in actions:
            began = time.perf_counter()
            action()
            times.append((time.perf_counter() - began) * 1e3)
        return times

    def peak_bytes(self, action: Action) -> int | None:
        """The most memory held during the action, beyond what was held before it."""
        return None

    def kernels_ms(self, action: Action, repeats: int = 3) -> dict[str, float]:
        """The time that one action spends in each operator."""
        with profile(activities=[ProfilerActivity.CPU]) as trace:
            for _ in range(repeats):
                action()
        return {e.key: e.self_cpu_time_total / repeats / 1e3 for e in trace.key_averages()}

    def measure_limits(self, dtype: torch.dtype) -> Limits:
        size = self.matrix_size
        a, b, product = torch.randn(3, size, size, device=self.device, dtype=dtype)
        source, copy = torch.ones(2, self.copy_bytes // 4, device=self.device)

        def seconds(action: Action) -> float:
            return statistics.median(self.time_ms([action] * 8)[3:]) / 1e3

        return Limits(
            2 * size**3 / seconds(lambda: torch.mm(a, b, out=product)),
            2 * source.nbytes / seconds(lambda: copy.copy_(source)),
        )


class Gpu(Machine):
    _HEAD_START_CYCLES = 60_000_000
    _ACTIONS_PER_HEAD_START = 16

    def __init__(self) -> None:
        self.device = torch.device("cuda", torch.cuda.current_device())
        properties = torch.cuda.get_device_properties(self.device)
        self.name = properties.name
        self.cache_bytes = properties.L2_cache_size
        self.matrix_size, self.copy_bytes = 8192, 1 << 30

    def synchronize(self) -> None:
        torch.cuda.synchronize()

    def time_ms(self, actions: Iterable[Action]) -> list[float]:
        # With the host ahead of the device, the events bracket device time alone.
        brackets: list[tuple[torch.cuda.Event, torch.cuda.Event]] = []
        lead = self._ACTIONS_PER_HEAD_START
        for number, action in enumerate(actions):
            # A slow host loses its lead over brief kernels, and then gets a new one.
            if number % lead == 0 and (number == 0 or brackets[-lead][0].query()):
                internals.keep_gpu_busy(self._HEAD_START_CYCLES)
            start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
            start.record()
            action()
            end.record()
            brackets.append((start, end))
        self.synchronize()
        return [start.elapsed_time(end) for start, end in brackets]

    def peak_bytes(self, action: Action) -> int | None:
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        action()
        return torch.cuda.max_memory_allocated() - before

    def kernels_ms(self, action: Action, repeats: int = 3) -> dict[str, float]:
        with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as trace:
            for _ in range(repeats):
                action()
            self.synchronize()
        times: defaultdict[str, float] = defaultdict(float)
        events = [event for event in trace.events() or () if event.device_type.name == "CUDA"]
        # Kernels overlap, so each gets the time from the end of the one before.
        last_end = 0.0
        for event in sorted(events, key=lambda event: event.time_range.end):
            span = event.time_range
            times[event.name] += (span.end - max(span.start, last_end)) / repeats / 1e3
            last_end = span.end
        return dict(times)


def open_machine(device: str) -> Machine:
    if device == "cuda" and not torch.cuda.is_available():
        raise ValueError("--device is 'cuda', but PyTorch finds no GPU")
    return Gpu() if device == "cuda" else Machine()
