"""Installs the last commit in three ways, and runs the main job outside the checkout.

python -m checks.packages.run [PYTHON ...]
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[2]


def run(*command, **options):
    subprocess.run(command, check=True, **options)


def check(python, compiler, folder):
    def environment(name):
        run(python, "-m", "venv", folder / name)
        return folder / name / "bin" / "python"

    def install(interpreter, what):
        run(interpreter, "-m", "pip", "install", "-q", "--no-cache-dir", what, env=building)

    building = os.environ | {"CXX": compiler, "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    builder = environment("builder")
    install(builder, "build")
    run("git", "clone", "-q", ROOT, folder / "clone")
    # With no options, `build` makes the sdist and then the wheel from it.
    run(builder, "-m", "build", "-q", "-o", folder / "dist", folder / "clone", env=building)
    (sdist,), (wheel,) = folder.glob("dist/*.tar.gz"), folder.glob("dist/*.whl")
    for name, package in [("sdist", sdist), ("wheel", wheel), ("git", f"git+file://{ROOT}")]:
        interpreter = environment(name)
        install(interpreter, package)
        print(f"{python}, {compiler}, {name}: ", end="", flush=True)
        run(interpreter, "-I", ROOT / "checks/packages/main_job.py", cwd=folder / name)


if __name__ == "__main__":
    for python in sys.argv[1:] or [sys.executable]:
        for compiler in ("g++", "clang++"):
            with tempfile.TemporaryDirectory() as folder:
                check(python, compiler, Path(folder))
