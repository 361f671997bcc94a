"""How the CPU core is set up: threads, instruction set and the output pool."""

import math
import operator
import os
import sys
from dataclasses import dataclass

from restride import _core
from restride._cache import clear_caches
from restride._errors import ArgumentError, ArgumentTypeError

_INSTRUCTION_SETS = ("baseline", "avx2", "avx512")
_MAX_THREADS = 1024
_DEFAULT_THREADS = 16  # memory is saturated well before this
_DEFAULT_POOL_BYTES = 512 << 20
_chosen_by = 0  # the process that last called set_threads


def set_threads(n: int) -> None:
    """Sets how many threads a large copy may use, the caller's included."""
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise ArgumentTypeError(f"set_threads: n must be an integer, not {type(n).__name__}")
    if not 1 <= operator.index(n) <= _MAX_THREADS:
        raise ArgumentError(f"set_threads: n must be from 1 to {_MAX_THREADS}, got {n}")
    global _chosen_by
    _chosen_by = os.getpid()
    _core.set_threads(operator.index(n))


def get_threads() -> int:
    """How many threads a large copy may use."""
    yield_to_siblings()
    return _core.get_threads()


def yield_to_siblings() -> None:
    """A DataLoader has a worker for each core, so each gets one thread unless it asks for more.

    Nothing tells a process that it has become one, so this is asked before every large copy.
    """
    loader = sys.modules.get("torch.utils.data")
    if getattr(loader, "get_worker_info", lambda: None)() and _chosen_by != os.getpid():
        _core.set_threads(1)


def release_memory() -> None:
    """Gives back the pool's idle memory and drops cached plans. Results stay valid."""
    clear_caches()
    _core.clear_pool()


def _number_from(variable: str, low: int, high: int) -> int | None:
    text = os.environ.get(variable, "").strip()
    if not text:
        return None
    if not (text.isdecimal() and low <= int(text) <= high):
        raise ArgumentError(f"{variable} must be a whole number from {low} to {high}, not {text!r}")
    return int(text)


def quota_cores(root: str | os.PathLike[str] = "/") -> float:
    """The tightest CPU quota on this process's control group or those above it."""

    def read(path: str) -> str:  # without pathlib, which would add a quarter to the import's time
        try:
            with open(os.path.join(root, path)) as file:
                return file.read()
        except OSError:
            return ""

    cores = math.inf
    paths = [line.split(":", 2)[-1].split("/") for line in read("proc/self/cgroup").splitlines()]
    for group in {"", *("/".join(path[: i + 1]) for path in paths for i in range(len(path)))}:
        fields = read(f"sys/fs/cgroup/{group}/cpu.max").split() or [
            read(f"sys/fs/cgroup/cpu/{group}/cpu.cfs_{name}_us").strip()
            for name in ("quota", "period")
        ]
        if len(fields) == 2 and all(field.isdecimal() for field in fields):
            cores = min(cores, int(fields[0]) / int(fields[1]))
    return cores


def _default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(min(cores or 1, quota_cores(), _DEFAULT_THREADS)))


def _instruction_set() -> str:
    cap = os.environ.get("RESTRIDE_ISA", "").strip().lower() or _INSTRUCTION_SETS[-1]
    if cap not in _INSTRUCTION_SETS:
        raise ArgumentError(f"RESTRIDE_ISA must be one of {_INSTRUCTION_SETS}, not {cap!r}")
    allowed = _INSTRUCTION_SETS[: _INSTRUCTION_SETS.index(cap) + 1]
    usable = [name for name in _core.instruction_sets() if name in allowed]
    if not usable:
        raise ImportError("restride needs a processor with SSSE3")
    return usable[-1]


@dataclass
class _Kernels:
    isa: str
    # Outputs from this size are written around the cache. With a 32 MiB L3, random chains ran at
    # 0.35 of the copy limit cached and 0.29 streamed at 9 MiB, and at 0.35 and 0.41 at 13 MiB.
    stream_bytes: int = 12 << 20


kernels = _Kernels(_instruction_set())
_core.set_threads(_number_from("RESTRIDE_THREADS", 1, _MAX_THREADS) or _default_threads())
_pool_bytes = _number_from("RESTRIDE_POOL_BYTES", 0, 2**62)
_core.set_pool_limit(_DEFAULT_POOL_BYTES if _pool_bytes is None else _pool_bytes)
