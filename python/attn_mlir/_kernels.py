"""Finds a variant's program: in memory, else on disk, else by compiling it."""

import contextlib
import os
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from attn_mlir import _cache, _capi, _ir, _tuned
from attn_mlir._capi import Device, Program
from attn_mlir._ir import PlanVariant, Variant

_DUMP_VARIABLE = "ATTN_DUMP_IR"

_programs: dict[tuple[Variant | PlanVariant, Device, str | None], Program] = {}
# Not local to a thread, because autograd runs a GPU's backward on a thread of its own.
_overriding_schedules = os.environ.get("ATTN_MLIR_SCHEDULES")


@contextlib.contextmanager
def override_schedules(schedules: str) -> Iterator[None]:
    """Replaces default and tuned schedules in the whole process.

    `schedules` is the inside of the `tile.schedules` dictionary, such as
    "forward = #tile.schedule<rows = 64, columns = 64>". If empty, the defaults apply.
    """
    global _overriding_schedules
    previous, _overriding_schedules = _overriding_schedules, schedules
    try:
        yield
    finally:
        _overriding_schedules = previous


def forget() -> None:
    """Makes later calls look for their programs on disk again."""
    _programs.clear()


@contextlib.contextmanager
def dump_ir(folder: str | os.PathLike[str]) -> Iterator[None]:
    """Compiles the kernels that are called inside anew, and saves their IR after each pass.

    The files in `folder` are numbered in order. It affects the whole process, as the environment
    variable `ATTN_DUMP_IR` does.
    """
    previous = os.environ.get(_DUMP_VARIABLE, "")
    os.environ[_DUMP_VARIABLE] = os.fspath(folder)
    forget()
    try:
        yield
    finally:
        os.environ[_DUMP_VARIABLE] = previous


def compile_kernel(
    variant: Variant | PlanVariant, target: str, schedules: str = "", sizes: _ir.Sizes | None = None
) -> bytes:
    source = _ir.build_module(variant, schedules, sizes)
    if os.environ.get(_DUMP_VARIABLE):
        return _capi.compile_source(source, target)
    key = "\0".join((_capi.build_id(), target, source))
    return _cache.fetch(key, lambda: _capi.compile_source(source, target))


def get_static_kernel(variant: Variant, target: str, sizes: _ir.Sizes) -> bytes:
    return compile_kernel(variant, target, _overriding_schedules or "", sizes)


def _load(variant: Variant | PlanVariant, device: Device, schedules: str | None) -> Program:
    if (
        schedules is None
        and isinstance(variant, Variant)
        and (tuned := _tuned.find(variant, device))
    ):
        try:
            return _load(variant, device, tuned)
        except ValueError as error:
            warnings.warn(f"ignoring a schedule in {_tuned.path()}: {error}", stacklevel=1)
    return Program(compile_kernel(variant, device.target, schedules or ""), device)


def get_program(variant: Variant | PlanVariant, device: Device) -> Program:
    key = variant, device, _overriding_schedules
    return _programs.get(key) or _programs.setdefault(key, _load(*key))


def prepare_together(variant: Variant, likely: Variant, device: Device) -> None:
    """If `variant` is new, compiles and loads it, and meanwhile another that is likely to follow.

    An error in that one is left for the call that needs it.
    """
    if (variant, device, _overriding_schedules) not in _programs:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: get_program(likely, device).prepare())
            get_program(variant, device).prepare()
