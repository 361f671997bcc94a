"""What the system says about the cores, the cache and the memory that this process can use."""

import math
import os
import sys

if sys.platform == "win32":
    from restride._support import windows

Root = str | os.PathLike[str]


def _read(root: Root, path: str) -> str:
    try:  # without pathlib, which would add a quarter to the import's time
        with open(os.path.join(root, path)) as file:
            return file.read().strip()
    except OSError:
        return ""


def allowed_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    if sys.platform == "win32" and (cores := windows.allowed_cores()):
        return cores
    return os.cpu_count() or 1


def resident_bytes() -> int:
    """What this process holds now, or where that is not known, at its peak."""
    if sys.platform == "win32":
        return windows.resident_bytes()
    if fields := _read("/", "proc/self/statm").split():
        return int(fields[1]) * os.sysconf("SC_PAGE_SIZE")
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak << 10


def _groups(root: Root, controller: str) -> set[str]:
    """This process's control group, and those above it."""
    rows = [line.split(":", 2) for line in _read(root, "proc/self/cgroup").splitlines()]
    paths = [
        path.split("/") for _, names, path in rows if not names or controller in names.split(",")
    ]
    return {"", *("/".join(path[: i + 1]) for path in paths for i in range(len(path)))}


def quota_cores(root: Root = "/") -> float:
    """The tightest CPU quota on this process's control group or those above it."""
    cores = math.inf
    for group in _groups(root, "cpu"):
        fields = _read(root, f"sys/fs/cgroup/{group}/cpu.max").split() or [
            _read(root, f"sys/fs/cgroup/cpu/{group}/cpu.cfs_{name}_us")
            for name in ("quota", "period")
        ]
        if len(fields) == 2 and all(field.isdecimal() for field in fields):
            cores = min(cores, int(fields[0]) / int(fields[1]))
    return cores


def free_memory(root: Root = "/") -> float:
    """The bytes that can still be had, with swap, on the machine and in every control group."""
    machine = _table(root, "proc/meminfo")
    memory = machine.get("MemAvailable:", math.inf) * 1024
    swap, both = machine.get("SwapFree:", 0) * 1024, math.inf
    for group in _groups(root, "memory"):
        new, old = f"sys/fs/cgroup/{group}/memory", f"sys/fs/cgroup/memory/{group}/memory"
        # A group's use counts cached files, which the kernel drops to make room.
        stat = _table(root, f"{new}.stat") or _table(root, f"{old}.stat")
        cached = sum(
            stat.get(f"total_{k}", stat.get(k, 0)) for k in ("active_file", "inactive_file")
        )
        memory = min(
            memory,
            _room(root, f"{new}.max", f"{new}.current") + cached,
            _room(root, f"{old}.limit_in_bytes", f"{old}.usage_in_bytes") + cached,
        )
        swap = min(swap, _room(root, f"{new}.swap.max", f"{new}.swap.current"))
        shared = _room(root, f"{old}.memsw.limit_in_bytes", f"{old}.memsw.usage_in_bytes")
        both = min(both, shared + cached)
    return min(memory + swap, both)


def _table(root: Root, path: str) -> dict[str, float]:
    return {row[0]: int(row[1]) for row in map(str.split, _read(root, path).splitlines())}


def _room(root: Root, limit: str, use: str) -> float:
    most = _read(root, limit)
    return max(0, int(most) - int(_read(root, use) or 0)) if most.isdecimal() else math.inf


def cache_bytes(root: Root = "/") -> int | None:
    """The last-level cache that one core sees. `sysconf` can give the sum over a whole chip."""
    if sys.platform == "win32":
        return windows.cache_bytes()
    for index in (3, 2):
        size = _read(root, f"sys/devices/system/cpu/cpu0/cache/index{index}/size").removesuffix("K")
        if size.isdecimal():
            return int(size) << 10
    return None
