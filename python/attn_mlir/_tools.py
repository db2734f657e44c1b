"""The wheel's three commands, which all live in its one library."""

import signal
import sys

from attn_mlir import _capi


def _launch(tool: str) -> int:
    # Python's own handlers would not run until the tool returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _capi.run_tool(tool, sys.argv[1:])


def attn_opt() -> int:
    return _launch("attn-opt")


def attn_compile() -> int:
    return _launch("attn-compile")


def attn_run() -> int:
    return _launch("attn-run")
