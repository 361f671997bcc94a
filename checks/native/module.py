"""Runs the property tests on an extension module built with AddressSanitizer and UBSan."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

from checks.native.run import ROOT, SANITIZE


def runtime(library):
    return subprocess.check_output(["g++", f"-print-file-name={library}"], text=True).strip()


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        install = ["pip", "install", "-q", "--no-deps", "--no-build-isolation", "--target", folder]
        options = [f"-Cbuild-dir={ROOT}/build/module-address", "-Ccmake.build-type=None"]
        building = os.environ | {"CXX": "g++", "CXXFLAGS": SANITIZE, "PATH": path}
        subprocess.run([sys.executable, "-m", *install, *options, ROOT], env=building, check=True)
        testing = os.environ | {
            "PYTHONPATH": os.pathsep.join([folder, sysconfig.get_path("purelib")]),
            "LD_PRELOAD": f"{runtime('libasan.so')} {runtime('libstdc++.so')}",
            "ASAN_OPTIONS": "detect_leaks=0",  # the interpreter frees little at exit
        }
        # -S leaves out the editable install, whose hook would find the ordinary module first.
        python = [sys.executable, "-S"]
        where = "import restride._core as core; print(core.__file__)"
        assert subprocess.check_output([*python, "-c", where], env=testing, text=True).startswith(
            folder
        )
        tests = [f"tests/core/test_{name}.py" for name in ("chains", "operators", "data")]
        tests.append("tests/fuse/test_arithmetic.py")
        # The pool's mappings and the workloads' sizes tell the sanitizer nothing more.
        selection = ["-k", "not workloads and not docstring"]
        subprocess.run(
            [*python, "-m", "pytest", *tests, *selection], env=testing, cwd=ROOT, check=True
        )


if __name__ == "__main__":
    main()
