"""Runs the last commit's tests with the oldest versions that restride supports, and the newest.

python -m checks.packages.versions [oldest] [newest]

Each Python comes from conda-forge, through micromamba. Environments are kept in build/, so delete
the newest to get later releases.
"""

import re
import shutil
import subprocess
import sys
import tomllib

from checks.packages.cross import ROOT, run

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
TOOLS = [*PROJECT["dependency-groups"]["build"], *PROJECT["dependency-groups"]["test"]]
FLOOR = PROJECT["project"]["requires-python"].removeprefix(">=")
OLDEST = [each.replace(">=", "==") for each in PROJECT["project"]["dependencies"]]
# The Python, and the packages. A new Python lacks a wheel of h5py for some months.
SETS = {
    "oldest": (f"python={FLOOR}", [*TOOLS, *OLDEST]),
    "newest": ("python", [re.sub(r"==\d.*", "", each) for each in TOOLS if "h5py" not in each]),
}
VERSIONS = "import sys, numpy, torch; print(sys.version, numpy.__version__, torch.__version__)"


def check(name):
    folder, (python, packages) = ROOT / "build" / name, SETS[name]
    prefix, clone = folder / "python", folder / "clone"
    if not prefix.exists():
        run("micromamba", "create", "-qy", "--prefix", prefix, "-c", "conda-forge", python, "pip")
    interpreter = prefix / "bin/python"
    install = [interpreter, "-m", "pip", "install", "-q", "--root-user-action=ignore"]
    run(*install, *packages)
    subprocess.run([*install, "--only-binary=:all:", "h5py"], check=False)
    shutil.rmtree(clone, ignore_errors=True)
    run("git", "clone", "-q", ROOT, clone)
    run(*install, "--no-deps", "--no-build-isolation", "--force-reinstall", clone)
    run(interpreter, "-c", VERSIONS)
    options = ["-n", "2", "-rfE", "--tb=short", "-p", "checks.packages.missing"]
    run(interpreter, "-m", "pytest", *options, cwd=clone)


if __name__ == "__main__":
    for each in sys.argv[1:] or SETS:
        check(each)
