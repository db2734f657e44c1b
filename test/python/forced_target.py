"""Runs checks with an NVIDIA target forced: on the GPU if the tests have one, else emulated.

A process loads one CUDA driver, so the checks get a process of their own.
"""

import contextlib
import ctypes
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
import torch

from attn_mlir import _capi, _kernels, _torch_ops
from checking import check

_DRIVER = Path(__file__).parents[2] / "build" / "test" / "Emulator" / "cuda" / "libcuda.so.1"


def _run_emulated(variant, device, operands):
    def allocate(size):
        return torch.full((size,), 0xFF, dtype=torch.uint8)

    _kernels.get_program(variant, _capi.gpu(0)).run(operands, _torch_ops._describe, allocate)


def _start(folder, emulated):
    if emulated:
        # A cached kernel would come without its IR.
        os.environ.update(ATTN_SAVE_IR=str(folder), ATTN_MLIR_CACHE_MIB="0")
        ctypes.CDLL(str(_DRIVER))
        _torch_ops._run = _run_emulated


def _check(target, device, operands, arguments, options):
    os.environ["ATTN_MLIR_GPU_TARGET"] = target
    _capi.gpu.cache_clear()
    torch.manual_seed(0)
    options = {n: x.to(device) if torch.is_tensor(x) else x for n, x in options.items()}
    check([operand.to(device) for operand in operands], *arguments, **options)


@contextlib.contextmanager
def checker(device, folder):
    """Gives `checking.check`, with a target as its first argument."""
    emulated = device.type == "cpu"
    if emulated and not _DRIVER.exists():
        pytest.skip(f"{_DRIVER} has not been built")
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, _start, (folder, emulated)) as pool:
        yield lambda target, operands, *arguments, **options: pool.submit(
            _check, target, device, operands, arguments, options
        ).result()
