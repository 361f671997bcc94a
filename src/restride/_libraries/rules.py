"""The instructions that give a library's own result for an operation, bit for bit.

The library says which dtypes it uses, by running the operation on a sample. The core then runs the
instructions on the same sample. If a single bit differs, the operation stays with the library. So a
new version of a library, or a build with other kernels, can cost speed and never a value.
"""

import functools
import math
import operator
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from restride._backends.cpu.compute import Compute
from restride._backends.interface import Host, Library
from restride._libraries.operations import Operation
from restride._plan.computed import Computed, Read
from restride._plan.formula import COMPARISONS, HALVES, Instruction, Operand, type_number
from restride._support.dtypes import is_inexact, name_of

Dtype = np.dtype[Any]
# A Python number's type; or an array's dtype, and whether it has no axes.
Kind = type | tuple[Dtype, bool]
NUMBERS: dict[type, Dtype] = {bool: np.dtype(bool), int: np.dtype("i8"), float: np.dtype("f8")}

_FLOAT, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_SAMPLE = 1029  # elements: many vectors, and a tail
# float16 and bfloat16 hold neither exactly, so they show when a number is rounded. Nor do
# they round one to a power of two, for which many formulas agree.
_SAMPLE_FLOAT, _SAMPLE_INT = 1.2345678901, 2999
# Each is so near to a tie that it rounds to another value if it goes through float32 first.
_NEAR_TIE = {"float16": 1.25 + 2**-11 + 2**-40, "bfloat16": 1.25 + 2**-8 + 2**-40}
_LARGEST = {"float16": 65504.0, "bfloat16": 3.38e38, "float32": 3.4e38, "float64": math.inf}
_MAY_OVERFLOW = ("add", "subtract", "multiply", "divide")


class Rule(NamedTuple):
    instructions: tuple[Instruction, ...]
    dtype: Dtype
    warns: bool  # whether NumPy may warn about it
    # A Python number must lie in this range, or be infinite. Libraries differ on converting others.
    low: float = 0
    high: float = 0

    def takes(self, number: Any) -> bool:
        if type(number) is float:
            return self.low <= number <= self.high or math.isinf(number)
        return bool(self.low <= number <= self.high and abs(number) <= 2**53)


def largest(dtype: Dtype) -> float:
    return _LARGEST[name_of(dtype)]


def cast_rule(library: Library, before: Dtype, after: Dtype) -> Rule | None:
    return _cast_rule(library, before, after) if before != after else None


def rule_for(library: Library, operation: Operation, kinds: Sequence[Kind]) -> Rule | None:
    """For NumPy or torch, and any operation but a cast. None if the library must run it."""
    rule: Rule | None = _rule(
        library, operation.returning or operation, tuple(kinds), state_of(library)
    )
    first: Any = kinds[0]
    if rule is None or not operation.returning or rule.dtype == first[0]:
        return rule
    instructions = list(rule.instructions)
    _append_cast(library, instructions, -len(instructions), rule.dtype, first[0])
    return rule._replace(instructions=tuple(instructions), dtype=first[0], warns=_is_numpy(library))


def state_of(library: Library) -> Any:
    """What the library's promotion depends on, beside the operands."""
    return None if _is_numpy(library) else sys.modules["torch"].get_default_dtype()


def _is_numpy(library: Library) -> bool:
    return library.name == "numpy"


@functools.lru_cache(1024)
def _cast_rule(library: Library, before: Dtype, after: Dtype) -> Rule | None:
    if not _are_known(library, [before, after]):
        return None
    instructions: list[Instruction] = []
    _append_cast(library, instructions, 0, before, after)
    warns = _is_numpy(library) and (before.kind == "f" or name_of(after) == "float16")
    rule = Rule(tuple(instructions), after, warns)
    try:
        samples = _samples(library, [(before, False)], 0)
        return rule if _agrees(library, rule, samples, library.cast(samples[0], after)) else None
    except Exception:  # the library has no such cast
        return None


@functools.lru_cache(1024)
def _rule(library: Library, operation: Operation, kinds: tuple[Any, ...], state: Any) -> Any:
    dtypes = [NUMBERS[kind] if type(kind) is type else kind[0] for kind in kinds]
    name, first = operation.name, int(operation.name == "where")
    if not _are_known(library, dtypes) or (first and dtypes[0].kind != "b"):
        return None
    try:
        samples = _samples(library, kinds, 3)
        # A comparison's operands meet in the dtype that their sum has.
        result = operator.add(*samples) if name in COMPARISONS else operation.run(samples)
        common = library.describe(result)[2]
        if not _are_known(library, [common]) or _is_lossy(library, name, kinds[first:], common):
            return None
        if is_inexact(common):
            number = _NEAR_TIE.get(name_of(common), _SAMPLE_FLOAT)
            samples = _samples(library, kinds, _SAMPLE_INT, number, name in COMPARISONS)
        expected = operation.run(samples)
        warns = _is_numpy(library) and is_inexact(common)
        warns = warns and (name in _MAY_OVERFLOW or any(d != common for d in dtypes[first:]))
        for instructions in _candidates(library, name, kinds, dtypes, common):
            rule = Rule(tuple(instructions), instructions[-1].result_dtype, warns, *_range(common))
            if _agrees(library, rule, samples, expected):
                return rule
    except Exception:  # the library or the core has no such operation
        return None
    return None


