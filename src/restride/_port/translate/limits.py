"""What the real frameworks refuse on the CPU, though their dialects accept it.

Seen on the versions of the conformance records; checks/port/test_translate_random.py holds it.
"""

from typing import NamedTuple

from restride._port.translate.running import Run
from restride._support.dtypes import name_of

_NARROW = "uint8 int8 int16 float16 bfloat16"
_NOT_REAL = f"bool {_NARROW} int32 int64 complex64 complex128"


class _Limits(NamedTuple):
    """Keys are APIs' last names, apart by spaces. The key "" is every API, and "pad:copying" is pad
    in any mode but the constant one."""

    dtypes: dict[str, str]  # that have no kernel
    ranks: dict[str, int]  # the greatest, of any operand or result
    nonempty: tuple[str, ...] = ()  # those that fail on some empty inputs


_LIMITS = {
    "numpy": _Limits({}, {}),
    "torch": _Limits(
        {"functional.unfold": "uint8 int8 int16 int32 int64", "pad:copying": "bool"}, {}
    ),
    "paddle": _Limits(
        {
            "": "uint16 uint32 uint64",
            "split chunk": "int16 complex64 complex128",
            "flip rot90 roll index_select": _NARROW,
            "pad": f"bool {_NARROW}",
            "repeat_interleave": f"bool {_NARROW} complex64 complex128",
            "functional.unfold channel_shuffle pixel_shuffle pixel_unshuffle": _NOT_REAL,
        },
        {"": 9, "unsqueeze": 8, "tile": 7, "__getitem__ pad tensor_split vsplit hsplit dsplit": 6},
    ),
    "mindspore": _Limits(
        {
            "repeat_interleave unfold pad:copying MirrorPad DepthToSpace SpaceToDepth": "bool",
            "channel_shuffle": "bool complex64 complex128",
        },
        {"__getitem__ flip rot90 gather tile": 8, "repeat_interleave": 7},
        ("__getitem__",),
    ),
    "tensorflow": _Limits({"extract_patches": "bool"}, {"__getitem__": 8}, ("repeat",)),
}


def beyond_limits(run: Run, framework: str) -> str | None:
    limits = _LIMITS[framework]
    for use in run.graph.uses:
        path = use.api.path
        if use.api.dtypes.get("CPU") == ():
            return f"{path} has no kernel for the CPU"
        if use.arguments.get("mode", "constant") != "constant":
            path += f" {path}:copying"
        calls = run.graph.calls[use.calls.start : use.calls.stop]
        layouts = [x.layout for call in calls for x in (*call.operands, *call.results[:1])]
        for names, lacking in limits.dtypes.items():
            if _is_among(path, names):
                missing = {name_of(x.dtype) for x in layouts}.intersection(lacking.split())
                if missing:
                    return f"{use.api.path} has no CPU kernel for {min(missing)}"
        for names, most in limits.ranks.items():
            if _is_among(path, names) and any(x.ndim > most for x in layouts):
                return f"{use.api.path} works on at most {most} axes"
        is_empty = any(0 in x.layout.shape for call in calls[:1] for x in call.operands)
        if is_empty and any(_is_among(path, name) for name in limits.nonempty):
            return f"{use.api.path} fails on some empty inputs"
    return None


def _is_among(paths: str, names: str) -> bool:
    return not names or any(f".{name} " in f"{paths} " for name in names.split())
