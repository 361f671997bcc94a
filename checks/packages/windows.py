"""Builds a Windows wheel, installs it under Wine, and runs the main job and the tests.

python -m checks.packages.windows [pytest's arguments]

It needs Wine and micromamba. Wine is not Windows, but it runs the same Python and the same wheels.
"""

import os
import resource
import shutil
import subprocess
import sys
import tomllib

from checks.packages.cross import NUMPY, ROOT, WINDOWS, build_windows_wheel, install, run

# pip would choose requirements as for Linux, so Windows' own and torch's are named here.
NEEDED = ["colorama", "tzdata", "pip"]
NEEDED += ["filelock", "typing-extensions", "setuptools", "sympy", "networkx", "jinja2", "fsspec"]
LEFT_OUT = ("triton", "torch")
OPTIONS = ["-n", "2", "-p", "checks.packages.missing", "-o", "faulthandler_timeout=600"]
# Microsoft's own runtimes: Wine's lack functions that NumPy calls, and crash when torch raises.
NATIVE = "ucrtbase,vcruntime140,vcruntime140_1,msvcp140,msvcp140_atomic_wait"
WINDOWED = "mscoree,mshtml,winemenubuilder.exe,winedbg.exe"  # these would open a window
WINE = os.environ | {
    "WINEPREFIX": str(WINDOWS.folder / "wine"),
    "WINEDEBUG": "-all",
    "WINEDLLOVERRIDES": f"{NATIVE}=n,b;{WINDOWED}=",
    "KMP_AFFINITY": "disabled",  # torch's OpenMP asks for NUMA nodes, which Wine 8 lacks
    "LC_ALL": "C.UTF-8",  # for Chinese file names
}


def python(*arguments):
    """Through pipes, since in Wine 8 Python cannot start with a file as a standard stream."""
    command = ["wine", WINDOWS.python / "python.exe", *arguments]
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=ROOT, env=WINE, bufsize=0, **streams) as process:
        while output := process.stdout.read(4096):
            sys.stdout.buffer.write(output)
            sys.stdout.buffer.flush()
    if process.returncode:
        sys.exit(process.returncode)


def start_wine():
    """Or its services would start with the first command, and keep that one's pipe open."""
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    run("wineserver", "-p600", env=WINE, **silent)
    run("wineboot", env=WINE, **silent)


def limit_memory():
    """Windows refuses more memory than it has. Wine grants any amount, so the tests that expect a
    MemoryError would fill the machine."""
    half = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    resource.setrlimit(resource.RLIMIT_DATA, (half, half))


def set_up():
    shutil.copy(ROOT / "checks/packages/wine_site.py", WINDOWS.packages / "sitecustomize.py")
    if (done := WINDOWS.folder / "ready").exists():
        return
    wanted = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]["test"]
    others = [name for name in wanted if not name.startswith(LEFT_OUT)]
    install(WINDOWS, NUMPY, *others, *NEEDED)
    install(WINDOWS, "--no-deps", *[name for name in wanted if name.startswith("torch")])
    (WINDOWS.python / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # it aborts in Wine 8
    run("winecfg", "-v", "win10", env=WINE)
    run("wineserver", "--wait", env=WINE)
    source, library = ROOT / "checks/packages/process_prng.c", "bcryptprimitives.dll"
    zig = [sys.executable, "-m", "ziglang", "cc", "-target", WINDOWS.zig, "-O3", "-shared"]
    run(*zig, source, "-ladvapi32", "-o", WINDOWS.python / library)
    done.touch()


def main(arguments):
    wheel = build_windows_wheel()
    limit_memory()
    try:
        set_up()
        start_wine()
        python("-m", "pip", "install", "-q", "--no-index", "--no-deps", "--force-reinstall", wheel)
        python("-I", "checks/packages/main_job.py")
        python("-m", "pytest", *OPTIONS, *arguments)
    finally:
        subprocess.run(["wineserver", "--kill"], env=WINE, check=False)  # only this prefix's


if __name__ == "__main__":
    main(sys.argv[1:])
