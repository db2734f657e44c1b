"""Runs clang-tidy on a built checkout, except on files that passed as they now are.

usage: python tools/tidy.py [FILE or FOLDER ...]
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
# Outside the checkout, so that every clone shares it.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "attn-mlir-tidy")


def read_output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def find_dependencies() -> dict[Path, set[Path]]:
    """For each source file, the project's files that its latest compilation read."""
    dependencies = {}
    for record in read_output("ninja", "-C", BUILD, "-t", "deps").split("\n\n"):
        names = [line.strip() for line in record.splitlines()[1:]]
        paths = [Path(os.path.normpath(BUILD / name)) for name in names]
        own = [path for path in paths if path.is_relative_to(ROOT) and path.suffix != ".pch"]
        for path in own:
            if path.suffix in (".c", ".cpp"):
                dependencies.setdefault(path, set()).update(own)
    return dependencies


@functools.cache
def read_portably(path: Path) -> str:
    """A file's text, as it would be in a checkout anywhere."""
    return path.read_text().replace(str(ROOT), "") if path.exists() else ""


def check(source: Path, stamp: Path) -> bool:
    result = subprocess.run([TIDY, "--quiet", "-p", BUILD, source], capture_output=True, text=True)
    if result.returncode:
        print(result.stdout + result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    wanted = [Path(name).resolve() for name in sys.argv[1:]] or [ROOT]
    version = read_output(TIDY, "--version")
    dependencies = find_dependencies()
    CACHE.mkdir(parents=True, exist_ok=True)

    stamps = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(BUILD) or not any(map(source.is_relative_to, wanted)):
            continue
        if source not in dependencies:
            sys.exit(f"error: {source} is not built")
        files = [ROOT / ".clang-tidy", *sorted(dependencies[source])]
        facts = [version, entry["command"].replace(str(ROOT), ""), *map(read_portably, files)]
        stamps[source] = CACHE / hashlib.sha256(json.dumps(facts).encode()).hexdigest()

    stale = {source: stamp for source, stamp in stamps.items() if not stamp.exists()}
    print(f"checking {len(stale)} of {len(stamps)} files; the rest have passed", flush=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(check, stale, stale.values()))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
