"""How the CPU core is set up: threads, instruction set and the output pool."""

import operator
import os
import sys
from dataclasses import dataclass

from restride import _core
from restride._errors import ArgumentError, ArgumentTypeError
from restride._support import machine
from restride._support.cache import clear_caches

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


def _default_threads() -> int:
    limits = [machine.allowed_cores(), machine.quota_cores(), _DEFAULT_THREADS]
    # Launchers set it to share out the cores. It is OpenMP's: a list, outermost level first, and
    # a bad value is not ours to refuse.
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked):
        limits.append(int(asked))
    return max(1, int(min(limits)))


def stream_bytes_for(cache_bytes: int | None) -> int:
    """The size from which outputs are written around the cache: 3/8 of it, within what was timed.

    With a 32 MiB L3, random chains ran at 0.35 of the copy limit cached and 0.29 streamed at 9 MiB,
    and at 0.35 and 0.41 at 13 MiB. With 8 MiB, streaming was a fifth faster from 4 MiB.

    A huge cache serves a whole server chip, and seldom still holds the output's memory. With
    300 MiB, chains of 4 to 12 MiB ran at 0.38 cached and 0.47 streamed. Counting a read of the
    result, streaming lost a fifth when all was in the cache, and gained 15 to 60% when it was not.
    """
    least, most, huge = 8 << 20, 32 << 20, 128 << 20
    if cache_bytes and cache_bytes > huge:
        cache_bytes = least
    return min(max(cache_bytes or most, least), most) * 3 // 8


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
    stream_bytes: int
    intel: bool  # whose caches the tiles are shaped for


kernels = _Kernels(_instruction_set(), stream_bytes_for(machine.cache_bytes()), _core.is_intel())
_core.set_threads(_number_from("RESTRIDE_THREADS", 1, _MAX_THREADS) or _default_threads())
_pool_bytes = _number_from("RESTRIDE_POOL_BYTES", 0, 2**62)
_core.set_pool_limit(_DEFAULT_POOL_BYTES if _pool_bytes is None else _pool_bytes)
