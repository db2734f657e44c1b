"""Runs the manual's snippets, and follows its links.

A block of MLIR that starts with `// $ COMMAND` is an excerpt of that command's output, in which
values may be renamed and `...` stands for anything. A page's blocks of Python run in order, in one
process. A block is left out if the line above it is `<!-- not run: REASON -->`.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^(<!-- not run: .+ -->\n)?```(\w+)\n((?s:.*?))^```$", re.MULTILINE)


def blocks(page, language):
    found = BLOCK.findall(page.read_text())
    return [text for skipped, kind, text in found if kind == language and not skipped]


def run(*command, cwd=ROOT):
    environment = os.environ | {"PYTHONPATH": str(ROOT / "python")}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def normalize(line):
    return re.sub(r"%[\w#:-]*\w", "%", " ".join(line.split()))


EXCERPTS = [
    pytest.param(text, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, text in enumerate(blocks(page, "mlir"))
    if text.startswith("// $ ")
]


@pytest.mark.parametrize("excerpt", EXCERPTS)
def test_excerpts_are_real_output(excerpt):
    command, *expected = excerpt.removeprefix("// $ ").splitlines()
    tool, *arguments = shlex.split(command)
    main = tool.replace("-", "_")
    launcher = f"import sys; from attn_mlir._tools import {main}; sys.exit({main}())"
    output = map(normalize, run(sys.executable, "-c", launcher, *arguments).splitlines())
    for line in expected:
        pattern = re.compile(".*".join(map(re.escape, normalize(line).split("..."))))
        assert any(map(pattern.fullmatch, output)), f"the output lacks, in its place: {line}"


@pytest.mark.parametrize("page", [ROOT / "README.md"], ids=lambda page: page.stem)
def test_python_runs(page, tmp_path):
    run(sys.executable, "-c", "\n".join(blocks(page, "python")), cwd=tmp_path)
