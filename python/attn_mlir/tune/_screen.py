"""Rules out candidate schedules without running them."""

import re
import subprocess
import tempfile
from pathlib import Path

from attn_mlir import _capi, _ir, _kernels, _tools


def require_ptxas() -> str:
    if found := _tools.find_ptxas():
        return found
    raise ValueError("the tuner needs ptxas: put it on PATH, or install nvidia-cuda-nvcc")


def objection_in(log: str) -> str | None:
    """What, in the output of `ptxas -v`, shows that a kernel will be slow."""
    spilled = sum(int(size) for size in re.findall(r"(\d+) bytes spill stores", log))
    if spilled:
        return f"spills {spilled} bytes"
    note = re.search(r"\(C75\d\d\).*", log)
    return note.group() if note else None


def _assemble(ptx: bytes, target: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.ptx").write_bytes(ptx)
        command = [require_ptxas(), "-v", f"-arch={target}", "kernel.ptx"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if run.returncode:
        raise ValueError(run.stderr)
    if objection := objection_in(run.stdout + run.stderr):
        raise ValueError(objection)


def screen(variant: _ir.Variant, target: str, schedules: str) -> bytes | str:
    """The compiled kernel, now in the cache, or else why it is not worth running."""
    try:
        if target != "cpu":
            source = _ir.build_module(variant, schedules)
            _assemble(_capi.compile_source(source, target, _capi.Output.ASM), target)
        return _kernels.compile_kernel(variant, target, schedules)
    except ValueError as error:
        return str(error).strip().partition("\n")[0]
