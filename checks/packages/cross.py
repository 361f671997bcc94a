"""Builds for other systems with Zig, for the version of Python that runs this.

python -m checks.packages.cross  # compiles the core for macOS; windows.py builds for Windows

A compiler's warning is an error. The other system's Python comes from conda-forge, through
micromamba, and its NumPy from PyPI.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import nanobind

ROOT = Path(__file__).parents[2]
VERSION = "{}.{}".format(*sys.version_info)
TAG = "cp" + VERSION.replace(".", "")
NUMPY = "numpy==2.2.6" if sys.version_info < (3, 14) else "numpy"  # later ones fail in Wine 8
TOOLS = Path(sys.executable).parent


class Target(NamedTuple):
    name: str  # conda's
    system: str  # CMake's
    zig: str
    wheel: str

    @property
    def folder(self):
        return ROOT / "build" / f"{self.name}-{TAG}"

    @property
    def python(self):
        return self.folder / "python"

    @property
    def packages(self):
        within = "Lib" if self.system == "Windows" else f"lib/python{VERSION}"
        return self.python / within / "site-packages"


WINDOWS = Target("win-64", "Windows", "x86_64-windows-gnu", "win_amd64")
MACOS = [
    Target("osx-64", "Darwin", "x86_64-macos.11.0", "macosx_11_0_x86_64"),
    Target("osx-arm64", "Darwin", "aarch64-macos.11.0", "macosx_11_0_arm64"),
]


def run(*command, **options):
    return subprocess.run(command, check=True, **options)


def pip(*arguments, **options):
    run(sys.executable, "-m", "pip", "-q", "--disable-pip-version-check", *arguments, **options)


def install(target, *packages):
    """Unpacks the target's wheels with this machine's pip."""
    which = ["--platform", target.wheel, "--only-binary", ":all:"]
    pip("install", "--no-compile", "--upgrade", *which, "--target", target.packages, *packages)


def fetch_python(target):
    if (target.packages / "numpy").exists():
        return
    where = ["--prefix", target.python, "--platform", target.name, "--channel", "conda-forge"]
    run("micromamba", "create", "--quiet", "--yes", *where, f"python={VERSION}")
    if target is WINDOWS:
        shutil.rmtree(target.python / "lib", ignore_errors=True)  # Wine would take it for Lib
    install(target, NUMPY)


def cmake_settings(target):
    fetch_python(target)
    headers = "include" if target is WINDOWS else f"include/python{VERSION}"
    return [
        f"CMAKE_TOOLCHAIN_FILE={ROOT / 'cmake/zig.cmake'}",
        f"CMAKE_SYSTEM_NAME={target.system}",
        "CMAKE_COMPILE_WARNING_AS_ERROR=ON",
        f"ZIG_TARGET={target.zig}",
        f"Python_INCLUDE_DIR={target.python / headers}",
        f"Python_NumPy_INCLUDE_DIR={target.packages / 'numpy/_core/include'}",
    ]


def build_windows_wheel():
    defines = cmake_settings(WINDOWS)
    defines += [f"Python_LIBRARY={WINDOWS.python}/libs/python{TAG[2:]}.lib"]
    suffix = f".{TAG}-{WINDOWS.wheel}.pyd"
    settings = [f"-Ccmake.define.{each}" for each in [*defines, f"NB_SUFFIX={suffix}"]]
    settings += [f"-Cbuild-dir={WINDOWS.folder / 'cmake'}", "-Cinstall.strip=false"]
    path = f"{TOOLS}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"SETUPTOOLS_EXT_SUFFIX": suffix, "PATH": path}

    wheels = WINDOWS.folder / "wheels"
    shutil.rmtree(wheels, ignore_errors=True)
    pip("wheel", "--no-deps", "--no-build-isolation", "-w", wheels, *settings, ROOT, env=variables)
    retag = ["tags", "--remove", "--platform-tag", WINDOWS.wheel]
    run(sys.executable, "-m", "wheel", *retag, *wheels.iterdir())
    return next(wheels.iterdir())


def compile_core(target):
    """Compiles each of csrc/'s files. Linking is left to Apple's own linker."""
    folder = target.folder / "cmake"
    defines = [
        *cmake_settings(target),
        "CMAKE_BUILD_TYPE=Release",
        "CMAKE_EXPORT_COMPILE_COMMANDS=ON",
        f"CMAKE_MAKE_PROGRAM={TOOLS / 'ninja'}",
        f"CMAKE_INSTALL_NAME_TOOL={shutil.which('true')}",  # CMake wants one, and nothing uses it
        f"Python_EXECUTABLE={sys.executable}",
        f"nanobind_DIR={nanobind.cmake_dir()}",
    ]
    configure = ["-S", ROOT, "-B", folder, "-GNinja", *[f"-D{each}" for each in defines]]
    run(TOOLS / "cmake", *configure, stdout=subprocess.DEVNULL)
    steps = json.loads((folder / "compile_commands.json").read_text())
    own = [step for step in steps if Path(step["file"]).is_relative_to(ROOT / "csrc")]
    objects = [(folder / step["output"]).relative_to(folder) for step in own]
    run(TOOLS / "ninja", "--quiet", "-C", folder, *objects)
    print(f"{target.zig}: {len(objects)} files compiled with no warning")


if __name__ == "__main__":
    for each in MACOS:
        compile_core(each)
