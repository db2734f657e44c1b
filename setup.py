"""Puts the self-contained library into the wheel. `tools/dev wheel` builds it first."""

import os
import platform
import shutil
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

LIBRARY = Path(os.environ.get("ATTN_MLIR_LIBRARY", "build/lib/libattn.so"))


class BuildWithLibrary(build_py):
    def run(self):
        if self.editable_mode:  # The package then finds the library in the build tree.
            return
        if not LIBRARY.exists():
            raise SystemExit(f"error: {LIBRARY} is not built; run `tools/dev wheel`")
        package = Path(self.build_lib, "attn_mlir")
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        shutil.copy(LIBRARY, package / "libattn.so")


class PlatformWheel(bdist_wheel):
    def get_tag(self):
        """ctypes serves every Python, and the library needs only the glibc it was built on."""
        glibc = platform.libc_ver()[1].replace(".", "_")
        return "py3", "none", f"manylinux_{glibc}_{platform.machine()}"


class BinaryDistribution(Distribution):
    def has_ext_modules(self):
        return True


setup(
    cmdclass={"build_py": BuildWithLibrary, "bdist_wheel": PlatformWheel},
    distclass=BinaryDistribution,
    # setuptools would otherwise pack all of build/lib, which is CMake's.
    options={"build": {"build_base": "build/wheel"}},
)
