"""What a real framework refuses on the CPU, although its documentation and its entry accept it.

The limits were seen on the versions of the conformance records.
checks/port/test_translate_random.py fails if one is missing.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from restride._graph.graph import Call
from restride._support.dtypes import name_of

NARROW = "uint8 int8 int16 float16 bfloat16"
COMPLEX = "complex64 complex128"


class Limit(NamedTuple):
    lacks: str = ""  # the dtypes that have no kernel, separated by spaces
    max_rank: int | None = None  # of any operand or result
    needs_elements: bool = False  # it fails on some empty inputs
    when: Callable[[Mapping[str, Any]], bool] | None = None  # of the arguments; by default, always

    def exceeded_by(self, arguments: Mapping[str, Any], calls: Sequence[Call]) -> str | None:
        """Why a use of an entry, which made these canonical calls, would fail."""
        if self.when and not self.when(arguments):
            return None
        layouts = [x.layout for call in calls for x in (*call.operands, *call.results[:1])]
        if self.lacks:
            missing = set(map(name_of, {x.dtype for x in layouts})) & set(self.lacks.split())
            if missing:
                return f"has no CPU kernel for {min(missing)}"
        if self.max_rank is not None and any(x.ndim > self.max_rank for x in layouts):
            return f"works on at most {self.max_rank} axes"
        if self.needs_elements and any(0 in x.layout.shape for c in calls[:1] for x in c.operands):
            return "fails on some empty inputs"
        return None


def copies_edges(arguments: Mapping[str, Any]) -> bool:
    """For a limit on padding in every mode but the constant one."""
    return bool(arguments["mode"] != "constant")