def _are_known(library: Library, dtypes: Sequence[Dtype]) -> bool:
    """NumPy's bfloat16 is another package's, with rules of its own."""
    return all(
        type_number(dtype) is not None and (dtype.kind in "biuf" or not _is_numpy(library))
        for dtype in dtypes
    )


def _is_lossy(library: Library, name: str, kinds: Sequence[Any], common: Dtype) -> bool:
    """Whether the library may avoid a rounding that converting to the common dtype would make."""
    arrays = [kind for kind in kinds if type(kind) is tuple]
    if _is_numpy(library):  # it compares int64 with uint64 exactly
        are_whole = all(k is int or (type(k) is tuple and k[0].kind in "iu") for k in kinds)
        return name in COMPARISONS and are_whole and common.kind == "f"
    # torch reads a tensor of one element at its full precision, in some of its kernels.
    return name_of(common) in HALVES and any(d != common and d.itemsize > 1 for d, _ in arrays)


def _range(dtype: Dtype) -> tuple[float, float]:
    if is_inexact(dtype):
        return -largest(dtype), largest(dtype)
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def _append_cast(
    library: Library, instructions: list[Instruction], value: int, before: Dtype, after: Dtype
) -> int:
    if before == _DOUBLE and name_of(after) in HALVES and _rounds_twice(library, after):
        value = _append_cast(library, instructions, value, before, _FLOAT)
    if before != after:
        instructions.append(Instruction("cast", after, (value,)))
        return -len(instructions)
    return value


@functools.cache
def _rounds_twice(library: Library, half: Dtype) -> bool:
    """Up to some version, torch converts a float64 to a 16-bit float through float32."""
    wide = library.wrap(np.array([_NEAR_TIE[name_of(half)]]), ())
    once, twice = library.cast(wide, half), library.cast(library.cast(wide, _FLOAT), half)
    return bool(once == twice)


def _candidates(
    library: Library, name: str, kinds: Sequence[Any], dtypes: Sequence[Dtype], common: Dtype
) -> Iterator[list[Instruction]]:
    """Beside the plain way, torch may keep a number as a float32 among 16-bit floats. And it
    divides a number by a tensor by multiplying with the tensor's reciprocal."""
    first = int(name == "where")
    is_reciprocal = name == "divide" and type(kinds[0]) is type and not _is_numpy(library)
    for inverts in (True, False) if is_reciprocal else (False,):
        for wide in (common, _FLOAT) if name_of(common) in HALVES else (common,):
            steps: list[Instruction] = []
            values = [0] * first
            for i in range(first, len(kinds)):
                near = wide if type(kinds[i]) is type else common
                value = _append_cast(library, steps, i, dtypes[i], near)
                if inverts and i:  # a number that equals itself gives the 1
                    steps.append(Instruction("equal", dtypes[0], (0, 0)))
                    steps.append(Instruction("cast", common, (-len(steps),)))
                    steps.append(Instruction("divide", common, (-len(steps), value)))
                    value = -len(steps)
                values.append(_append_cast(library, steps, value, near, wide))
            steps.append(Instruction("multiply" if inverts else name, wide, tuple(values)))
            if name not in COMPARISONS:
                _append_cast(library, steps, -len(steps), wide, common)
            yield steps


def _samples(
    library: Library,
    kinds: Sequence[Any],
    whole: int,
    number: float = _SAMPLE_FLOAT,
    ties: bool = False,
) -> list[Any]:
    """Operands on which no operation overflows. With `ties`, arrays hold the numbers too."""
    random = np.random.default_rng(0)
    numbers = {bool: True, int: whole, float: number}
    samples = []
    for kind in kinds:
        if type(kind) is type:
            samples.append(numbers[kind])
            continue
        dtype, has_no_axes = kind
        values = random.uniform(1, 20, _SAMPLE)
        if ties and is_inexact(dtype):
            values[1:3] = number, whole
        values[3:5] = values[-2:] = [*_NEAR_TIE.values()]  # in a vector, and in the tail
        if dtype.kind == "b":  # true and false, but never a divisor of zero
            values = np.ones(_SAMPLE) if samples else (values < 10).astype(float)
        values = values[0, ...].copy() if has_no_axes else values
        samples.append(library.cast(library.wrap(values, ()), dtype))
    return samples


def _agrees(library: Library, rule: Rule, samples: Sequence[Any], expected: Any) -> bool:
    hosts: list[Host] = [
        np.array(x, NUMBERS[type(x)]) if type(x) in NUMBERS else library.hosts([x])[0]
        for x in samples
    ]
    reads = [Read(Operand(i, x.dtype), 0, (x.ndim,)) for i, x in enumerate(hosts)]
    work = Computed.whole((_SAMPLE,), reads, rule.instructions, warns=False)
    result = Compute(work, rule.dtype, range(len(hosts)), {}).make(library, hosts, None)
    (wanted,) = library.hosts([expected])
    return bool(wanted.dtype == result.dtype and wanted.tobytes() == result.tobytes())
