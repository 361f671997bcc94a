"""What the system says about the cores and the cache that this process can use."""

import math
import os

Root = str | os.PathLike[str]


def _read(root: Root, path: str) -> str:
    try:  # without pathlib, which would add a quarter to the import's time
        with open(os.path.join(root, path)) as file:
            return file.read().strip()
    except OSError:
        return ""


def allowed_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def quota_cores(root: Root = "/") -> float:
    """The tightest CPU quota on this process's control group or those above it."""
    cores = math.inf
    lines = _read(root, "proc/self/cgroup").splitlines()
    paths = [line.split(":", 2)[-1].split("/") for line in lines]
    for group in {"", *("/".join(path[: i + 1]) for path in paths for i in range(len(path)))}:
        fields = _read(root, f"sys/fs/cgroup/{group}/cpu.max").split() or [
            _read(root, f"sys/fs/cgroup/cpu/{group}/cpu.cfs_{name}_us")
            for name in ("quota", "period")
        ]
        if len(fields) == 2 and all(field.isdecimal() for field in fields):
            cores = min(cores, int(fields[0]) / int(fields[1]))
    return cores


def cache_bytes(root: Root = "/") -> int | None:
    """The last-level cache that one core sees. `sysconf` can give the sum over a whole chip."""
    for index in (3, 2):
        size = _read(root, f"sys/devices/system/cpu/cpu0/cache/index{index}/size").removesuffix("K")
        if size.isdecimal():
            return int(size) << 10
    return None
