"""What a real framework refuses on the CPU, although its documentation and its entry accept it.

The limits were seen on the versions of the conformance records.
checks/port/test_translate_random.py fails if one is missing.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from restride._graph.graph import Call
from restride._support.dtypes import name_of
from restride._support.language import Phrase

NARROW = "uint8 int8 int16 float16 bfloat16"
COMPLEX = "complex64 complex128"
NO_KERNEL = Phrase("has no kernel for the CPU", "没有 CPU 内核")
_LACKS = Phrase("has no CPU kernel for {}", "没有支持 {} 的 CPU 内核")
_RANK = Phrase("works on at most {} axes", "最多支持 {} 个轴")
_EMPTY = Phrase("fails on some empty inputs", "对某些空输入会出错")


class Limit(NamedTuple):
    lacks: str = ""  # the dtypes that have no kernel, separated by spaces
    max_rank: int | None = None  # of any operand or result
    needs_elements: bool = False  # it fails on some empty inputs
    has_kernel: bool = True  # for any dtype
    when: Callable[[Mapping[str, Any]], bool] | None = None  # of the arguments; by default, always

    def exceeded_by(self, arguments: Mapping[str, Any], calls: Sequence[Call]) -> Phrase | None:
        """Why a use of an entry, which made these canonical calls, would fail."""
        if self.when and not self.when(arguments):
            return None
        if not self.has_kernel:
            return NO_KERNEL
        layouts = [x.layout for call in calls for x in (*call.operands, *call.results[:1])]
        if self.lacks:
            missing = set(map(name_of, {x.dtype for x in layouts})) & set(self.lacks.split())
            if missing:
                return _LACKS.filled(min(missing))
        if self.max_rank is not None and any(x.ndim > self.max_rank for x in layouts):
            return _RANK.filled(self.max_rank)
        if self.needs_elements and any(0 in x.layout.shape for c in calls[:1] for x in c.operands):
            return _EMPTY
        return None


def copies_edges(arguments: Mapping[str, Any]) -> bool:
    """For a limit on padding in every mode but the constant one."""
    return bool(arguments["mode"] != "constant")
