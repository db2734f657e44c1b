"""Runs a call's program on tensors, in little of the host's time."""

import math
from collections.abc import Hashable
from typing import Any

import torch
from torch import Tensor

from attn_mlir.core import short_rows
from attn_mlir.core.spec import Arrays, Spec
from attn_mlir.runtime import capi, kernels, variants
from attn_mlir.torch import internals
from attn_mlir.torch.framework import TORCH, check_devices, get_device

MOST_REMEMBERED = 256
_ALIGNMENT = 16
_TYPE_CODES = {getattr(torch, name): code for name, code in capi.TYPE_CODES.items()}


def describe_layout(tensor: Tensor) -> capi.Buffer:
    return 0, _TYPE_CODES.get(tensor.dtype, -1), tensor.shape, tensor.stride()


def get_layout(tensor: Tensor) -> Hashable:
    """All of it but its address and its values."""
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.device, tensor.requires_grad


def get_misalignment(pool: Tensor) -> int:
    """With its layout, it decides which kernel reads a paged cache."""
    return pool.data_ptr() % _ALIGNMENT


def _has_plain_rows(pool: Tensor) -> bool:
    """Whether every device's usual kernels read it in place; see docs/reference/runtime.md."""
    *steps, last = (
        stride * pool.itemsize if size > 1 else None
        for size, stride in zip(pool.shape, pool.stride(), strict=True)
    )
    unit = math.gcd(_ALIGNMENT, pool.shape[-1] * pool.itemsize)
    is_aligned = all(step is None or (step > 0 and step % unit == 0) for step in steps)
    is_aligned &= get_misalignment(pool) % unit == 0
    return last in (None, pool.itemsize) and is_aligned


def get_queue(device: torch.device) -> tuple[int, int]:
    """A GPU's current stream, and the CPU's count of threads."""
    if (index := device.index) is None:
        return 0, torch.get_num_threads()
    return internals.get_stream(index), 0


class Launch:
    """All of a call that stays the same for tensors of the same layouts."""

    def __init__(self, spec: Spec, arrays: Arrays) -> None:
        self.spec, self.names = spec, tuple(arrays)
        self._device = check_devices(arrays)
        variant = variants.variant_of(spec, arrays)
        if spec.paged and not all(_has_plain_rows(arrays[name]) for name in "kv"):
            variant = variant._replace(any_layout=True)
        self._variant = variant
        shapes = variants.describe(spec, arrays).infer_results(arrays)
        wanted = " ".join(name for name in arrays if arrays[name].requires_grad)
        if self._device.type == "cuda" and spec.saves and wanted and not spec.gradients:
            likely = spec._replace(
                max_score="", gradients=wanted, deterministic=_is_deterministic(spec)
            )
            saved = {name: shape for name, shape in shapes.items() if name != "max_score"}
            backward = variants.variant_of(likely, arrays | saved | {"dout": shapes["out"]})
            kernels.prepare_together(variant, backward, get_device(self._device))

        program = kernels.get_program(variant, get_device(self._device))
        numbers, places = variants.get_numbers(spec), program.parameter_names
        results = {
            name: torch.empty(shape, dtype=getattr(torch, dtype), device="meta")
            for name, (shape, dtype) in shapes.items()
        }
        self._arguments = program.encode(arrays | results | numbers, describe_layout)
        self._words = [numbers.get(name, 0) for name in places]
        self._operands = [(name, place) for place, name in enumerate(places) if name in arrays]
        self._results = [(n, places.index(n), tuple(t.shape), t.dtype) for n, t in results.items()]
        self._lse_size = results["lse"].nbytes if "lse" in results else 0
        self._workspace_size = 0

    def run(self, arrays: Arrays, drops_lse: bool = False) -> Arrays:
        """A dropped `lse` goes in front of the workspace, which saves an allocation."""
        q, device, size = arrays["q"], self._device, self._workspace_size
        front = self._lse_size if drops_lse else 0
        # The caching allocator reuses a block only on the stream that it was made for, so the
        # workspace may be dropped as soon as the work is enqueued.
        scratch = torch.empty(front + size, dtype=torch.uint8, device=device)
        results, words, start = {}, self._words.copy(), scratch.data_ptr()
        for name, place in self._operands:
            words[place] = arrays[name].data_ptr()
        for name, place, shape, dtype in self._results:
            if drops_lse and name == "lse":
                words[place] = start
            else:
                results[name] = result = q.new_empty(*shape, dtype=dtype)
                words[place] = result.data_ptr()
        stream, threads = get_queue(device)
        program = kernels.get_program(self._variant, get_device(device))
        encoded = capi.relocate(self._arguments, words)
        self._workspace_size = program.run(
            encoded, self._allocate, Tensor.data_ptr, stream, threads, start + front, size
        )
        return results

    def _allocate(self, size: int) -> Tensor:
        return torch.empty(size, dtype=torch.uint8, device=self._device)


class PackedLaunch(Launch):
    """Of a batch of short rows."""

    def __init__(self, spec: Spec, arrays: Arrays) -> None:
        self.spec, self.names = spec, tuple(arrays)

    def run(self, arrays: Arrays, drops_lse: bool = False) -> Arrays:
        def run_row(spec: Spec, packed: Arrays) -> Arrays:
            return find(spec, packed).run(packed, drops_lse)

        operands = {name: arrays[name] for name in self.names}
        results = short_rows.run_packed(TORCH, run_row, self.spec, operands)
        # Autograd would forbid changes to a view in place.
        return {name: x.detach().contiguous() for name, x in results.items()}


def _is_deterministic(spec: Spec) -> bool:
    return spec.deterministic or torch.are_deterministic_algorithms_enabled()


_launches: dict[Any, Launch] = {}


def find(spec: Spec, arrays: Arrays) -> Launch:
    if spec.gradients and _is_deterministic(spec):
        spec = spec._replace(deterministic=True)
    key = spec, *arrays, *map(get_layout, arrays.values())
    if spec.paged:
        key += get_misalignment(arrays["k"]), get_misalignment(arrays["v"])
    if (launch := _launches.get(key)) is None:
        if len(_launches) >= MOST_REMEMBERED:
            _launches.clear()
        kind = PackedLaunch if short_rows.should_pack(spec, arrays) else Launch
        launch = _launches[key] = kind(spec, arrays)
    return launch
