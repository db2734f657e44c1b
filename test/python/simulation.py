"""Makes attention on CPU tensors follow a GPU's schedule, with its roles as threads."""

import functools
import subprocess
from pathlib import Path

import pytest

from attn_mlir import _capi, _ir, _kernels

ATTN_OPT = Path(__file__).parents[2] / "build" / "bin" / "attn-opt"


@functools.cache
def _compile(source, target):
    command = [ATTN_OPT, f"--attn-simulation-pipeline=target={target}"]
    programs = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True)
    return _capi.compile_source(programs.stdout, "cpu")


def enable(monkeypatch, target):
    def compile_kernel(variant, _, schedules=""):
        if variant.dtype == "float32":
            pytest.skip("GPUs have no f32 kernels yet")
        return _compile(_ir.build_module(variant, schedules), target)

    monkeypatch.setattr(_kernels, "compile_kernel", compile_kernel)
    monkeypatch.setattr(_kernels, "_programs", {})
