"""Builds the self-contained library, and puts it into the wheel."""

import platform
import shutil
import subprocess
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py


def build_library(destination: Path) -> None:
    try:
        if not Path("build/build.ninja").exists():
            subprocess.run(["cmake", "--preset", "default"], check=True)
        subprocess.run(["cmake", "--build", "build", "--target", "attn"], check=True)
        subprocess.run(["llvm-strip-22", "build/lib/libattn.so", "-o", destination], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        raise SystemExit(
            f"error: cannot build attn-mlir's library: {error}\n"
            "It needs CMake, Ninja, clang 22 and MLIR 22, which `tools/dev setup` installs."
        ) from None


class BuildWithLibrary(build_py):
    def run(self):
        if self.editable_mode:  # The package then finds the library in the build tree.
            return
        package = Path(self.build_lib, "attn_mlir")
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        build_library(package / "libattn.so")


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
