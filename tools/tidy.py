"""Runs clang-tidy on a built checkout, except on files that passed as they now are.

usage: python tools/tidy.py [FILE or FOLDER ...]

A header stands for one source file that includes it. CLANG_TIDY names another program to run.
"""

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = os.environ.get("CLANG_TIDY", "clang-tidy-22")
ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
PLUGIN = ROOT / "tools" / "tidy-scope.cpp"
# Outside the checkout, so that every clone shares it.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "attn-mlir-tidy")


def read_output(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def find_dependencies() -> dict[Path, set[Path]]:
    """For each source file, the project's files that its latest compilation read."""
    dependencies: dict[Path, set[Path]] = {}
    for record in read_output("ninja", "-C", BUILD, "-t", "deps").split("\n\n"):
        names = [line.strip() for line in record.splitlines()[1:]]
        own = [
            Path(os.path.normpath(BUILD / name))
            for name in names
            if not name.startswith("/usr/") or name.startswith(str(ROOT))
        ]
        own = [path for path in own if path.is_relative_to(ROOT) and path.suffix != ".pch"]
        for path in own:
            if path.suffix in (".c", ".cpp"):
                dependencies.setdefault(path, set()).update(own)
    return dependencies


@functools.cache
def digest(path: Path) -> str:
    """Of a file's text, as it would be in a checkout anywhere."""
    text = path.read_text().replace(str(ROOT), "") if path.exists() else ""
    return hashlib.sha256(text.encode()).hexdigest()


def name_in_cache(*facts: str) -> Path:
    return CACHE / hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def build_plugin(version: str) -> Path:
    library = name_in_cache(version, digest(PLUGIN)).with_suffix(".so")
    if not library.exists():
        headers = read_output("llvm-config-22", "--includedir").strip()
        draft = library.with_suffix(f".{os.getpid()}")
        read_output("clang++-22", "-shared", "-fPIC", "-isystem", headers, PLUGIN, "-o", draft)
        draft.replace(library)
    return library


def choose_sources(wanted: list[Path], dependencies: dict[Path, set[Path]]) -> set[Path]:
    chosen = {source for source in dependencies if any(map(source.is_relative_to, wanted))}
    for path in filter(Path.is_file, wanted):
        users = sorted(source for source, files in dependencies.items() if path in files)
        if not users:
            sys.exit(f"error: {path} is not built")
        if chosen.isdisjoint(users):
            chosen.add(users[0])
    return chosen


def check(plugin: Path, source: Path, stamp: Path) -> bool:
    command = [TIDY, "--quiet", f"--load={plugin}", "-p", str(BUILD), str(source)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        print(result.stdout + result.stderr, flush=True)
        return False
    stamp.touch()
    return True


def main() -> int:
    wanted = [Path(name).resolve() for name in sys.argv[1:]] or [ROOT]
    if missing := [path for path in wanted if not path.exists()]:
        sys.exit(f"error: {missing[0]} does not exist")
    version = read_output(TIDY, "--version")
    dependencies = find_dependencies()
    chosen = choose_sources(wanted, dependencies)
    CACHE.mkdir(parents=True, exist_ok=True)

    stamps = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(BUILD):
            continue
        if source in chosen:
            files = [ROOT / ".clang-tidy", PLUGIN, *sorted(dependencies[source])]
            command = entry["command"].replace(str(ROOT), "")
            stamps[source] = name_in_cache(version, command, *map(digest, files))
        elif any(map(source.is_relative_to, wanted)):
            sys.exit(f"error: {source} is not built")

    stale = {source: stamp for source, stamp in stamps.items() if not stamp.exists()}
    print(f"checking {len(stale)} of {len(stamps)} files; the rest have passed", flush=True)
    plugin = build_plugin(version)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(functools.partial(check, plugin), stale, stale.values()))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
