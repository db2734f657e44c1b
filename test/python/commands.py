"""Runs the three tools through the wheel's launchers, and other Python in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs" / "examples" / "packed_causal.mlir"


def run_python(code, *arguments, under=(), environment=None, **options):
    # NumPy's threads would count against a limit on memory.
    own = {"PYTHONPATH": str(ROOT / "python"), "OPENBLAS_NUM_THREADS": "1"}
    environment = os.environ | own | (environment or {})
    command = [*under, sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(
        command, env=environment, capture_output=True, errors="replace", **options
    )


def launcher(tool):
    return f"import sys; from attn_mlir._tools import attn_{tool} as main; sys.exit(main())"


def run(tool, *arguments, **options):
    return run_python(launcher(tool), *arguments, **options)
